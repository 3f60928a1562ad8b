import datetime
import logging

import numpy as np
import pandas as pd
import pytest
from corpora import themed
from sklearn.feature_extraction.text import CountVectorizer

import semspace as ss
from semspace.pipeline import shuffle
from semspace.pipeline.matrices import statistics
from semspace.storage.rows import Rows


@pytest.mark.parametrize("shard_size", [7, 1000])
def test_counts_equal_scikit_learns_for_any_sharding(corpus_of, monkeypatch, shard_size):
    monkeypatch.setattr(shuffle, "ROWS_PER_BUCKET", 100)
    documents = themed(60)
    corpus = corpus_of(documents, shard_size=shard_size)
    matrix = corpus.matrix("counts")
    expected = CountVectorizer(vocabulary=matrix.terms).transform(documents["text"]).toarray()
    np.testing.assert_array_equal(matrix.to_scipy().toarray(), expected)
    np.testing.assert_array_equal(matrix.to_dask().compute().toarray(), expected)

    terms = corpus.terms()
    assert terms["term"].tolist() == matrix.terms
    assert set(matrix.terms) == set(" ".join(documents["text"]).split())
    np.testing.assert_array_equal(terms["count"], expected.sum(axis=0))
    np.testing.assert_array_equal(terms["df"], np.count_nonzero(expected, axis=0))
    shares = expected / expected.sum(axis=0)
    entropy = -np.sum(shares * np.log(np.where(shares > 0, shares, 1)), axis=0)
    np.testing.assert_allclose(terms["entropy"], entropy, atol=1e-12)


@pytest.mark.parametrize("n", [70_000, 2**24 + 1])
def test_a_large_count_is_exact(corpus_of, n):
    corpus = corpus_of(["a " * n, "a b"])
    assert corpus.matrix("counts").to_scipy()[0, 0] == n
    assert corpus.terms()["count"][0] == n + 1


def test_totals_past_32_bits_are_exact(corpus_of, monkeypatch):
    real = statistics.Shard.counts

    def inflated(shard):
        counts = real(shard)
        return Rows(counts.indptr, counts.indices, counts.data * (2**30 + 1), counts.n_columns)

    monkeypatch.setattr(statistics.Shard, "counts", inflated)
    corpus = corpus_of(["a"] * 9, shard_size=3)
    assert corpus.terms()["count"][0] == corpus.info()["tokens"] == 9 * (2**30 + 1)


def test_limits_apply_to_the_corpus_and_not_to_a_shard(corpus_of):
    corpus = corpus_of([f"everywhere only{n}" for n in range(10)], shard_size=1)
    assert corpus.info()["shards"] == 10
    assert corpus.matrix(min_df=10).terms == ["everywhere"]


@pytest.mark.parametrize(
    ("limits", "terms", "summary"),
    [
        ({"max_df": 1}, ["c"], "max_df=1 removed 2"),
        ({"max_df": 1.0}, ["a", "b", "c"], "max_df=1.0 removed 0"),
        ({"min_df": 0.2}, ["a", "b"], "min_df=0.2 removed 1"),
        ({"max_terms": 1}, ["a"], "max_terms=1 removed 2"),
    ],
)
def test_the_summary_says_what_each_limit_removed(corpus_of, caplog, limits, terms, summary):
    corpus = corpus_of(["a b c", "a b"] + ["a"] * 8)
    with caplog.at_level(logging.INFO, "semspace"):
        assert corpus.matrix(**limits).terms == terms
    assert summary in caplog.text


def test_limits_that_leave_no_term_are_an_error(corpus_of):
    with pytest.raises(ss.SemspaceError, match="No term is left: min_df=5 removed 2"):
        corpus_of(["a b"]).matrix(min_df=5)


def test_where_takes_terms_and_weights_from_its_rows_only(corpus_of):
    documents = themed(40)
    part = corpus_of(documents, shard_size=9).matrix(where={"split": "test"})
    alone = corpus_of(documents[documents["split"] == "test"]).matrix()
    assert part.terms == alone.terms
    np.testing.assert_allclose(part.to_scipy().toarray(), alone.to_scipy().toarray(), rtol=1e-6)


def test_ids_stay_text_and_other_columns_keep_their_type(corpus_of):
    days = [datetime.date(2020, 1, day) for day in (1, 2, 3)]
    table = pd.DataFrame({"id": ["007", "7", "NA"], "text": "a", "day": days, "n": [1, 2, 3]})
    corpus = corpus_of(table)
    documents = corpus.documents()
    assert documents["id"].tolist() == ["007", "7", "NA"]
    assert documents["day"].tolist() == days
    assert documents["n"].dtype == np.int64
    assert corpus.documents(where={"day": "2020-01-02"})["id"].tolist() == ["7"]
    assert corpus.documents("n", where={"n": ["1", 3]}, limit=1).to_dict("list") == {
        "id": ["007"],
        "n": [1],
    }


def test_a_repeated_id_is_named(corpus_of):
    with pytest.raises(ss.SemspaceError, match="id 'x'"):
        corpus_of(pd.DataFrame({"id": ["x", "y", "x"], "text": ["a", "b", "c"]}), shard_size=1)
