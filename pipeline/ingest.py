"""Ingest: read the inputs, count their terms, and commit the shards as the store's next version."""

import logging
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from semspace.pipeline.execution.graphs import map_items
from semspace.pipeline.execution.resources import Resources, current
from semspace.pipeline.identity import Changes, identify, reconcile, with_made_ids
from semspace.pipeline.placing import place_documents
from semspace.pipeline.statistics import ShardTotals, term_statistics
from semspace.pipeline.text.analyser import Analyser
from semspace.pipeline.text.options import TextOptions
from semspace.pipeline.text.passages import passages
from semspace.storage.errors import InputError, check_count
from semspace.storage.folders import Folder
from semspace.storage.inputs import frames, reading
from semspace.storage.inputs.columns import MADE, PARENT, SOURCE, TOKENS, choose_roles
from semspace.storage.inputs.files import find_files
from semspace.storage.inputs.pieces import Piece, ReadOptions
from semspace.storage.inputs.sources import Sources
from semspace.storage.manifest import (
    AnalyserEntry,
    ColumnRoles,
    Manifest,
    ShardEntry,
    Stored,
    Totals,
)
from semspace.storage.objects import Writer
from semspace.storage.store import PathLike, Store
from semspace.storage.tables import contiguous
from semspace.storage.transaction import transaction

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

PREVIEW_CHARACTERS = 300
SHARD_ROWS = 50_000

_SHARD_BYTES = (2 << 20, 20 << 20)  # of text: a small corpus gets small shards, for every core
_MIN_SHARDS = 8
_PHRASE_SAMPLE_BYTES = 30 << 20
_TASK_BYTES_PER_TEXT_BYTE = 7
_LANGUAGE_SAMPLE = (100, 2000)  # documents from each sampled piece, and characters from each


class Ingested(NamedTuple):
    store: Store
    changes: Changes
    skipped_files: int


@dataclass(frozen=True)
class _ShardMaker:
    writer: Writer
    version: int
    roles: ColumnRoles
    analyser: Analyser
    keep_text: bool
    max_bytes: int
    max_rows: int

    def make_shards(self, numbered: tuple[int, Sequence[Piece]]) -> list[ShardEntry]:
        number, pieces = numbered
        tables = reading.read_shards(pieces, self.roles, self.max_bytes, self.max_rows)
        split = (passages(with_made_ids(table), self.analyser.settings.split) for table in tables)
        parts = (
            t[at : at + self.max_rows] for t in split for at in range(0, len(t), self.max_rows)
        )
        first_rows = sorted({piece.first_row for piece in pieces})
        return [
            replace(self._write(f"{self.version}-{number}-{i}", part), first_rows=first_rows)
            for i, part in enumerate(parts)
        ]

    def _write(self, name: str, documents: pa.Table) -> ShardEntry:
        counts, terms, forms = self.analyser.count(self.analyser.column_of(documents))
        hidden = {"id", SOURCE, TOKENS, MADE} | (set() if self.keep_text else {"text"})
        preview = pc.utf8_slice_codeunits(documents["text"], 0, PREVIEW_CHARACTERS)
        kept = documents.select([c for c in documents.column_names if c not in hidden])
        kept = kept.add_column(0, "preview", preview)
        if PARENT in kept.column_names:
            names = {"parent": "parent_", PARENT: "parent"}
            kept = kept.rename_columns([names.get(name, name) for name in kept.column_names])
        folder, write = f"shards/{name}", self.writer.write_table
        return ShardEntry(
            name=name,
            n_rows=counts.n_rows,
            n_terms=len(terms),
            nnz=len(counts.data),
            columns=kept.column_names,
            counts=self.writer.write_rows(f"{folder}/counts", counts),
            terms=write(f"{folder}/terms", pa.table({"term": terms})),
            ids=write(f"{folder}/ids", identify(documents)),
            documents=write(f"{folder}/documents", kept),
            forms=None if forms is None else write(f"{folder}/forms", forms),
        )


