"""The demo replaces what an earlier demo made, and nothing else."""

import pytest

import semspace as ss
from semspace.workflows import demo


@pytest.fixture(autouse=True)
def few_docstrings(monkeypatch, tmp_path):
    table = demo.docstrings()[::13]
    monkeypatch.setattr(demo, "docstrings", lambda: table)
    monkeypatch.setattr(demo, "TERMS", ["file"])
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("options", [[], ["-o", "mine.html"]])
def test_another_file_is_kept(run, tmp_path, options):
    page = tmp_path / (options[-1] if options else "semspace-demo.html")
    page.write_bytes(b"mine \xff")
    result = run("demo", *options)
    assert (result.exit_code, "another file with -o" in result.stderr) == (2, True)
    assert page.read_bytes() == b"mine \xff"


def test_another_store_is_kept(run, built, store):
    result = run("demo", store)
    assert (result.exit_code, "Name a new store" in result.stderr) == (2, True)
    assert ss.open(store).info() == built.info()


def test_its_own_store_and_report_are_replaced(run, store, tmp_path):
    page = tmp_path / "semspace-demo.html"
    ss.ingest(store, demo.docstrings(), stem=True).report(page, title=demo.TITLE)
    result = run("demo", store)
    assert result.exit_code == 0, result.stderr
    assert "The topics of" in page.read_text()
