"""Time and memory as the corpus grows, and on odd shapes. FOLDER needs up to 45 GB.

python tests/benchmarks/scale.py tenfold|shapes|huge WIKIPEDIA FOLDER
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from growing import grow
from harness import SEMSPACE, dispatch, measure, row, step

N_DOCUMENTS = 450_000
QUERY = "how do frogs breed"
COMMANDS = [
    "ingest {store} {inputs}",
    *(f"fit {{store}} {kind}" for kind in ("bm25", "lsa", "plsa", "ciss", "rieger", "wordspace")),
    f"search {{store}} {QUERY}",
    "cluster {store}",
    "export {store} vectors {folder}/vectors.parquet",
    "report {store} -o {folder}/report.html",
]


def run_all(commands, wikipedia, parent, shape, memory="2GB"):
    """Each command in turn, on a corpus of this many documents and sentences."""
    with TemporaryDirectory(dir=parent) as folder:
        places = {"folder": folder, "store": f"{folder}/store", "inputs": f"{folder}/inputs"}
        if shape:
            measure(step(grow, wikipedia, places["inputs"], *shape))
        else:
            places["inputs"] = wikipedia
        for command in commands:
            result = measure([SEMSPACE, *command.format(**places).split(), "--memory", memory])
            size = sum(p.stat().st_size for p in Path(places["store"]).rglob("*") if p.is_file())
            name = " ".join(word for word in command.split() if "{" not in word)
            yield f"`{name.removesuffix(f' {QUERY}')}`", result, f"{size / 1e9:.1f} GB stored"
            if len(commands) <= 3:  # no fit reads the text again
                shutil.rmtree(f"{folder}/inputs", ignore_errors=True)


def tenfold(wikipedia, parent):
    small = [result for _, result, _ in run_all(COMMANDS, wikipedia, parent, [N_DOCUMENTS])]
    large = run_all(COMMANDS, wikipedia, parent, [10 * N_DOCUMENTS])
    for once, (name, result, _) in zip(small, large, strict=True):
        row(name, result, once, f"{once['seconds']:.3g} s, {once['peak_mb']:,.0f} MB")


def shapes(wikipedia, parent):
    ingest, lsa = COMMANDS[0], COMMANDS[2]
    for title, commands, *setting in (
        ("Bigrams", [f"{ingest} --ngrams 2"], None),
        ("5 M of ten words", [f"{ingest} --split 10", lsa], [320_000]),
        ("200 of 10 MB", [ingest, lsa], [200, 78_000]),
        ("k = 1000", [ingest, f"{lsa} -k 1000"], None, "4GB"),  # it is refused under 2.3 GB
    ):
        for name, result, note in run_all(commands, wikipedia, parent, *setting):
            row(f"{title}: {name}", result, note=note)


def huge(wikipedia, parent, n_documents=27_000_000):
    commands = [f"{COMMANDS[0]} --language none", COMMANDS[2], COMMANDS[7]]
    for name, result, note in run_all(commands, wikipedia, parent, [n_documents], "4GB"):
        row(name, result, note=f"{int(n_documents) / result['seconds']:,.0f} a second, {note}")


if __name__ == "__main__":
    dispatch(globals())