def ingest(
    root: Folder,
    inputs: "list[PathLike] | pa.Table | pd.DataFrame",
    read: ReadOptions,
    text: TextOptions,
    keep_text: bool | None = None,
    shard_size: int | None = None,
) -> Ingested:
    if shard_size is not None:
        check_count("shard_size", shard_size)
    resources = current()
    with reading.reading("the inputs"):
        files = find_files(inputs) if isinstance(inputs, list) else None
    with transaction(root) as writing:
        base, writer = writing.base.manifest, writing.writer
        if base.version:
            text.check_against(base.analyser)
        sources = Sources(writing.base)
        to_read, unread = sources.register(files or [], (read, keep_text))
        pieces = frames.plan(inputs) if files is None else reading.plan_pieces(to_read, read)
        samples = reading.sample_tables(pieces)
        if not samples:
            if base.shards:
                return Ingested(writing.base, Changes(), len(unread.unchanged))
            raise InputError("The input holds no documents. Check that it is the right export.")

        roles = _choose_roles(samples, read.roles, base.roles)
        analyser = _choose_analyser(samples, roles, base.analyser if base.version else None, text)
        del samples
        if text.phrases and not base.version:
            analyser = _with_phrases(analyser, pieces, roles)
        keeps_text = (base.keep_text or files is None) if keep_text is None else keep_text
        smallest, largest = _SHARD_BYTES
        max_bytes = min(max(sum(piece.size for piece in pieces) // _MIN_SHARDS, smallest), largest)
        max_bytes = min(max_bytes, max(largest // analyser.settings.ngrams**2, smallest // 2))
        maker = _ShardMaker(
            writer,
            base.version + 1,
            roles,
            analyser,
            keeps_text,
            max_bytes,
            shard_size or SHARD_ROWS,
        )
        task_bytes = _TASK_BYTES_PER_TEXT_BYTE * max_bytes * analyser.settings.ngrams**2
        made = map_items(
            maker.make_shards,
            list(enumerate(reading.group_pieces(pieces, max_bytes))),
            resources.reserving(0, task_bytes, "Counting terms"),
            "Counting terms",
        )
        new = [entry for entries in made for entry in entries]
        shards, changes = reconcile(base.shards, new, unread, writer, resources)
        manifest = replace(
            base,
            analyser=analyser.settings,
            roles=_remembered(read.roles, base.roles, roles),
            keep_text=base.keep_text if keep_text is None else keep_text,
            sources=writer.write_table("sources", sources.table(read, roles)),
            shards=shards,
        )
        if shards != base.shards:
            manifest = _with_terms(manifest, writer, resources)
            draft = Store(root, manifest)
            spaces = {name: place_documents(draft, name, writer) for name in manifest.spaces}
            manifest = replace(manifest, spaces=spaces)
        return Ingested(writing.commit(manifest, "ingest"), changes, len(unread.unchanged))


def _choose_roles(
    samples: Sequence[tuple[Piece, pa.Table]], asked: ColumnRoles, earlier: ColumnRoles
) -> ColumnRoles:
    tables = [(piece.name, table) for piece, table in samples if piece.source is not None]
    if not tables:
        return earlier
    roles = choose_roles(tables, asked, earlier)
    chosen = [
        f"{role} from {name!r}" for role, name in msgspec.structs.asdict(roles).items() if name
    ]
    log.info("Taking %s%s", ", ".join(chosen), "" if roles.id else "; ids are made from the text")
    return roles


def _remembered(asked: ColumnRoles, earlier: ColumnRoles, chosen: ColumnRoles) -> ColumnRoles:
    """A file that lacks a column does not make the store forget it."""
    choices = zip(*map(msgspec.structs.astuple, (asked, earlier, chosen)), strict=True)
    return ColumnRoles(*(old if new is None and old else now for new, old, now in choices))


def _choose_analyser(
    samples: Sequence[tuple[Piece, pa.Table]],
    roles: ColumnRoles,
    stored: AnalyserEntry | None,
    options: TextOptions,
) -> Analyser:
    if roles.tokens and (options.function or (stored and stored.kind != "tokens")):
        raise InputError("This corpus has an analyser for text. Leave out --tokens.")
    if stored:
        return Analyser(stored, options.function)
    n_documents, n_characters = _LANGUAGE_SAMPLE
    texts = []
    for piece, table in samples:
        documents = reading.as_documents(piece, table, roles, 0)
        spread = documents.take(list(range(0, len(documents), len(documents) // n_documents + 1)))
        texts.append(pc.utf8_slice_codeunits(contiguous(spread["text"]), 0, n_characters))
    return options.choose(None if roles.tokens else pa.concat_arrays(texts))


def _with_phrases(analyser: Analyser, pieces: Sequence[Piece], roles: ColumnRoles) -> Analyser:
    """Learn them from pieces all over the input."""
    step = math.ceil(sum(piece.size + 1 for piece in pieces) / _PHRASE_SAMPLE_BYTES)
    sample = reading.read_shards(pieces[::step], roles, _PHRASE_SAMPLE_BYTES, sys.maxsize)
    analyser = analyser.with_phrases_of(analyser.column_of(next(sample)))
    log.info("Joining %s phrases", f"{len(analyser.settings.phrases or ()):,}")
    return analyser


def _with_terms(manifest: Manifest, writer: Writer, resources: Resources) -> Manifest:
    shards = Store(writer.root, manifest).shards()
    near = writer.root / writer.folder
    by_shard, parts = term_statistics(shards, partial(_write_terms, writer), near, resources)
    sums = dict(zip(ShardTotals._fields, map(sum, zip(*by_shard, strict=True)), strict=True))
    totals = Totals(**sums, terms=sum(n_terms for _, n_terms in parts))
    if not totals.terms:
        raise InputError(
            f"None of the {totals.documents:,} documents holds a term. Check that --text names "
            "the right column, or keep stop words with --language none."
        )
    return replace(manifest, totals=totals, terms=[stored for stored, _ in parts])


def _write_terms(writer: Writer, part: int, terms: pa.Table) -> tuple[Stored, int]:
    return writer.write_table(f"terms/{part}", terms), len(terms)
