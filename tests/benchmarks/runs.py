"""Workflows: a rerun with nothing changed, and plans against the runs that they predict.

python tests/benchmarks/runs.py rerun NEWSGROUPS
python tests/benchmarks/runs.py plans INPUT CAP KIND...    (CAP is a size, or none)
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import SEMSPACE, dispatch, measure, row, step

NIGHTLY = """
store = "store"
inputs = "exports"
[spaces.bm25]
[spaces.lsa]
[spaces.plsa]
[spaces.ciss]
where = { split = "train" }
[evaluations.labels]
where = { split = "test" }
[[exports]]
what = "vectors"
path = "vectors.parquet"
[report]
path = "report.html"
[gc]
"""


def split(source, folder, n_files="1000"):
    import pyarrow.parquet as pq

    table = pq.read_table(source)
    for number in range(int(n_files)):
        rows = list(range(number, len(table), int(n_files)))
        pq.write_table(table.take(rows), f"{folder}/{number}.parquet")


def rerun(source):
    with TemporaryDirectory() as name:
        workflow = Path(name, "workflow.toml")
        workflow.write_text(NIGHTLY)
        Path(name, "exports").mkdir()
        measure(step(split, source, Path(name, "exports")))
        plan = measure([SEMSPACE, "plan", workflow, "--json"])
        row("The plan", plan)
        note = f"planned: {plan['memory'] / 1e6:,.0f} MB"
        row("The first run", measure([SEMSPACE, "run", workflow]), note=note)
        row("A rerun", measure([SEMSPACE, "run", workflow], repeats=5))


def plans(source, cap, *kinds):
    """A row for each kind: memory, disk and passes, each as predicted and as it was."""
    for kind in kinds:
        with TemporaryDirectory() as name:
            workflow = Path(name, "workflow.toml")
            cluster = "" if cap == "none" else f'[cluster]\nmemory = "{cap}"'
            inputs = json.dumps(str(Path(source).resolve()))
            workflow.write_text(f'store = "store"\ninputs = {inputs}\n[spaces.{kind}]\n{cluster}')
            plan = measure([SEMSPACE, "plan", workflow, "--json"])
            run = measure([SEMSPACE, "run", workflow, "--json"])
            disk = sum(p.stat().st_size for p in Path(name, "store").rglob("*") if p.is_file())
        planned, real = (result["stages"][f"spaces.{kind}"] for result in (plan, run))
        memory = plan["memory"] / 1e6
        cells = (
            Path(source).stem,
            kind,
            cap,
            f"{memory:,.0f} / {run['peak_mb']:,.0f} MB ({memory / run['peak_mb'] - 1:+.0%})",
            f"{plan['disk'] / 1e6:,.0f} / {disk / 1e6:,.0f} MB",
            f"{planned['passes']} / {real['figures'].get('n_passes', '')}",
            f"{plan['seconds']:.0f} s",
        )
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    dispatch(globals())
