"""The report, as headless Chromium shows it."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from corpora import themed
from msgspec.structs import replace
from playwright.sync_api import expect, sync_playwright
from scipy.spatial import KDTree
from services import program, until

import semspace as ss
from semspace.pipeline.spaces.kinds import KINDS
from semspace.storage.transaction import transaction

OFFLINE = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
MARKUP = '</script><img src=x onerror=alert(1)><a href="x">&amp;</a>%{x}$y$'
TAG = "<b>&lt;%{x}$</b>"  # short enough to be shown whole
SPELLINGS = {"sky": "北京", "sea": "किताब", "law": TAG, "art": "art"}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=OFFLINE.split())


@contextmanager
def shown(browser, path):
    """The page, once it is drawn. It may not complain, ask for anything, or open a dialog."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 1000}), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda r: r.url.startswith((path.as_uri(), "data:")) or faults.append(r.url))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-ready]")
    yield page
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def table():
    table = themed()
    tokens = table["text"].replace(SPELLINGS, regex=True).str.split()
    tokens[5] = [*tokens[5], "beyond"]  # a term, and not in the preview
    return table.assign(
        id=table["id"] + MARKUP,
        text=MARKUP + " " + tokens.str[:5].str.join(" "),
        words=tokens,
        labels=[[SPELLINGS[label]] for label in table["labels"]],
        **{TAG: pd.date_range("2026-01-01", periods=len(table))},
    )


