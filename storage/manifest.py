"""The manifest: everything that one version of a store holds. See docs/store-format.md."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

FORMAT_VERSION = 2


class Stored(Struct, frozen=True):
    """An immutable Parquet file or Zarr node. `path` + a key of `checksums` is one of its files."""

    path: str
    checksums: dict[str, str]


class ShardEntry(Struct, frozen=True):
    name: str
    n_rows: int
    n_terms: int
    nnz: int
    columns: list[str]
    counts: Stored
    terms: Stored
    ids: Stored
    documents: Stored
    forms: Stored | None = None
    mask: Stored | None = None
    n_masked: int = 0
    first_rows: list[int] = []

    @property
    def version(self) -> int:
        """The one that brought its latest documents."""
        return int(self.name.partition("-")[0])

    @property
    def n_live(self) -> int:
        return self.n_rows - self.n_masked


class AnalyserEntry(Struct, frozen=True):
    """How text becomes terms. `kind` is "words", "tokens" (ready ones) or "custom"."""

    kind: str = "words"
    language: str | None = None
    stop_words: list[str] = []
    stemmer: str | None = None
    ngrams: int = 1
    function: str | None = None
    phrases: list[str] | None = None
    split: str | int | None = None
    is_bag: bool = False  # the tokens come from matrices, and have no order


class ColumnRoles(Struct, frozen=True):
    """The input column that plays each part. In a request, None stands for the obvious one."""

    text: str | list[str] | None = None
    id: str | bool | None = None
    labels: str | None = None
    tokens: str | None = None
    label_separators: str | None = None
    strip_html: bool | None = None


class Totals(Struct, frozen=True):
    documents: int = 0
    empty_documents: int = 0
    tokens: int = 0
    nnz: int = 0
    terms: int = 0


class MapEntry(Struct, frozen=True):
    """A self-organising map of a space."""

    parameters: dict[str, Any]
    arrays: dict[str, Stored]
    facts: dict[str, Any]


class SpaceEntry(Struct, frozen=True):
    kind: str
    n_axes: int
    parameters: dict[str, Any]
    matrix: dict[str, Any]
    terms: Stored
    arrays: dict[str, Stored]
    facts: dict[str, Any]
    vectors: dict[str, Stored] = {}
    tiles: dict[str, dict[str, Stored]] = {}
    base: SpaceEntry | None = None
    som: MapEntry | None = None
    lineage: dict[str, Any] = {}  # what the fit saw, and how it differs from the one before

    @property
    def fitted_version(self) -> int:
        """The version of the store that it learnt from."""
        committed = self.terms.path.split("/")[1].partition("-")[0]  # format 1 has no lineage
        return int(self.lineage.get("version", int(committed) - 1))


class Manifest(Struct, frozen=True):
    format: int = FORMAT_VERSION  # that it was written in
    version: int = 0
    created: str = ""
    analyser: AnalyserEntry = AnalyserEntry()
    roles: ColumnRoles = ColumnRoles()
    keep_text: bool = False
    totals: Totals = Totals()
    sources: Stored | None = None
    shards: list[ShardEntry] = []
    terms: list[Stored] = []
    spaces: dict[str, SpaceEntry] = {}
    note: str = ""
    rejects: list[Stored] = []
    pruned: list[Stored] = []
    mirrors_inputs: bool = False  # every document is in a file of `sources`, as it was read last


def stored_objects(node: object) -> Iterator[Stored]:
    """Every object that a manifest, or a part of one, names."""
    match node:
        case Stored():
            yield node
        case Struct():
            yield from stored_objects(list(msgspec.structs.astuple(node)))
        case dict():
            yield from stored_objects(list(node.values()))
        case list():
            for item in node:
                yield from stored_objects(item)


def stored_files(node: object) -> set[str]:
    return {stored.path + key for stored in stored_objects(node) for key in stored.checksums}
