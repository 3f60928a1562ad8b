"""A corpus of any size: python tests/benchmarks/growing.py grow WIKIPEDIA FOLDER N_DOCUMENTS

Each document is a run of sentences from one place and a run from another. One in two also gets a
made-up word, from a distribution whose tail keeps the vocabulary growing as Heaps's law has it.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from harness import dispatch

TEXT = pa.large_string()
RARE_EXPONENT, RARE_SCALE = 0.6, 2000  # types grow as tokens to the power 1 / (1 + exponent)
FILE_BYTES = 90_000_000


def grow(wikipedia, folder, n_documents, n_sentences=7):
    n_documents, n_sentences = int(n_documents), int(n_sentences)
    texts = pq.read_table(wikipedia)["text"].cast(TEXT)
    sentences = pc.split_pattern(texts, ". ").combine_chunks().flatten()
    per_file = max(FILE_BYTES * len(sentences) // (sentences.nbytes * n_sentences), 1)
    Path(folder).mkdir(parents=True, exist_ok=True)

    def write(first):
        rng, n = np.random.default_rng(first), min(per_file, n_documents - first)
        starts, steps = rng.integers(len(sentences), size=(n, 2)), np.arange(n_sentences)
        chosen = (starts[:, (steps > n_sentences // 2).astype(int)] + steps) % len(sentences)
        lists = pa.LargeListArray.from_arrays(
            np.arange(n + 1) * n_sentences, sentences.take(chosen.ravel())
        )
        ranks = np.minimum(RARE_SCALE * rng.pareto(RARE_EXPONENT, n), 1e18).astype(np.int64)
        rare = pa.array(ranks, mask=rng.random(n) < 0.5).cast(TEXT)
        parts = (pc.binary_join(lists, pa.scalar(". ", TEXT)), rare, pa.scalar(" zq", TEXT))
        table = {
            "id": np.arange(first, first + n),
            "text": pc.binary_join_element_wise(*parts, null_handling="skip"),
            "label": pc.match_substring(lists.flatten()[::n_sentences], " was "),
        }
        path = f"{folder}/{first:010d}.parquet"
        pq.write_table(
            pa.table(table), path, compression="zstd", row_group_size=max(per_file // 10, 1)
        )

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, range(0, n_documents, per_file)))


if __name__ == "__main__":
    dispatch(globals())
