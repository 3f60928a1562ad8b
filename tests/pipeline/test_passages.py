"""Splitting documents, and joining phrases."""

import pandas as pd
import pytest
from corpora import themed

import semspace as ss


def texts_of(corpus):
    return corpus.documents().set_index("id")["text"].to_dict()


@pytest.mark.parametrize(
    ("split", "text", "expected"),
    [
        ("paragraph", "a b\nc\n \n\nd\r\n\r\ne\r\nf\n\n", ["a b\nc", "d", "e\r\nf"]),
        ("line", "a b\r\nc\n\nd", ["a b", "c", "d"]),
        (2, " a, b\nc d e", ["a, b", "c d", "e"]),
        (3, "我住在北京", ["我住在", "北京"]),
    ],
)
def test_passages_remember_their_parent(corpus_of, split, text, expected):
    table = pd.DataFrame({"id": ["x", "y"], "text": [text, None], "year": [1999, 2000]})
    documents = corpus_of(table, split=split).documents()
    assert documents["text"].tolist() == [*expected, ""]
    assert documents["id"].tolist() == [*(f"x#{n + 1}" for n in range(len(expected))), "y#1"]
    assert documents[["parent", "year"]].values.tolist()[-2:] == [["x", 1999], ["y", 2000]]


def test_a_document_that_shrinks_loses_its_last_passages(store):
    ss.ingest(store, pd.DataFrame({"id": ["x", "y"], "text": ["a b c", "d e"]}), split=1)
    corpus = ss.ingest(store, pd.DataFrame({"id": ["x"], "text": ["a z"]}))
    assert texts_of(corpus) == {"x#1": "a", "x#2": "z", "y#1": "d", "y#2": "e"}
    assert texts_of(ss.ingest(store, pd.DataFrame({"id": ["y"], "text": ["d"]}))).keys() == {
        "x#1",
        "x#2",
        "y#1",
    }
    assert sorted(ss.open(store).terms()["term"]) == ["a", "d", "z"]


def test_repeated_texts_without_ids_keep_all_their_passages(store):
    for _ in range(2):
        assert len(texts_of(ss.ingest(store, pd.Series(["a b", "a b"]), split=1))) == 4


@pytest.mark.parametrize("stem", [False, True])
def test_frequent_pairs_become_terms(store, stem):
    texts = themed(100)["text"].tolist()
    for number in range(0, 100, 5):
        texts[number] += " New York, new york cities of the state of mind"
    corpus = ss.ingest(
        store,
        pd.Series([*texts, "a new car", "new", "york"]),
        phrases=True,
        language="english",
        stem=stem,
    )
    counts = corpus.terms().set_index("term")["count"]
    assert counts[["new york", "new", "york"]].tolist() == [40, 2, 1]
    assert {term for term in counts.index if " " in term} == {"new york"}
    space = corpus.fit(ss.LSA(6))
    assert "New York" in space.search("NEW YORK")["preview"][0]
    assert len(space.similar_terms("New York"))
