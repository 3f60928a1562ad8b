"""The demo: the main job on text that every Python has, the standard library's docstrings."""

import ast
import html
import logging
import sys
import sysconfig
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa

import semspace as ss
from semspace.storage.errors import InputError
from semspace.storage.exports.pages import page_at
from semspace.storage.store import PathLike, store_root, versions_of
from semspace.workflows.terminal import working

log = logging.getLogger(__name__)

TITLE = "Python's standard library"
QUERIES = ("send an email message to a mail server", "wait until another thread releases the lock")
TERMS = ("socket", "archive")

_MIN_WORDS = 12
_HEAD_CHARACTERS = 2000
_N_CLASSES, _TESTED_EVERY = 12, 4
_LEFT_OUT = {"test", "tests", "idlelib", "lib2to3", "encodings", "pydoc_data", "turtledemo"}


def check_page(path: PathLike) -> None:
    """The demo replaces its own report, and no other file."""
    page = page_at(path).path
    if page.exists():
        with suppress(OSError), page.open(encoding="utf-8", errors="replace") as file:
            if f"<title>{TITLE} · semspace" in html.unescape(file.read(_HEAD_CHARACTERS)):
                return
        raise InputError(f"{path} exists, and is not the demo's. Name another file with -o.")


def build_demo(store: PathLike) -> ss.Corpus:
    log.info("Collecting the docstrings of Python %d.%d's standard library", *sys.version_info[:2])
    table = docstrings()
    if versions_of(store_root(store)):
        ids = ss.open(store).documents(["id"], limit=len(table) + 1)["id"]
        if not set(ids) <= set(table["id"].to_pylist()):
            raise InputError(f"{store} holds other documents than the demo's. Name a new store.")
    corpus = ss.ingest(store, table, stem=True)
    corpus.fit(ss.BM25())
    corpus.fit(ss.LSA(100), min_df=2)
    corpus.fit(ss.PLSA(24), min_df=3, max_df=0.1)
    corpus.fit(ss.CISS(), where={"split": "train"})
    corpus.fit(ss.Rieger(50), max_terms=1000)
    corpus.fit(ss.WordSpace(100), min_df=5)
    corpus.fit_som("ciss")
    return corpus


@cache
@working()
def docstrings() -> pa.Table:
    """One document for each docstring of some length: id, text, package, labels and split.

    The largest packages are also labels, for a classifier to learn.
    """
    library = Path(sysconfig.get_path("stdlib"))
    documents: dict[str, dict[str, Any]] = {}
    for package in sorted(sys.stdlib_module_names - _LEFT_OUT):
        for path in [*library.glob(f"{package}.py"), *sorted((library / package).rglob("*.py"))]:
            parts = path.relative_to(library).with_suffix("").parts
            if _LEFT_OUT.isdisjoint(parts):
                with warnings.catch_warnings(action="ignore"):  # old escape sequences
                    tree = ast.parse(path.read_bytes())
                for name, text in _documented(tree, ".".join(parts).removesuffix(".__init__")):
                    documents[name] = {"id": name, "text": text, "package": package}
    sizes = Counter(document["package"] for document in documents.values())
    classes = dict(sizes.most_common(_N_CLASSES))
    for number, document in enumerate(documents.values()):
        document["labels"] = [document["package"]] if document["package"] in classes else []
        document["split"] = "train" if number % _TESTED_EVERY else "test"
    return pa.Table.from_pylist(list(documents.values()))


def _documented(
    node: ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef, name: str
) -> Iterator[tuple[str, str]]:
    text = ast.get_docstring(node) or ""
    if len(text.split()) >= _MIN_WORDS:
        yield name, text
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _documented(child, f"{name}.{child.name}")
