"""The demo: the main job on text that every Python has, the standard library's docstrings."""

import ast
import logging
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

import semspace as ss

log = logging.getLogger(__name__)

QUERIES = ("send an email message to a mail server", "wait until another thread releases the lock")
TERMS = ("socket", "archive")

_MIN_WORDS = 12
_LEFT_OUT = {"test", "tests", "idlelib", "lib2to3", "encodings", "pydoc_data", "turtledemo"}


def build_demo(store: Path) -> ss.Space:
    log.info("Collecting the docstrings of Python %d.%d's standard library", *sys.version_info[:2])
    corpus = ss.ingest(store, docstrings(), stem=True)
    return corpus.fit(ss.LSA(100), min_df=2)


def docstrings() -> pa.Table:
    """One document for each docstring of some length, labelled with its package."""
    library = Path(sysconfig.get_path("stdlib"))
    documents = {}
    for package in sorted(sys.stdlib_module_names - _LEFT_OUT):
        for path in [*library.glob(f"{package}.py"), *sorted((library / package).rglob("*.py"))]:
            parts = path.relative_to(library).with_suffix("").parts
            if _LEFT_OUT.isdisjoint(parts):
                with warnings.catch_warnings(action="ignore"):  # old escape sequences
                    tree = ast.parse(path.read_bytes())
                for name, text in _documented(tree, ".".join(parts).removesuffix(".__init__")):
                    documents[name] = {"id": name, "text": text, "labels": package}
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
