import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

import semspace as ss
from semspace.pipeline.execution import jit
from semspace.pipeline.text import scanning
from semspace.pipeline.text.analyser import Analyser
from semspace.pipeline.text.interning import intern
from semspace.storage.manifest import AnalyserEntry

ENGLISH = [
    "The frogs are breeding in the pond, and they were there when it was cold.",
    "A frog breeds when the water is warm, but it does not do so in the winter.",
    "The telescope is on the hill so that we can see all of the stars from it.",
]


def counted(texts, **settings):
    analyser = Analyser(AnalyserEntry(**settings))
    counts, terms, _ = analyser.count(analyser.column(texts))
    terms = terms.to_pylist()
    return [
        Counter({terms[t]: int(n) for t, n in zip(row.indices, row.data, strict=True)})
        for row in counts.to_scipy()
    ]


def terms_of(text, **settings):
    return set(counted([text], **settings)[0])


@pytest.mark.parametrize("text", ["किताब पढ़ना", "தமிழ் மொழி", "كَتَبَ الوَلَدُ", "שָׁלוֹם עוֹלָם"])
def test_combining_marks_belong_to_the_word(text):
    assert terms_of(text) == set(unicodedata.normalize("NFKC", text).split())


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("我住在北京", "北京"),
        ("我的猫很好", "猫"),
        ("東京に住んでいます", "東京"),
        ("ฉันรักแมว", "แมว"),
    ],
)
def test_scripts_without_spaces_are_found(corpus_of, text, query):
    space = corpus_of(["one two", text, "three four"]).fit(ss.LSA(3))
    assert space.search(query, 1)["id"].tolist() == ["d1"]


def test_unspaced_scripts_give_characters_and_pairs():
    assert terms_of("iPhone在北京。好") == {"iphone", "在", "北", "京", "在北", "北京", "好"}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("r\u00e9sum\u00e9", "re\u0301sume\u0301"),
        ("ＡＢＣ", "abc"),
        ("ﬁn", "fin"),
        ("STRASSE", "Straße"),
        ("hy\u00adphen", "hyphen"),
        ("ΟΔΟΣ", "οδος"),
        ("İstanbul", "istanbul"),
        ("_stress_", "stress"),
    ],
)
def test_spellings_of_a_word_are_one_term(one, other):
    assert list(counted([f"{one} {other}"])[0].values()) == [2]


@given(st.lists(st.text("abcXYZ019é жЖ.,-\n", max_size=60), min_size=1, max_size=8))
def test_counts_equal_those_of_a_regular_expression(texts):
    assert counted(texts) == [Counter(regex.findall(r"\w+", text.casefold())) for text in texts]


@given(st.lists(st.text(max_size=40) | st.text("a北京แม\u0301\u00ad ", max_size=20), max_size=6))
def test_the_compiled_scanner_agrees_with_its_source(texts):
    def tokens(interpreted):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(jit.Kernel, "sized", lambda k, _: k._function if interpreted else k)
            patch.setattr(scanning, "_FEW_TOKENS", 10**9 if interpreted else 0)
            types, ids, indptr = scanning.scan(pa.array(texts, pa.large_string()))
        return types.take(ids).to_pylist(), indptr.tolist()

    assert tokens(interpreted=True) == tokens(interpreted=False)


def test_interning_compares_whole_tokens_and_grows():
    words = [f"{'x' * (n % 40)}{n}{'y' * (n % 11)}" for n in range(30_000)] * 2
    bounds = np.cumsum([0, *map(len, words)])
    edges = np.column_stack([bounds[:-1], bounds[1:]]).ravel().astype(np.uint32)
    types, ids = intern(np.frombuffer("".join(words).encode(), np.uint8), edges)
    assert len(types) == 30_000
    assert types.take(ids).to_pylist() == words


@pytest.mark.parametrize("n", [2, 3])
def test_ngrams_equal_scikit_learns(n):
    texts = [*ENGLISH, "", "one"]
    analyse = CountVectorizer(
        token_pattern=r"\w+", ngram_range=(1, n), stop_words=["the"]
    ).build_analyzer()
    assert counted(texts, ngrams=n, stop_words=["the"]) == [Counter(analyse(t)) for t in texts]


def test_a_clear_language_gets_its_stop_list(corpus_of):
    corpus = corpus_of(ENGLISH, language="auto")
    assert corpus.info()["analyser"]["language"] == "english"
    assert {"the", "frogs"} & set(corpus.terms()["term"]) == {"frogs"}


def test_the_english_stop_list_holds_function_words_only(corpus_of):
    text = "However, the US fire bill would also have won 42 votes in May without interest"
    kept = {"us", "fire", "bill", "won", "42", "votes", "may", "interest"}
    assert set(corpus_of([text], language="english").terms()["term"]) == kept


def test_mixed_languages_keep_every_word(corpus_of):
    german = ["Der Frosch ist in dem Teich, und er war auch da, als es nicht so kalt war."] * 3
    assert {"the", "der"} <= set(corpus_of(ENGLISH + german, language="auto").terms()["term"])


def test_a_stem_is_shown_as_its_commonest_form(corpus_of):
    corpus = corpus_of(["breeding breeds", "breeding frogs"], language="en", stem=True)
    top = corpus.terms().iloc[0]
    assert (top["term"], top["stem"], top["count"], top["df"]) == ("breeding", "breed", 3, 2)
    space = corpus.fit(ss.LSA(2), weighting="counts")
    assert space.similar_terms("Breeds")["term"].tolist() == ["frogs"]


def test_ready_tokens_are_taken_as_they_are(corpus_of):
    table = pd.DataFrame({"tags": [["DT", "NN", "dt"], ["New York", "NN"]]})
    corpus = corpus_of(table, tokens="tags")
    assert set(corpus.terms()["term"]) == {"DT", "dt", "NN", "New York"}
    space = corpus.fit(ss.LSA(2))
    np.testing.assert_array_equal(
        space.transform([["New York", "NN"]])[0], space.document_vectors[1].compute()
    )


def test_an_own_analyser_is_recorded_by_name_and_must_be_passed_again(store):
    def letters(text):
        return list(text)

    ss.ingest(store, pd.Series(["ab", "bc", "cd"]), analyser=letters).fit(ss.LSA(2))
    assert ss.open(store, analyser=letters).search("a", 1)["preview"].tolist() == ["ab"]
    with pytest.raises(ss.SemspaceError, match=r"letters.*pass it again"):
        ss.open(store).search("a")
    with pytest.raises(ss.SemspaceError, match="letters"):
        ss.open(store, analyser=str.split)
