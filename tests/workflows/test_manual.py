"""The manual's examples run, its links hold, and its reference is whole."""

import re
import shlex
import shutil
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
import yaml
from distributed import Security
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import semspace as ss
from semspace.pipeline.spaces.space import KINDS
from semspace.workflows.cli import cli
from semspace.workflows.runs.workflow import Workflow

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
RUN_APART = ("workflows.md", "clusters.md", "benchmarks.md")  # by test_runs.py, below, and by hand
THEMES = {
    "nature": "frogs breed ponds river muddy bank mud toads reeds spawn water",
    "sky": "moon sun comet telescope orbit stars planet passes night eclipse",
    "money": "bank loan rates raised market shares profit trade prices debt",
}


def news(n, seed):
    rng, rows = np.random.default_rng(seed), []
    for number in range(n):
        topic = list(THEMES)[number % 3]
        words = [
            *THEMES[topic].split(),
            *(f"{topic}{k}" for k in range(12)),
            "the",
            "of",
            "and",
            "a",
        ]
        title, body = (" ".join(rng.choice(words, size)) for size in (3, 30))
        rows.append(
            {
                "id": f"{seed}-{number}",
                "title": title,
                "body": body,
                "topics": topic,
                "lemmas": body,
            }
            | {"date": f"2026-{number % 12 + 1:02d}-01", "year": 2026}
            | {"split": "train" if number % 4 else "test"}
        )
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """The files that the examples name."""
    folder, table = tmp_path_factory.mktemp("manual"), news(90, 0)
    for name in ("exports", "articles", "new"):
        (folder / name).mkdir()
    table.to_csv(folder / "exports" / "a.csv.gz", index=False)
    table.to_parquet(folder / "articles" / "a.parquet")
    news(6, 1).to_json(folder / "new" / "a.jsonl", orient="records", lines=True)
    (folder / "queries.csv").write_text("id,text\nq1,how do frogs breed\n")
    (folder / "qrels.txt").write_text("q1 0 0-0 1\n")
    (folder / "words.txt").write_text("moon\nsun\n")
    (folder / "vocab.nips.txt").write_text("moon\nsun\n")
    (folder / "counts.mtx").write_text("3 2 3\n1 1 1\n2 2 2\n3 1 4\n")
    pd.Series([3, 2, 3, "1 1 1", "2 2 2", "3 1 4"]).to_csv(
        folder / "docword.nips.txt.gz", index=False, header=False
    )
    corpus = ss.ingest(folder / "fitted.zarr", folder / "exports", labels="topics", stem=True)
    for model in (ss.BM25(), ss.LSA(8), ss.PLSA(8), ss.CISS(), ss.Rieger(8), ss.WordSpace(8)):
        corpus.fit(model)
    return folder


def names_in_examples(page):
    """What the examples take for granted."""
    table, vectorizer = news(30, 0), CountVectorizer()
    names = {"table": table, "texts": table["body"].tolist(), "labels": table["topics"]}
    names |= {"csr": vectorizer.fit_transform(table["body"]), "vectorizer": vectorizer}
    names |= {f.__name__: f for f in (SVC, LinearSVC, TfidfVectorizer, make_pipeline)}
    if page not in ("README.md", "tutorial.md", "inputs.md"):
        corpus = ss.open(shutil.copytree("fitted.zarr", "news.zarr"))
        names |= {"corpus": corpus, "space": corpus.spaces["lsa"], "X": corpus.matrix()}
    return names | {"ss": ss, "pd": pd, "__name__": "example"}


def examples_of(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", PAGES[page].read_text(), re.S | re.M)


@pytest.mark.filterwarnings("ignore::semspace.SemspaceWarning")  # so small a corpus has a low rank
@pytest.mark.parametrize("page", sorted(p for p in PAGES.keys() - RUN_APART if examples_of(p)))
def test_the_examples_run(page, prepared, tmp_path, monkeypatch, run):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "page"))
    for kind in ("projection", "squashed"):  # so that the examples' kinds are removed again
        monkeypatch.setitem(KINDS, kind, None)
    names = names_in_examples(page)
    for language, code in examples_of(page):
        if language == "python":
            exec(code, names)
            continue
        for line in re.findall(r"^semspace (.*?)(?: > \S+)?$", code, re.M):
            result = run(*shlex.split(line, comments=True))
            assert result.exit_code == 0, (line, result.output)


def test_the_examples_for_clusters_run(built, store):
    blocks = dict(
        re.findall(r"^```(\w+)\n(.*?)^```", PAGES["clusters.md"].read_text(), re.S | re.M)
    )
    exec(blocks["python"], {"ss": ss, "corpus": built, "__name__": "__main__"})
    assert ss.open(store).spaces["lsa"].entry.n_axes == 100

    (workflow := store.with_name("workflow.toml")).write_text(
        f'store = "{store.name}"\ninputs = "exports/"\n{blocks["toml"]}'
    )
    assert Workflow.read(workflow).cluster.jobs == 20

    settings = dask.config.merge(dask.config.config, yaml.safe_load(blocks["yaml"]))
    with dask.config.set(distributed=settings["distributed"]):
        keys = Security().get_tls_config_for_role("client")
    assert all(keys[name].startswith("/etc/dask/") for name in ("ca_file", "cert", "key"))


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        path = PAGES[page].parent / (target or page)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_reference_has_every_command_and_name():
    named = set(re.findall(r"`([\w.]+)", PAGES["reference.md"].read_text()))
    methods = {f"corpus.{name}" for name in vars(ss.Corpus) if not name.startswith("_")}
    assert {*cli.commands, *methods, *(f"ss.{name}" for name in dir(ss))} <= named


def test_a_space_has_no_public_name_that_the_reference_lacks(prepared):
    named = set(re.findall(r"`space\.(\w+)", PAGES["reference.md"].read_text()))
    spaces = ss.open(prepared / "fitted.zarr").spaces.values()
    assert {name for space in spaces for name in dir(space) if not name.startswith("_")} == named
