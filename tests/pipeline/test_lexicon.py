"""What every space answers about words and groups."""

import numpy as np
import pandas as pd
import pytest
from corpora import THEMES, themed
from scipy.stats import pearsonr, spearmanr

import semspace as ss
from semspace.pipeline.spaces.kinds import KINDS
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.inputs.pairs import read_pairs

DOCUMENTS = themed(400, words_per_theme=30)


@pytest.fixture(params=[kind for kind in KINDS if kind != "bm25"], scope="module")
def space(request, tmp_path_factory):
    blank = pd.DataFrame({"id": ["blank"], "text": ["!"]})
    corpus = ss.ingest(
        tmp_path_factory.mktemp("store"), pd.concat([DOCUMENTS, blank]), shard_size=90
    )
    model_class = KINDS[request.param].model_class()
    return corpus.fit(model_class() if request.param == "ciss" else model_class(5))


def test_clusters_of_documents_are_the_themes(space):
    *found, blank = space.cluster_documents(4).itertuples()
    assert [(row.id, row.label[:3]) for row in found] == list(
        zip(DOCUMENTS["id"], DOCUMENTS["labels"], strict=True)
    )
    assert (blank.id, blank.cluster, blank.label) == ("blank", -1, "")
    assert (
        space.clusters(4).summary()["size"].tolist() == DOCUMENTS["labels"].value_counts().tolist()
    )
    with pytest.raises(ss.SemspaceError, match="400 points cannot make 500"):
        space.cluster_documents(500)


def test_clusters_of_terms_keep_themes_apart(space):
    found = space.cluster_terms(8).query("~term.str.startswith('any')")
    table = pd.crosstab(found["cluster"], found["term"].str[:3])
    assert table.max(axis=1).sum() > 0.95 * len(found)


def test_the_thesaurus_agrees_with_similar_terms(space):
    entries = space.thesaurus(3)
    assert len(entries) == 3 * len(space.terms)
    for term in space.terms[::20]:
        own = entries.query("term == @term")
        np.testing.assert_allclose(own["score"], space.similar_terms(term, 3)["score"], atol=1e-5)
        assert term not in set(own["neighbour"])


def test_a_class_grows_from_its_seeds(space):
    terms = set(space.extend_class(["sky1", "sky2"], 15)["term"])
    assert {term[:3] for term in terms} == {"sky"}
    assert not terms & {"sky1", "sky2"}


def test_two_texts_are_compared(space):
    assert space.similarity("sky1 sky2", "sky3") > 0.8 > space.similarity("sky1 sky2", "law3")
    assert space.similarity("Sky1 sky1 odd sea1", "sky1 odd art1", "matching") == 2


def test_judged_pairs_are_correlated(space, tmp_path):
    pairs = [("sky1", "sky2", 9), ("sky1", "sea2", 1), ("LAW3", "law2", 7.5), ("art1", "sea1", 0)]
    lines = [
        "# a comment",
        "one,other,score",
        *(",".join(map(str, p)) for p in pairs),
        "sky1,nope,3",
    ]
    (path := tmp_path / "pairs.csv").write_text("\n".join(lines))
    scores = [space.similar_terms(a, 999).set_index("term")["score"][b] for a, b, _ in pairs]
    figures = space.evaluate_word_pairs(path)
    assert (figures["pairs"], figures["scored"]) == (5, 4)
    assert figures["pearson"] == pytest.approx(pearsonr(scores, [p[2] for p in pairs])[0], abs=1e-4)

    path.write_text("".join(f"d{n}\td{n + 100}\t{n}\n" for n in range(9)))
    texts = DOCUMENTS["text"]
    expected = spearmanr([space.similarity(texts[n], texts[n + 100]) for n in range(9)], range(9))[
        0
    ]
    for inputs in (None, DOCUMENTS):
        assert space.evaluate_document_pairs(path, inputs)["spearman"] == pytest.approx(expected)
    path.write_text("d1\td2\t3\nd1\td3\tmuch\n")
    with pytest.raises(ss.SemspaceError, match="Line 2"):
        space.evaluate_document_pairs(path)


def test_the_senses_of_a_merged_word_are_told_apart(store):
    merged = DOCUMENTS.assign(
        text=DOCUMENTS["text"].str.replace(r"(sky|law)3\b", "bank", regex=True)
    )
    space = ss.ingest(store, merged, shard_size=90).fit(ss.LSA(5))
    senses, themes = space.senses("bank"), merged.set_index("id")["labels"]
    names = [terms[0][:3] for terms in senses.table["terms"]]
    assert sorted(names) == ["law", "sky"]
    assert len(senses.occurrences) == merged["text"].str.contains("bank").sum()
    assert [names[s] for s in senses.occurrences["sense"]] == themes[
        senses.occurrences["id"]
    ].tolist()
    assert senses.disambiguate(["bank sky7", "law2 bank", "bank"]) == [
        names.index("sky"),
        names.index("law"),
        None,
    ]

    taught = space.senses("bank", examples={"court": ["bank law0"], "cloud": ["sky0 bank"]})
    assert taught.disambiguate(["bank sky7", "law2 bank"]) == ["cloud", "court"]
    assert set(THEMES) > {terms[0][:3] for terms in taught.table["terms"]} == {"law", "sky"}


def test_an_index_column_is_not_taken_for_an_id(tmp_path):
    pairs, options = pd.DataFrame({"a": [7, 8], "b": [9, 7], "score": [0.5, 2]}), ReadOptions.of()
    pairs.to_csv(path := tmp_path / "pairs.csv")
    assert read_pairs(path, options) == [("7", "9", 0.5), ("8", "7", 2)]
    path.write_text("x,y,1\na,b,1,5\n")
    with pytest.raises(ss.SemspaceError, match="Line 2"):
        read_pairs(path, options)


def test_a_name_stands_for_one_whole_term(corpus_of):
    texts = ["prime minister on fire", "firefighters state of mind", "prime minister 中国 state"]
    space = corpus_of([*texts * 2, "prime minister mind"], language="english", ngrams=2).fit(
        ss.LSA(3)
    )
    for name in ("Prime  Minister", "FIRE", "state of mind", "中国"):
        assert len(space.similar_terms(name))
    for name in ("no fire", "fire firefighters", "prime minister fire", "中国人"):
        with pytest.raises(ss.SemspaceError, match="no term"):
            space.similar_terms(name)
    assert space.senses("prime minister").disambiguate(["prime minister"]) == [None]