@pytest.fixture(scope="module")
def report(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    corpus = ss.ingest(folder / "<img src=x>.zarr", table, text="text", tokens="words")
    for model in (ss.LSA(6), ss.Rieger(4)):
        corpus.fit(model)
    corpus.fit(ss.PLSA(4), name=TAG)
    corpus.fit(ss.CISS(), where={"split": "train"})
    corpus.fit_som(size=20)
    corpus.report(folder / "report.html")
    return folder / "report.html"


@pytest.fixture(scope="module")
def page(browser, report):
    with shown(browser, report) as page:
        yield page


def test_markup_stays_text(page, report):
    assert page.locator("h1").inner_text() == "<img src=x>.zarr"
    assert page.locator("main img, main a[href], main svg a").count() == 0
    assert page.locator("#topics .document p").first.inner_text().startswith(MARKUP)
    for texts in ("#som .annotation-text", "#evaluations .ytick", "#evaluations td"):
        assert TAG in page.locator(texts).all_text_contents()
    assert f"Shares by {TAG}" in page.locator("figcaption b").all_text_contents()
    assert str(report.parent) not in report.read_text()


def test_chinese_and_hindi_labels_have_glyphs(page):
    """A missing glyph is drawn as the same box, whatever the character."""
    are_distinct = """(label) => {
        const pen = document.createElement("canvas").getContext("2d");
        pen.font = `20px ${getComputedStyle(label).fontFamily}`;
        const drawn = [label.textContent[0], label.textContent[1], "\\u{10FFFD}"].map((glyph) => {
            pen.clearRect(0, 0, 60, 60);
            pen.fillText(glyph, 10, 30);
            return pen.canvas.toDataURL();
        });
        return new Set(drawn).size === 3;
    }"""
    for name in ("北京", "किताब"):
        assert page.locator("#som .annotation-text", has_text=name).first.evaluate(are_distinct)


def test_hovering_shows_the_document(page, table):
    dots = page.locator("#atlas .point")
    boxes = dots.evaluate_all("dots => dots.map(dot => dot.getBoundingClientRect())")
    places = [(box["x"], box["y"]) for box in boxes]
    loneliest = int(KDTree(places).query(places, 2)[0][:, 1].argmax())  # dots may overlap
    dots.nth(loneliest).hover(force=True)
    expect(page.locator("#pointed b")).to_have_text(table["id"][loneliest])
    expect(page.locator("#pointed p")).to_have_text(table["text"][loneliest])


@pytest.mark.parametrize("word", ["art1", "北京12", "किताब3", "beyond"])
def test_the_box_filters_by_word(page, table, word):
    n_matches = sum(word in words for words in table["words"])
    page.fill("#filter", word.upper())
    expect(page.locator("#status")).to_contain_text(f"{n_matches} of the 240")
    expect(page.locator('#atlas .point[style*="rgb(213, 94, 0)"]')).to_have_count(n_matches)
    page.fill("#filter", "(*[")
    expect(page.locator("#matches .document")).to_have_count(0)
    page.fill("#filter", "")
    expect(page.locator("#status")).not_to_contain_text("match")


def test_the_map_zooms_and_returns(page):
    def span():
        return np.ptp(page.evaluate("document.getElementById('atlas').layout.xaxis.range"))

    whole, frame = span(), page.locator("#atlas")
    frame.hover()
    page.mouse.wheel(0, -300)
    until(lambda: span() < whole, "a zoom", 10)
    frame.dblclick()
    until(lambda: span() == pytest.approx(whole), "the whole map", 10)


def test_choosers_show_one_panel(page):
    browser = page.locator(".browser").last
    browser.get_by_role("button", name="किताब").click()
    expect(browser.locator("article:visible h4 bdi")).to_have_text(["किताब"])
    expect(browser.locator("article:visible .document").first).to_contain_text("किताब")
    page.get_by_role("button", name="U-matrix").click()
    expect(page.locator("#som figure:visible .cbtitle")).to_contain_text("Distance")


def test_identical_and_empty_topics_and_few_axes_render(browser, built, tmp_path):
    for name, model in {"one": ss.PLSA(1), "two": ss.PLSA(2), "line": ss.LSA(1)}.items():
        built.fit(model, name=name)
    space = built.fit(ss.PLSA(4))
    with transaction(built.store.root) as writing:
        topics, write = space.model.components_[[0, 0, 2, 3]].T, writing.writer.write_array
        arrays = {"components": topics, "shares": np.array([0.3, 0.3, 0.4, 0])}
        entry = replace(
            space.entry,
            arrays=space.entry.arrays | {name: write(name, own) for name, own in arrays.items()},
            vectors={
                shard: write(
                    shard, writing.writer.array(stored)[:, [0, 0, 2, 3]] * np.float32([1, 1, 1, 0])
                )
                for shard, stored in space.entry.vectors.items()
            },
        )
        manifest = writing.base.manifest
        writing.commit(replace(manifest, spaces=manifest.spaces | {"plsa": entry}))
    corpus = ss.open(built.store.root)
    for name in ("one", "line", "plsa"):
        corpus.fit_som(name, 4)
        assert len(corpus.plot.top_terms(name).data) == corpus.spaces[name].entry.n_axes
    corpus.report(tmp_path / "r.html", space="one")
    with shown(browser, tmp_path / "r.html") as page:
        assert page.locator(".browser button").count() == 1 + 2 + 4
        assert page.locator("#atlas .point").count() == 240
        assert "nan" not in page.locator("main").inner_text().lower().split()


def test_a_store_without_spaces_or_with_one_document_renders(browser, corpus_of, tmp_path):
    corpus = corpus_of(["lonely words"])
    corpus.report(tmp_path / "r.html")
    assert "No space has been fitted" in (tmp_path / "r.html").read_text()
    corpus.fit(ss.LSA(1), weighting="counts")
    corpus.report(tmp_path / "r.html")
    with shown(browser, tmp_path / "r.html") as page:
        assert page.locator("#atlas .point").count() == 1


def test_a_kind_of_ones_own_has_figures_and_a_report(built, tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, "own", None)  # so that it is removed again

    class Own(ss.Model):
        kind = "own"

        def __init__(self, n_components=3):
            self.n_components = n_components

        def check_parameters(self):
            pass

        def fit(self, X, y=None):
            n_terms = self._sharded(X, reset=True).n_columns
            self.components_ = np.random.default_rng(0).random((3, n_terms), np.float32)
            return self

    class OwnSpace(ss.Space):
        kind, default_weighting = "own", "tfidf"

        @staticmethod
        def model_class():
            return Own

        def summary(self):
            return "made up"

    space = built.fit(Own())
    assert space.axes(1)["name"][0] in space._repr_html_()
    assert len(built.plot.top_terms("own").data) == 3
    built.fit_som("own", 4)
    built.report(tmp_path / "r.html", space="own")
    assert "“own” is a space of the kind own, with 3 axes" in (tmp_path / "r.html").read_text()


def test_labels_that_are_gone_do_not_stop_a_report(built, store, tmp_path):
    for model in (ss.CISS(), ss.PLSA(2)):
        built.fit(model)
    ss.ingest(store, themed().assign(labels=[[]] * 240)).report(tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text()
    assert "The classes of" in text
    assert "Confusion matrix" not in text


def test_changes_reach_back_to_before_the_last_update(run, built, store, tmp_path):
    def changes(*options):
        assert run("report", store, "-o", tmp_path / "r.html", *options).exit_code == 0
        section = (tmp_path / "r.html").read_text().partition('<section id="changes">')[2]
        return " ".join(section.partition("</section>")[0].split())

    built.fit(ss.PLSA(4))
    later = themed(80, seed=1).replace("sky|sea|law|art", "war", regex=True)
    corpus = ss.ingest(store, later.assign(id=[f"d{n}" for n in range(230, 310)]))
    corpus.fit(ss.PLSA(5), warm_start=True)
    text = changes()
    assert "since version 3" in text
    assert "added or changed: 80. Removed or replaced: 10." in text
    assert "Not refitted. It has placed 80 documents" in text
    assert "<td>new</td><td><bdi>war" in text
    assert (tmp_path / "r.html").read_text().count("80 documents came after its fit") == 1
    assert "added or changed: 0." in changes("--since", 4)
    assert ss.open(store).info()["version"] == 5  # a report writes nothing to the store


def test_a_column_without_a_date_is_passed_over(corpus_of, tmp_path):
    corpus = corpus_of(themed(40).assign(never=pd.NaT, unwritten=""))
    corpus.fit(ss.PLSA(2))
    corpus.report(tmp_path / "r.html")
    assert "Shares by labels" in (tmp_path / "r.html").read_text()


def test_judged_files_are_evaluated(built, tmp_path):
    sky = themed().query("labels == 'sky'")["id"]
    files = {
        "queries": "id,text\nq,sky0 sky1\n",
        "judgements": "".join(f"q {id_} 1\n" for id_ in sky),
        "word_pairs": "sky0 sky1 9\nsea0 sea1 8\nsky0 sea0 1\nlaw0 art0 2\n",
    }
    paths = {name: tmp_path / f"{name}.{'csv' if name == 'queries' else 'txt'}" for name in files}
    for name, path in paths.items():
        path.write_text(files[name])
    built.report(tmp_path / "r.html", **paths)
    section = (tmp_path / "r.html").read_text().partition('<section id="evaluations">')[2][:3000]
    pearson = built.spaces["lsa"].evaluate_word_pairs(paths["word_pairs"])["pearson"]
    assert f">{pearson:.3f}<" in section
    assert ">1.000<" in section.partition("Word similarity")[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o kept.csv", "End it with .html"),
        ("-o no/folder.html", "no folder"),
        ("--space none", "no space 'none'"),
        ("--by none", "no column 'none'"),
        ("--by split", "PLSA"),
        ("--where split=test", "classifier"),
        ("--since 2", "before 2"),
        ("--sample 0", "from 1 up"),
        ("--queries kept.csv", "go together"),
    ],
)
def test_a_mistake_loses_nothing(run, built, store, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    for name in ("kept.csv", "report.html"):
        (tmp_path / name).write_text("kept")
    result = run("report", store, *options.split())
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert (tmp_path / "kept.csv").read_text() == (tmp_path / "report.html").read_text() == "kept"
