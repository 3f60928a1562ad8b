import numpy as np
import pandas as pd
import pytest
from corpora import themed

import semspace as ss
from semspace.pipeline.wordspace import windows

DOCUMENTS = themed(120)


def cooccurrences(texts, terms, window):
    columns, counts = {term: n for n, term in enumerate(terms)}, np.zeros((len(terms),) * 2)
    for text in texts:
        known = [columns[word] for word in text.split() if word in columns]
        for i, j in np.ndindex(len(known), len(known)):
            if 0 < abs(i - j) <= window:
                counts[known[i], known[j]] += (window + 1 - abs(i - j)) / window
    return counts


@pytest.mark.parametrize(("window", "n_contexts", "at_once"), [(1, 200, 10**6), (5, 90, 40)])
def test_it_is_the_svd_of_the_dense_ppmi_matrix(
    corpus_of, monkeypatch, window, n_contexts, at_once
):
    monkeypatch.setattr(windows, "TOKENS_AT_ONCE", at_once)
    model = ss.WordSpace(3, window=window, max_contexts=n_contexts, exponent=1, tol=1e-6)
    space = corpus_of(DOCUMENTS, shard_size=25).fit(model, max_terms=200)
    square = cooccurrences(DOCUMENTS["text"], space.terms, window)
    counts = square[:, :n_contexts]
    chance = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    left, values, _ = np.linalg.svd(np.log(np.maximum(counts / chance, 1)))
    expected = np.abs(left[:, :3] * values[:3]).T
    np.testing.assert_allclose(np.abs(space.model.components_), expected, atol=2e-3)
    if n_contexts == len(square):
        np.testing.assert_allclose(np.abs(model.fit(square).components_), expected, atol=2e-3)


def fitted(corpus, **options):
    return np.abs(corpus.fit(ss.WordSpace(3, tol=1e-6), name="once", **options).model.components_)


@pytest.mark.parametrize("form", ["parquet", "csv", "txt"])
@pytest.mark.parametrize("options", [{}, {"split": 30, "stem": True, "language": "english"}])
def test_the_sources_give_what_the_kept_text_does(corpus_of, tmp_path, form, options):
    table = pd.concat([DOCUMENTS, DOCUMENTS[:9].assign(id=list("abcdefghi"))])[["id", "text"]]
    (folder := tmp_path / "in").mkdir()
    reading = {"text": "Words", "encoding": "utf-16"} if form == "csv" else {}
    if form == "parquet":
        table.to_parquet(folder / "a.parquet", row_group_size=20)
    elif form == "csv":
        table.rename(columns={"text": "Words"}).to_csv(folder / "a.csv", encoding="utf-16")
    else:
        for id_, text in table.values:
            (folder / f"{id_}.txt").write_text(text)
    read = corpus_of(folder, shard_size=50, **options | reading)
    assert "text" not in read.documents().columns
    np.testing.assert_allclose(fitted(read), fitted(corpus_of(table, **options)), atol=1e-3)


def test_only_live_documents_that_match_are_read_again(corpus_of, store, tmp_path):
    DOCUMENTS.to_parquet(tmp_path / "a.parquet")
    changed = themed(30, seed=1)
    changed.to_parquet(tmp_path / "b.parquet")
    for name in "ab":
        corpus = ss.ingest(store, tmp_path / f"{name}.parquet", language="none")
    expected = fitted(corpus_of(pd.concat([changed, DOCUMENTS[30:]]).query("split == 'train'")))
    np.testing.assert_allclose(fitted(corpus, where={"split": "train"}), expected, atol=1e-3)


def test_it_says_so_when_the_text_is_nowhere(corpus_of, tmp_path):
    DOCUMENTS.to_csv(path := tmp_path / "a.csv")
    corpus = corpus_of(path)
    DOCUMENTS[5:].to_csv(path)
    with pytest.raises(ss.SemspaceError, match=r"a\.csv.* no longer holds 5 "):
        corpus.fit(ss.WordSpace(3))
    path.unlink()
    with pytest.raises(ss.SemspaceError, match=r"a\.csv is gone.*again"):
        corpus.fit(ss.WordSpace(3))
    with pytest.raises(ss.SemspaceError, match="came from a table"):
        corpus_of(DOCUMENTS, keep_text=False).fit(ss.WordSpace(3))


def test_ready_tokens_and_own_analysers_have_an_order_too(corpus_of):
    expected = fitted(corpus_of(DOCUMENTS))
    tokens = pd.DataFrame({"lemmas": DOCUMENTS["text"].str.split()})
    for corpus in (corpus_of(tokens, tokens="lemmas"), corpus_of(DOCUMENTS, analyser=str.split)):
        np.testing.assert_allclose(fitted(corpus), expected, atol=1e-3)


def test_documents_of_one_word_get_a_message(corpus_of):
    with pytest.raises(ss.SemspaceError, match="No two terms"):
        corpus_of(["a", "b"]).fit(ss.WordSpace(2))


def test_sources_may_move_and_be_saved_again(store, tmp_path):
    (tmp_path / "old").mkdir()
    DOCUMENTS.to_parquet(tmp_path / "old" / "a.parquet", row_group_size=20)
    (tmp_path / "old" / "note.txt").write_text("sky1 sea1 sky2")
    expected = fitted(ss.ingest(store, tmp_path / "old"))
    corpus = ss.ingest(store, (tmp_path / "old").rename(tmp_path / "new"))
    DOCUMENTS.to_parquet(tmp_path / "new" / "a.parquet", row_group_size=7)
    np.testing.assert_allclose(fitted(corpus), expected, atol=1e-3)
