"""CISS on public benchmarks, with its defaults. `pytest -s` prints the figures."""

import numpy as np
import pandas as pd
import pytest
from corpora import shared
from sklearn.feature_extraction.text import CountVectorizer

import semspace as ss

TRAIN, TEST = {"split": "train"}, {"split": "test"}


def scored(store, name, **options):
    corpus = ss.ingest(store, shared(name), **options)
    result = corpus.fit(ss.CISS(), where=TRAIN).evaluate(where=TEST)
    print(name, result)
    return result


def test_newsgroups(store):
    assert scored(store, "20newsgroups.parquet").accuracy >= 0.862


@pytest.mark.filterwarnings("ignore:Too few documents")
def test_reuters(store):
    result = scored(store, "reuters21578_modapte.parquet")
    assert result.micro_f1 >= 0.885
    assert result.macro_f1 >= 0.56


def test_chinese_headlines(tmp_path):
    """Their punctuation and spaces tell much about the class, and are not terms by default."""
    name = "thucnews_titles_zh.parquet"
    characters = CountVectorizer(analyzer="char", ngram_range=(1, 2)).build_analyzer()
    assert scored(tmp_path / "default", name).accuracy >= 0.855
    assert scored(tmp_path / "characters", name, analyser=characters).accuracy >= 0.87


def test_five_labels_a_class_with_the_latent_kernel(store):
    table = pd.read_parquet(shared("20newsgroups.parquet"))
    corpus = ss.ingest(store, table.assign(number=table["id"]))
    corpus.fit(ss.LSA(100), where=TRAIN)
    train = table.query("split == 'train'")
    accuracies = []
    for seed in range(3):
        few = {"number": train.groupby(train["labels"].str[0]).sample(5, random_state=seed)["id"]}
        spaces = (corpus.fit(ss.CISS(), where=few, on=on) for on in (None, "lsa"))
        accuracies.append([space.evaluate(where=TEST).accuracy for space in spaces])
    plain, latent = np.mean(accuracies, axis=0)
    print(f"Five labels a class: {plain:.3f} on terms, {latent:.3f} on LSA")
    assert latent >= plain + 0.12
