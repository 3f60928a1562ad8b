"""Ingest of other forms, languages and updates.

python tests/benchmarks/inputs.py forms|files|languages|update DATA

Every contender is a whole process.
"""

import os
import shutil
import tempfile
from pathlib import Path

from harness import SEMSPACE, dispatch, measure, row, step

REPEATS, N_FILES = 3, 100_000
TOKENS = r"(?u)\b\w+\b"
LANGUAGES = {
    "German": "10kgnad_de.parquet",
    "Portuguese": "fakebr_news_pt.parquet",
    "Chinese": "thucnews_titles_zh.parquet",
}


def ingest(inputs, folder):
    store = Path(folder) / "store.zarr"
    command = [SEMSPACE, "ingest", store, inputs, "--language", "none"]
    return measure(command, REPEATS, lambda: shutil.rmtree(store, ignore_errors=True))


def forms(data):
    with tempfile.TemporaryDirectory() as folder:
        measure(step(write_forms, data, folder))
        row("Parquet", parquet := ingest(f"{data}/wikipedia", folder))
        for name in ("one.csv", "one.jsonl", "one.jsonl.zst"):
            row(name, ingest(f"{folder}/{name}", folder), parquet)


def files(data):
    with tempfile.TemporaryDirectory() as folder:
        measure(step(write_files, data, folder))
        row(f"{N_FILES:,} files", ours := ingest(f"{folder}/files", folder))
        row("CountVectorizer", measure(step(count_files, f"{folder}/files")), ours)


def languages(data, megabytes=100, *names):
    """Each corpus is repeated to this size, so its vocabulary stays as it is."""
    with tempfile.TemporaryDirectory() as folder:
        for name in names or LANGUAGES:
            path = f"{folder}/a.parquet"
            measure(step(write_repeated, f"{data}/{LANGUAGES[name]}", path, megabytes))
            row(name, ours := ingest(path, folder))
            row("CountVectorizer", measure(step(count_texts, path, name)), ours)


def update(data):
    """Adding the last 1% of Wikipedia to a store with the default spaces."""
    with tempfile.TemporaryDirectory() as folder:
        store, first = Path(folder) / "store.zarr", Path(folder) / "first.zarr"
        measure(step(write_nights, data, folder))
        build = [SEMSPACE, "build", first, f"{folder}/0"]
        row("The full run", full := measure(build, REPEATS, lambda: shutil.rmtree(first, True)))

        def restore():
            shutil.rmtree(store, ignore_errors=True)
            shutil.copytree(first, store)
            os.sync()

        row(
            "Adding 1%",
            measure([SEMSPACE, "ingest", store, f"{folder}/0", f"{folder}/1"], REPEATS, restore),
            full,
        )
        start = [SEMSPACE, "ingest", store, f"{folder}/2", "--language", "english"]
        row(
            "Start-up: 100 passages into a new store",
            measure(start, REPEATS, lambda: shutil.rmtree(store)),
            full,
        )


def write_nights(data, folder):
    import pyarrow.parquet as pq

    table = pq.read_table(f"{data}/wikipedia")
    n_old = len(table) * 100 // 101
    for night, part in enumerate((table[:n_old], table[n_old:], table[:100])):
        Path(folder, str(night)).mkdir()
        pq.write_table(part, f"{folder}/{night}/a.parquet", 10_000, compression="zstd")


def write_forms(data, folder):
    import pandas as pd
    import pyarrow as pa

    table = pd.read_parquet(f"{data}/wikipedia")
    table.to_csv(f"{folder}/one.csv", index=False)
    table.to_json(f"{folder}/one.jsonl", orient="records", lines=True)
    with pa.output_stream(f"{folder}/one.jsonl.zst") as packed:
        packed.write(Path(folder, "one.jsonl").read_bytes())


def write_files(data, folder):
    import pandas as pd

    for number, text in enumerate(pd.read_parquet(f"{data}/wikipedia")["text"][:N_FILES]):
        (path := Path(folder, "files", str(number // 1000), f"{number}.txt")).parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_text(text)
    os.sync()


def write_repeated(source, path, megabytes):
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pq.read_table(source, columns=["text"])
    repeated = pa.concat_tables([table] * (int(megabytes) * 10**6 // table.nbytes))
    numbered = repeated.append_column("id", [list(range(len(repeated)))])
    pq.write_table(numbered, path, row_group_size=len(numbered) // 16)


def count_files(folder):
    from sklearn.feature_extraction.text import CountVectorizer

    paths = sorted(map(str, Path(folder).rglob("*.txt")))
    CountVectorizer(input="filename", token_pattern=TOKENS, dtype="float32").fit_transform(paths)


def count_texts(path, language):
    import pyarrow.parquet as pq
    from sklearn.feature_extraction.text import CountVectorizer

    terms = {"token_pattern": TOKENS}
    if language == "Chinese":
        terms = {"analyzer": "char", "ngram_range": (1, 2)}
    CountVectorizer(dtype="float32", **terms).fit_transform(pq.read_table(path)["text"].to_pylist())


if __name__ == "__main__":
    dispatch(globals())
