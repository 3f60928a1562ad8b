import bm25s
import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from corpora import themed
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

import semspace as ss
from semspace.pipeline.search.fusion import ANCHORS
from semspace.storage.inputs.pairs import read_judgements

DOCUMENTS = themed(300, words_per_theme=300, length=16)
QUERIES = [" ".join(text.split()[:4]) for text in themed(20, seed=1, words_per_theme=100)["text"]]


@pytest.fixture
def corpus(store):
    corpus = ss.ingest(store, DOCUMENTS, shard_size=70)
    for model in (ss.BM25(), ss.LSA(8), ss.PLSA(4)):
        corpus.fit(model)
    return corpus


def scores_of(hits, ids=DOCUMENTS["id"]):
    return hits.set_index("id")["score"].reindex(ids, fill_value=0).to_numpy()


def peer_scores(texts, query):
    peer = bm25s.BM25()
    peer.index([text.split() for text in texts], show_progress=False)
    return peer.get_scores(query.split())


@parametrize_with_checks([ss.BM25()])
def test_bm25_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


def test_bm25_scores_as_bm25s_does(corpus):
    X = corpus.matrix("counts")
    weights = ss.BM25().fit_transform(X.to_scipy())
    for query in [*QUERIES[:5], "sky1 sky1 any0"]:
        expected = peer_scores(DOCUMENTS["text"], query)
        np.testing.assert_allclose(
            scores_of(corpus.spaces["bm25"].search(query, 999)), expected, 1e-5
        )
        np.testing.assert_allclose(
            weights @ [query.split().count(t) for t in X.terms], expected, 1e-5
        )


def test_an_update_is_indexed_with_its_new_words(store, corpus):
    new = pd.DataFrame({"id": ["new", "d0"], "text": ["unseen sky1", "law1 law2"]})
    corpus = ss.ingest(store, new)
    assert corpus.search("unseen")["id"][0] == "new"
    assert corpus.search("unseen law1")["id"][0] == "new"
    live = corpus.documents()
    found = scores_of(corpus.search("unseen sky1 any0", 999, space="bm25"), live["id"])
    np.testing.assert_allclose(found, peer_scores(live["text"], "unseen sky1 any0"), 1e-5)


def test_the_fusion_is_its_formula(corpus):
    corpus.fit(ss.PLSA(6), name="more")
    lexical = peer_scores(DOCUMENTS["text"], QUERIES[0])
    total = lexical / lexical.max()
    for name, weight in {"lsa": 1, "plsa": 0.5, "more": 0.5}.items():
        space = corpus.spaces[name]
        query, documents = (
            normalize(space.geometry.comparing()(v))
            for v in (space.transform(QUERIES[0]), space.document_vectors.compute())
        )
        query += documents[np.argsort(-lexical, kind="stable")[:ANCHORS]].mean(axis=0)
        total += weight * np.maximum(documents @ normalize(query)[0], 0)
    hits = corpus.search(QUERIES[0], 999)
    np.testing.assert_allclose(scores_of(hits), total / 3, atol=1e-5)
    assert hits.attrs["spaces"] == ["bm25", "lsa", "plsa", "more"]


@pytest.mark.parametrize("space", [None, "bm25", "lsa"])
@pytest.mark.parametrize("n", [5, 120])
def test_a_batch_gives_what_single_queries_do(corpus, scheduler, space, n):
    where = {"split": "test"}
    batch = corpus.search_many(QUERIES, n, where, space)
    for number, query in enumerate(QUERIES[:4], 1):
        alone = corpus.search(query, n, where, space)
        np.testing.assert_allclose(
            batch[batch["query"] == str(number)]["score"], alone["score"], atol=1e-5
        )
    with ss.resources(scheduler=scheduler):
        pd.testing.assert_frame_equal(corpus.search_many(QUERIES, n, where, space), batch)


@pytest.mark.parametrize("space", [None, "bm25", "lsa"])
def test_a_filter_applies_before_the_cut(corpus, space):
    hits = corpus.search("sky1 sky2 any0", 10, {"labels": "law"}, space)
    assert hits["labels"].tolist() == [["law"]] * 10


@pytest.mark.parametrize("options", [{}, {"space": "bm25"}, {"space": "lsa"}, {"feedback": 3}])
def test_an_explanation_adds_up_to_the_score(corpus, options):
    hits = corpus.search("sky1 sky7 any2", 40, explain=True, **options)
    sums = [sum(part["contribution"] for part in parts) for parts in hits["explanation"]]
    np.testing.assert_allclose(sums, hits["score"], atol=1e-4)
    assert {"sky1", "sky7"} <= {part["term"] for parts in hits["explanation"] for part in parts}


@pytest.mark.parametrize("space", [None, "bm25", "lsa"])
def test_feedback_moves_the_query(corpus, space):
    sea, law = (DOCUMENTS["id"][DOCUMENTS["labels"] == theme][:5] for theme in ("sea", "law"))
    hits = corpus.search("any0", 15, space=space, relevant=sea, irrelevant=law)
    assert hits["labels"].tolist().count(["sea"]) >= 13
    added = hits.attrs["added_terms"]
    assert len(added) == (0 if space == "lsa" else 10)
    assert {term[:3] for term in added} <= {"sea", "any"}
    towards, away = (
        scores_of(corpus.search("any0", 999, space=space, **marks), law).mean()
        for marks in ({}, {"irrelevant": law})
    )
    assert away < towards


