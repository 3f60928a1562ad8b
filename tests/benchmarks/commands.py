"""Every command as a whole process, beside its counterpart, with the worst gap first.

python tests/benchmarks/commands.py compare PARQUET [N_DOCUMENTS]

The file needs the columns id, text and labels. One run on a few documents compiles the kernels.
"""

import shlex
import shutil
import tempfile
from pathlib import Path

import peers
from harness import SEMSPACE, dispatch, gaps, measure, step

WORKFLOW = 'store = "store"\ninputs = "corpus.parquet"\n[ingest]\nlanguage = "none"\n[spaces.lsa]\n'
QUERY, WORDS = "a system of people in the world", ("system", "people", "world")
JOBS = [
    ("build {folder}/built {corpus} --language none --space lsa", peers.build),
    ("ingest {store} {corpus} --language none", peers.ingest),
    ("fit {store} lsa", peers.lsa),
    ("fit {store} plsa -k 20", peers.plsa),
    ("fit {store} ciss --folds 0", peers.ciss),
    ("fit {store} ciss --name calibrated", peers.calibrated),
    ("fit {store} wordspace -k 100 --min-df 5", peers.wordspace),
    ("fit {store} bm25",),
    ("fit {store} rieger --max-terms 2000",),
    ("compare {store} 10 20",),
    ("search {store} {query} --space lsa", peers.search, QUERY),
    ("search {store} {query}",),
    ("similar {store} --document {id}", peers.similar_documents),
    ("similar {store} --term {word} --space wordspace", peers.similar_terms, WORDS[0]),
    ("extend {store} {words}", peers.similar_terms, *WORDS),
    ("transform {store} {query}", peers.transform, QUERY),
    ("classify {store} {corpus}", peers.classify),
    ("evaluate {store}", peers.evaluate),
    ("cluster {store}", peers.cluster),
    ("export {store} term-vectors {folder}/ours.vec", peers.export),
    ("axes {store}",),
    ("typical {store} 0",),
    ("explain {store} {query}",),
    ("between {store} {labels}",),
    ("doubtful {store}",),
    ("rieger {store} alpha {words}",),
    ("thesaurus {store} -o {folder}/thesaurus.parquet",),
    ("senses {store} {word}",),
    ("similarity {store} {query} {word}",),
    ("duplicates {store}",),
    ("som {store} --space lsa --size 30",),
    ("node {store} 0 0",),
    ("report {store} -o {folder}/report.html",),
    ("drift {store}",),
    ("changes {store}",),
    ("plan {folder}/workflow.toml",),
    ("run {folder}/workflow.toml",),
    ("info {store}",),
    ("verify {store}",),
    ("versions {store}",),
    ("rollback {store} 7",),
    ("gc {store}",),
    ("demo -o {folder}/demo.html",),
]


def prepare(path, folder, n_documents=None):
    import pandas as pd

    from semspace.workflows.cli import cli

    assert {job[0].split()[0] for job in JOBS} == set(cli.commands)
    table = pd.read_parquet(path, columns=["id", "text", "labels"]).sample(frac=1, random_state=0)
    table[: n_documents and int(n_documents)].to_parquet(
        Path(folder, "corpus.parquet"), index=False, row_group_size=20_000
    )
    Path(folder, "workflow.toml").write_text(WORKFLOW)
    labels = table["labels"].str[0].value_counts().index[:2]
    return {"id": shlex.quote(table["id"].iloc[0]), "labels": shlex.join(labels)}


def times(path, folder, sizes, with_peers):
    folder.mkdir()
    names = measure(step(prepare, path, folder, *sizes))
    names |= {"folder": folder, "store": folder / "store", "corpus": folder / "corpus.parquet"}
    names |= {"query": shlex.quote(QUERY), "word": WORDS[0], "words": " ".join(WORDS)}
    for command, *peer in JOBS:
        ours = measure([SEMSPACE, *shlex.split(command.format(**names))], is_quiet=True)
        theirs = with_peers and peer and measure(step(peer[0], folder, *peer[1:]), is_quiet=True)
        name = " ".join(word for word in command.split() if "{" not in word and word != "-o")
        yield f"`{name}`", ours["seconds"], theirs["seconds"] if theirs else None
    shutil.rmtree(folder)


def compare(path, *n_documents):
    with tempfile.TemporaryDirectory() as folder:
        list(times(path, Path(folder, "first"), [1000], with_peers=False))
        gaps(times(path, Path(folder, "timed"), n_documents, with_peers=True))


if __name__ == "__main__":
    dispatch(globals())
