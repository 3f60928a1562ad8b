"""A run that is killed at random moments: python tests/kills.py N_KILLS [threads] [processes]"""

import hashlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from corpora import themed

import semspace as ss
from semspace.storage.manifest import stored_objects

SEMSPACE = [sys.executable, "-m", "semspace.workflows.cli"]
SPACES = {
    "bm25": "",
    "lsa": "n_components = 20",
    "plsa": "n_components = 8",
    "ciss": "",
    "rieger": "n_components = 10",
    "wordspace": "n_components = 10",
}
WORKFLOW = (
    'store = "store"\ninputs = "in"\n[ingest]\nshard_size = 250\n'
    + "".join(f'[spaces.{kind}]\nrefit = "always"\n{more}\n' for kind, more in SPACES.items())
    + '[[exports]]\nwhat = "vectors"\npath = "vectors.csv"\n[gc]\n[cluster]\nworkers = 2\n'
)


class Nights:
    """A store after its first night, and the inputs of the second."""

    def __init__(self, folder, n_documents, cluster):
        self.folder, self.store, self.cluster = folder, folder / "store", cluster
        (folder / "in").mkdir()
        (folder / "workflow.toml").write_text(WORKFLOW)
        documents = themed(n_documents, words_per_theme=400)
        documents[: n_documents // 2].to_csv(folder / "in" / "1.csv", index=False)
        ss.run(folder / "workflow.toml")
        later = documents[n_documents // 3 :].assign(text=lambda table: table["text"] + " again")
        later.to_json(folder / "in" / "2.jsonl", orient="records", lines=True)
        shutil.copytree(self.store, folder / "first night")
        self.stages = {
            name: stage["seconds"]
            for name, stage in ss.run(folder / "workflow.toml")["stages"].items()
        }
        self.expected = self.result()
        (folder / "workflow.toml").write_text(f'{WORKFLOW}kind = "{cluster}"\n')
        self.begin_again()

    def begin_again(self):
        shutil.rmtree(self.store)
        shutil.copytree(self.folder / "first night", self.store)
        self.finished = set()

    def result(self):
        corpus = ss.open(self.store)
        tables = {
            "documents": corpus.documents(),
            "terms": corpus.terms(),
            "hits": corpus.search("sky1"),
        }
        parts = {name: table.to_csv().encode() for name, table in tables.items()}
        for name in SPACES.keys() - {"bm25"}:
            parts[name] = np.asarray(corpus.spaces[name].document_vectors).tobytes()
        parts["export"] = (self.folder / "vectors.csv").read_bytes()
        return {(name, hashlib.sha256(part).hexdigest()) for name, part in parts.items()}

    def stage(self, known_records):
        for record in set(self.store.glob("runs/*.json")) - known_records:
            stages = json.loads(record.read_text())["stages"]
            return next((name for name in stages if stages[name]["status"] == "running"), None)
        return None

    def is_under_way(self, stage):
        """Else most kills would come while the cluster starts."""
        since = (self.folder / "log").read_text().partition(f"Running [{stage}]")[2]
        return not stage.startswith(("ingest", "spaces")) or "Taking" in since or "Keeping" in since

    def run(self, kills):
        """`kills` is stage → (seconds into it, whom). Returns those that were made."""
        known, made = set(self.store.glob("runs/*.json")), []
        command = [*SEMSPACE, "run", self.folder / "workflow.toml"]
        with (self.folder / "log").open("w") as log:
            driver = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        try:
            while driver.poll() is None:
                if (stage := self.stage(known)) in kills and self.is_under_way(stage):
                    delay, whom = kills.pop(stage)
                    time.sleep(delay)
                    if driver.poll() is None:
                        made.append((self.stage(known) or "between", kill(driver, whom)))
                time.sleep(0.005)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(driver.pid, signal.SIGKILL)
        assert driver.wait() in (0, -signal.SIGKILL), (self.folder / "log").read_text()
        assert ss.open(self.store).verify()
        if driver.returncode and self.stage(known) != "gc":  # which clears what was left over
            self.note_finished_work()
        return made, driver.returncode == 0

    def note_finished_work(self):
        latest = ss.open(self.store).info()["version"]
        for receipt in self.store.glob(f"data/{latest + 1:010d}-*/receipts/[!.]*"):
            self.finished |= set(re.findall(r'"path":"([^"]*)"', receipt.read_text())[:1])

    def check(self):
        """Returns how many shards of counts and vectors were taken over from killed runs."""
        assert not (differing := self.result() - self.expected), differing
        manifests = [
            ss.open(self.store, version=v).store.manifest
            for v in ss.versions(self.store)["version"]
        ]
        redone = self.finished - {stored.path for stored in stored_objects(manifests)}
        assert not redone, redone
        return len(self.finished)


def kill(driver, whom):
    with suppress(psutil.NoSuchProcess):
        children = psutil.Process(driver.pid).children()
        workers = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
        if whom == "worker" and workers:
            random.choice(workers).kill()
            return whom
    driver.kill()
    driver.wait()
    return "driver"


def survive(nights, n_kills, rng):
    """Each night has a kill in each stage, until there have been enough. Returns their counts."""
    tally, slowdown = Counter(), 4 if nights.cluster == "processes" else 1.5
    while tally["kills"] < n_kills:
        victims = ("driver", "worker") if nights.cluster == "processes" else ("driver",)
        stages = rng.sample(list(nights.stages), min(n_kills - tally["kills"], len(nights.stages)))
        kills = {
            stage: (rng.uniform(0, slowdown * nights.stages[stage]), rng.choice(victims))
            for stage in stages
        }
        is_over = False
        while not is_over:
            made, is_over = nights.run(kills)
            tally.update(name for kill in made for name in ("kills", *kill))
        tally.update(nights=1, reused=nights.check())
        nights.begin_again()
    return tally


if __name__ == "__main__":
    for kind in sys.argv[2:] or ("threads", "processes"):
        with tempfile.TemporaryDirectory() as name:
            print(
                kind,
                dict(survive(Nights(Path(name), 8000, kind), int(sys.argv[1]), random.Random(0))),
            )