def test_top_hits_and_the_thesaurus_add_terms(corpus):
    plain = corpus.search("sky5", 999, space="bm25")
    for options in ({"feedback": 3}, {"expand": 4}):
        hits = corpus.search("sky5", 999, space="bm25", **options)
        assert len(hits) > len(plain)
        assert hits.attrs["added_terms"][0].startswith("sky")
    assert (
        corpus.spaces["bm25"].similar_documents("d1", 3)["labels"].tolist()
        == [[DOCUMENTS["labels"][1]]] * 3
    )


@pytest.mark.parametrize(("query", "message"), [("", "empty"), ("qwerty", "'qwerty'")])
def test_a_query_without_known_words_says_so(corpus, query, message):
    with pytest.warns(ss.SemspaceWarning, match=message):
        assert corpus.search(query).empty
    with pytest.warns(ss.SemspaceWarning, match=message):
        assert corpus.search(query, irrelevant="d1").empty


def test_measures_are_those_of_trec_eval(corpus, tmp_path, caplog):
    rng = np.random.default_rng(0)
    graded = {
        str(number): {f"d{d}": int(rng.integers(4)) for d in rng.choice(320, 60, replace=False)}
        for number in range(1, 21)
    }
    lines = (f"{q} 0 {d} {grade}\n" for q, grades in graded.items() for d, grade in grades.items())
    (path := tmp_path / "qrels").write_text("".join(lines))
    table = corpus.evaluate_search(QUERIES, path).set_index("space")
    assert "not in the store" in caplog.text
    assert table.index.tolist() == ["bm25", "lsa", "plsa", "bm25 + lsa + plsa"]
    peer = pytrec_eval.RelevanceEvaluator(graded, {"map", "ndcg_cut", "P", "iprec_at_recall"})
    for row, space in zip(table.itertuples(), ("bm25", "lsa", "plsa", None), strict=True):
        ranked = corpus.search_many(QUERIES, 1000, space=space).groupby("query")
        run = {query: hits.set_index("id")["score"].to_dict() for query, hits in ranked}
        means = pd.DataFrame(peer.evaluate(run)).mean(axis=1)
        interpolated = means[[f"iprec_at_recall_0.{tenth}0" for tenth in range(1, 10)]].mean()
        np.testing.assert_allclose(row[2:], [*means[["map", "ndcg_cut_10", "P_10"]], interpolated])


def test_near_duplicates_are_listed(corpus_of):
    texts = themed(200, words_per_theme=500, length=80)["text"].tolist()
    corpus = corpus_of([*texts, texts[3], f"{texts[9]} more", texts[3], "", ""], shard_size=60)
    found = corpus.near_duplicates()
    assert found.values[:, :2].tolist() == [["d200", "d3"], ["d201", "d9"], ["d202", "d3"]]
    n_terms = len(set(texts[9].split()))
    assert found["similarity"].tolist() == [1, n_terms / (n_terms + 1), 1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "7\tsky1 sky2 sky3\n2\tlaw1 law2 law3\n"),
        ("a.txt", "7\tsky1 sky2\r\n2\tlaw1\r\n"),
        ("a.csv", "topic,text\n7,sky1\n2,law1\n"),
        ("a.jsonl", '{"id": 7, "text": "sky1", "n": 1}\n{"id": 2, "text": "law1", "n": 1}'),
    ],
)
def test_queries_keep_their_ids(corpus, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert corpus.search_many(tmp_path / name, 1)["query"].tolist() == ["7", "2"]


@pytest.mark.parametrize("content", ["1 0 d1 x\n1 0 d2 1\n", "q,d,grade\n1,d1,2\n1,d2,\n"])
def test_a_judgement_without_its_grade_is_refused(tmp_path, content):
    (tmp_path / "judged.csv").write_text(content)
    with pytest.raises(ss.SemspaceError, match="Line"):
        read_judgements(tmp_path / "judged.csv")


@pytest.mark.parametrize("models", [[ss.BM25()], [ss.BM25(), ss.LSA(1)]])
def test_added_stems_are_shown_as_words_from_any_part_of_the_store(corpus_of, models):
    texts = ["frogs breeding", "frogs breeding ponds", "frogs breeds", "engines running"]
    corpus = corpus_of(texts, stem=True, language="english")
    for model in models:
        corpus.fit(model, **{"max_terms": 2} if model.kind == "lsa" else {})
    hits = corpus.search("frog", feedback=3, explain=True)
    assert sorted(hits.attrs["added_terms"]) == ["breeding", "ponds"]
    assert "ponds" in {part["term"] for parts in hits["explanation"] for part in parts}


def test_a_warm_search_does_not_read_the_forms_again(corpus_of):
    corpus = corpus_of(["frogs breeding", "engines running"], stem=True, language="english")
    store = corpus.fit(ss.BM25()).geometry.store
    for _ in range(2):
        corpus.search("frog", feedback=1)
    for part in store.manifest.terms:
        (store.root.path / part.path).unlink()
    assert corpus.search("frog", feedback=1).attrs["added_terms"] == ["breeding"]
