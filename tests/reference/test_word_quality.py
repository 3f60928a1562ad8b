"""Word spaces, clusters and senses on public data. `pytest -s` prints the figures."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
from corpora import shared
from sklearn.metrics import normalized_mutual_info_score

import semspace as ss

UNRELATED = [
    ("guitar", "parliament"),
    ("volcano", "senator"),
    ("protein", "cathedral"),
    ("aircraft", "poetry"),
    ("football", "theorem"),
    ("banana", "door"),
    ("software", "bishop"),
    ("railway", "disease"),
]


def test_word_similarity(store):
    space = ss.ingest(store, shared("wikipedia")).fit(ss.WordSpace())
    for name, least in {"wordsim353": 0.72, "men3000": 0.75, "simlex999": 0.36}.items():
        figures = space.evaluate_word_pairs(shared(f"{name}.tsv"))
        print(name, figures)
        assert figures["spearman"] >= least


def test_clusters_of_newsgroups(store):
    corpus = ss.ingest(store, shared("20newsgroups.parquet"))
    clusters = corpus.fit(ss.LSA()).cluster_documents(20)["cluster"]
    nmi = normalized_mutual_info_score(corpus.documents(["labels"])["labels"].str[0], clusters)
    print(f"NMI on 20 Newsgroups: {nmi:.3f}")
    assert nmi >= 0.5


def test_senses_of_merged_words(store):
    """Both words of a pair become one, in as many documents each."""
    table, rng, truths = pq.read_table(shared("wikipedia")), np.random.default_rng(0), {}
    lower, ids = pc.utf8_lower(table["text"]), table["id"].to_numpy()
    texts = table["text"].to_numpy().copy()
    for pair in UNRELATED:
        first, second = (np.asarray(pc.match_substring_regex(lower, rf"\b{w}\b")) for w in pair)
        sides = [np.flatnonzero(first & ~second), np.flatnonzero(second & ~first)]
        rows = np.concatenate([rng.permutation(side)[: min(map(len, sides))] for side in sides])
        merged = pd.Series(texts[rows]).str.replace(
            rf"(?i)\b({'|'.join(pair)})\b", "".join(pair), regex=True
        )
        texts[rows], truths["".join(pair)] = merged, pd.Series(first[rows], ids[rows])
    space = ss.ingest(store, pd.DataFrame({"id": ids, "text": texts}), keep_text=False).fit(
        ss.LSA()
    )
    accuracies = {}
    for word, truth in truths.items():
        found = space.senses(word).occurrences.set_index("id")["sense"]
        same = np.mean(truth.reindex(found.index) == (found == 0))
        accuracies[word] = round(float(max(same, 1 - same)), 3)
    print(accuracies, np.mean(list(accuracies.values())))
    assert np.mean(list(accuracies.values())) >= 0.9
