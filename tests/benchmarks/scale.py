"""Time and memory as the corpus grows, and on odd shapes. FOLDER needs up to 45 GB.

python tests/benchmarks/scale.py tenfold|bigrams|shapes|huge WIKIPEDIA FOLDER
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from growing import grow
from harness import SEMSPACE, dispatch, measure, row, step

N_DOCUMENTS = 450_000
QUERY = "how do frogs breed"
INGEST, LSA, SEARCH = "ingest {store} {inputs}", "fit {store} lsa", f"search {{store}} {QUERY}"
COMMANDS = [
    INGEST,
    *(f"fit {{store}} {kind}" for kind in ("bm25", "lsa", "plsa", "ciss", "rieger", "wordspace")),
    SEARCH,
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
            result |= measure(step(facts, places["store"]))["found"]
            note = f"{size / 1e9:.1f} GB stored; {result['facts']}"
            yield f"`{name.removesuffix(f' {QUERY}')}`", result, note
            if not any("wordspace" in later for later in commands):  # it reads the text again
                shutil.rmtree(f"{folder}/inputs", ignore_errors=True)


def facts(store):
    import semspace as ss

    info = ss.open(store).info()
    sizes = [f"{info[name]:,} {name}" for name in ("documents", "terms", "nnz")]
    passes = [f"{lsa['n_passes']} passes of LSA"] if (lsa := info["spaces"].get("lsa")) else []
    return {"found": {"facts": ", ".join(sizes + passes), "nnz": info["nnz"]}}


def tenfold(wikipedia, parent):
    small = [result for _, result, _ in run_all(COMMANDS, wikipedia, parent, [N_DOCUMENTS])]
    large = run_all(COMMANDS, wikipedia, parent, [10 * N_DOCUMENTS])
    for once, (name, result, note) in zip(small, large, strict=True):
        row(name, result, once, f"{once['seconds']:.3g} s, {once['peak_mb']:,.0f} MB; {note}")


def bigrams(wikipedia, parent):
    """Every count and document frequency is checked against NumPy's."""
    with TemporaryDirectory(dir=parent) as folder:
        store, inputs = f"{folder}/store", f"{folder}/plain.parquet"
        measure(step(write_plain, wikipedia, inputs))
        options = ["--ngrams", 2, "--language", "none", "--memory", "2GB"]
        result = measure([SEMSPACE, "ingest", store, inputs, *options])
        n_terms = measure(step(check_bigrams, store, inputs))["terms"]
        row("`ingest --ngrams 2`", result, note=f"{n_terms:,} terms, all exact")


def write_plain(wikipedia, path):
    """ASCII words between single spaces, which any tokeniser splits alike."""
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    table = pq.read_table(wikipedia)
    text = pc.replace_substring_regex(pc.ascii_lower(table["text"]), "[^a-z0-9]+", " ")
    table = table.drop_columns("text").append_column("text", pc.ascii_trim_whitespace(text))
    pq.write_table(table.filter(pc.not_equal(table["text"], "")), path, row_group_size=10_000)


def check_bigrams(store, inputs):
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    import semspace as ss

    lists = pc.split_pattern(pq.read_table(inputs)["text"].combine_chunks(), " ")
    documents, words = pc.list_parent_indices(lists).to_numpy(), lists.flatten().dictionary_encode()
    ids, n_words = words.indices.to_numpy().astype(np.int64), len(words.dictionary)
    follows = np.flatnonzero(np.diff(documents) == 0)
    keys = np.concatenate([ids, (1 + ids[follows]) * n_words + ids[follows + 1]])
    keys = np.sort(keys * len(lists) + np.concatenate([documents, documents[follows]]))
    is_first_in_document, keys = np.diff(keys, prepend=-1) > 0, keys // len(lists)
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    firsts, lasts = np.divmod(keys[starts], n_words)
    parts = (
        words.dictionary.take(pa.array(firsts - 1, mask=firsts == 0)),
        words.dictionary.take(lasts),
    )
    terms = pc.binary_join_element_wise(*parts, pa.scalar(" ", parts[1].type), null_handling="skip")

    ours = ss.open(store).terms()
    places = pc.index_in(terms, pa.array(ours["term"], terms.type))
    assert len(ours) == len(terms)
    assert not places.null_count
    ours = ours.iloc[places.to_numpy()]
    assert np.array_equal(ours["count"], np.diff(starts, append=len(keys)))
    assert np.array_equal(ours["df"], np.add.reduceat(is_first_in_document, starts, dtype=int))
    return {"terms": len(terms)}


def shapes(wikipedia, parent):
    for title, commands, *setting in (
        ("5 M of ten words", [f"{INGEST} --split 10", LSA], [320_000]),
        ("200 of 10 MB", [INGEST, LSA], [200, 78_000]),
        ("k = 1000", [INGEST, f"{LSA} -k 1000"], None),
    ):
        for name, result, note in run_all(commands, wikipedia, parent, *setting):
            row(f"{title}: {name}", result, note=note)


def huge(wikipedia, parent):
    n_documents = 27_000_000
    commands = [f"{INGEST} --language none", LSA, SEARCH]
    for name, result, note in run_all(commands, wikipedia, parent, [n_documents], "4GB"):
        assert result["nnz"] > 2**31
        row(name, result, note=f"{n_documents / result['seconds']:,.0f} a second, {note}")


if __name__ == "__main__":
    dispatch(globals())
