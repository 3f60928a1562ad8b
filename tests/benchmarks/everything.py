"""The whole comparison, one table after another. It takes two hours, and 45 GB in the temp folder.

python tests/benchmarks/everything.py DATA ARTM_PYTHON [NAME...]

A NAME, such as lsa or scale, picks that script's tables. docs/benchmarks.md lists what DATA holds.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import SEMSPACE, measure

TABLES = """
lsa compare {wikipedia}
plsa compare {wikipedia} {newsgroups} {artm_python}
ciss compare {wikipedia} {reuters}
words compare {data}
search compare {wikipedia}
views compare {wikipedia}
inputs forms {data}
inputs files {data}
inputs languages {data} 100
inputs languages {data} 400
inputs update {data}
exports all {store} {folder}
updates compare {wikipedia}
runs rerun {newsgroups}
runs plans {wikipedia} none bm25 lsa plsa wordspace rieger
runs plans {wikipedia} 800MB lsa plsa
runs plans {wikipedia} 1200MB wordspace
runs plans {wikipedia} 900MB rieger
runs plans {newsgroups} none lsa plsa ciss wordspace rieger
runs plans {reuters} none bm25 lsa plsa ciss wordspace rieger
cluster speed {wikipedia} lsa
cluster speed {wikipedia} plsa
cluster moved {wikipedia}
commands compare {newsgroups} 1000
methods compare {newsgroups} 1000
commands compare {dictionaries}
methods compare {dictionaries}
scale tenfold {wikipedia} {folder}
scale bigrams {wikipedia} {folder}
scale shapes {wikipedia} {folder}
scale huge {wikipedia} {folder}
"""


def script(name, *args):
    return [sys.executable, Path(__file__).with_name(f"{name}.py"), *args]


def main(data, artm_python, *names):
    tables = [line.split() for line in TABLES.strip().splitlines()]
    if unknown := set(names) - {table[0] for table in tables}:
        sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}.")
    tables = [table for table in tables if not names or table[0] in names]
    wanted, failed = {word for table in tables for word in table}, []
    with TemporaryDirectory() as folder:
        places = {
            "data": data,
            "artm_python": artm_python,
            "folder": folder,
            "wikipedia": f"{data}/wikipedia",
            "newsgroups": f"{data}/20newsgroups.parquet",
            "reuters": f"{data}/reuters21578_modapte.parquet",
            "dictionaries": f"{folder}/dictionaries.parquet",
            "store": f"{folder}/wikipedia.zarr",
        }
        measure([SEMSPACE, "demo", "-o", f"{folder}/demo.html"], is_quiet=True)  # it compiles
        if "{dictionaries}" in wanted:
            measure(script("dictionaries", "write", places["dictionaries"]))
        if "{store}" in wanted:
            measure([SEMSPACE, "build", places["store"], places["wikipedia"], "--space", "lsa"])
        for table in tables:
            print(f"\n## {' '.join(table)}\n", flush=True)
            if subprocess.run(script(*(word.format(**places) for word in table))).returncode:
                failed.append(" ".join(table))
    sys.exit(f"Failed: {'; '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
