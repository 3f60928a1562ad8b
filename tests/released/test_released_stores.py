"""What a release has stored opens whole, and answers as it did then.

A release with a new format adds its store: python tests/released/test_released_stores.py
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import semspace as ss
from semspace.storage.manifest import FORMAT_VERSION

HERE = Path(__file__).parent
TEXTS = {
    "sky": "The moon orbits the planet. Comets cross the night sky. Telescopes watch stars.",
    "sea": "Whales swim in the ocean. Sailors steer their boats. The tide carries fish ashore.",
    "law": "The judge hears a case. Lawyers question the witness. A jury reaches its verdict.",
}


def write_input(path):
    rng = np.random.default_rng(0)
    rows = [
        {
            "id": f"{label}{n}",
            "text": " ".join(rng.choice(text.split(), 12)),
            "label": label,
            "n": n,
        }
        for n in range(12)
        for label, text in TEXTS.items()
    ]
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


def answers(corpus):
    tables = {"documents": corpus.documents(), "terms": corpus.terms()}
    for name, space in corpus.spaces.items():
        tables[f"{name} search"] = space.search("a comet and the moon", 3)[["score"]]
        if name != "bm25":
            tables[f"{name} vectors"] = pd.DataFrame(np.asarray(space.document_vectors))
            tables[f"{name} axes"] = space.axes(3)[["name", "terms"]]
    tables["delta"] = corpus.spaces["rieger"].delta(["moon", "judge"])
    return {name: json.loads(table.to_json(orient="split")) for name, table in tables.items()}


def assert_answers(corpus, expected):
    found = answers(corpus)
    assert found.keys() == expected.keys()
    for name, table in expected.items():
        both = pd.DataFrame(**found[name]), pd.DataFrame(**table)
        pd.testing.assert_frame_equal(*both, atol=1e-4, rtol=1e-4, obj=name)


@pytest.fixture(params=sorted(path.name for path in HERE.glob("*.tar.xz")))
def released(request, tmp_path):
    shutil.unpack_archive(HERE / request.param, tmp_path, filter="data")
    return tmp_path / "store.zarr", json.loads((tmp_path / "answers.json").read_text())


def test_it_opens_whole(released):
    store, expected = released
    assert ss.open(store).verify()
    assert_answers(ss.open(store), expected)
    for version in ss.versions(store)["version"]:
        assert ss.open(store, version=version).verify()


def test_it_can_be_compacted_updated_and_fitted_again(released):
    store, expected = released
    ss.gc(store, keep_days=0)
    assert_answers(ss.open(store), expected)
    n_documents = len(ss.open(store))
    assert len(ss.ingest(store, store.parent / "input.csv")) == n_documents
    corpus = ss.ingest(store, ["The moon pulls the tide."])
    assert {space.drift()["new_documents"] > 0 for space in corpus.spaces.values()} == {True}
    for model in (ss.LSA(3), ss.PLSA(3), ss.WordSpace(3)):
        assert len(corpus.fit(model, warm_start=True).changes()) >= 3


def test_info_gives_the_format_of_the_version(released):
    store, _ = released
    written = json.loads(max(store.glob("manifests/*.json")).read_text())["format"]
    assert ss.open(store).info()["format"] == written
    assert ss.rollback(store, 1).info()["format"] == FORMAT_VERSION
    assert ss.open(store).info()["format"] == FORMAT_VERSION


def make():
    with tempfile.TemporaryDirectory() as folder:
        store, path = Path(folder, "store.zarr"), write_input(Path(folder, "input.csv"))
        corpus = ss.ingest(store, path, language="english", stem=True, shard_size=18)
        for model in (ss.LSA(3), ss.PLSA(3), ss.CISS(), ss.Rieger(3), ss.WordSpace(3), ss.BM25()):
            corpus.fit(model)
        corpus.fit(ss.CISS(), name="latent", on="lsa")
        corpus = ss.ingest(store, pd.DataFrame({"id": ["sky0", "new"], "text": ["Stars.", ""]}))
        Path(folder, "answers.json").write_text(json.dumps(answers(corpus)))
        print(shutil.make_archive(HERE / f"format-{corpus.info()['format']}", "xztar", folder))


if __name__ == "__main__":
    make()
