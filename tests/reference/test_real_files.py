"""Files as they were found in public, against the counts that their sources give."""

import pytest
from corpora import shared

import semspace as ss


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("docword.nips.txt.gz", {}, {"documents": 1500, "nnz": 746_316}),
        ("bbcsport.mtx", {}, {"documents": 737, "terms": 4613, "nnz": 85_576}),
        ("10kgnad_test.csv", {}, {"documents": 1028}),
        ("inaugCorpus.csv", {}, {"documents": 5}),
        ("dailsample.tsv", {}, {"documents": 33}),
        ("cooking-dev.jsonl", {"id": "meta.id", "labels": "cats"}, {"documents": 2000}),
        ("Restaurant_Reviews.xlsx", {"labels": "Liked"}, {"documents": 1000}),
    ],
)
def test_a_real_file_gives_its_counts(store, name, options, expected):
    facts = ss.ingest(store, shared(f"formats/{name}"), **options).info()
    assert {name: facts[name] for name in expected} == expected


def test_a_matrix_takes_the_ids_and_classes_beside_it(store):
    documents = ss.ingest(store, shared("formats/bbcsport.mtx")).documents()
    assert documents["labels"].tolist() == [[id_.split(".")[0]] for id_ in documents["id"]]
