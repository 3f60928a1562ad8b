"""Ingest: read the inputs, count their terms, and commit the shards as the store's next version."""

import logging
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from semspace.pipeline.execution.resources import current
from semspace.pipeline.ingest.reconciling import REPEATED_IDS, Changes, Matching, reconcile
from semspace.pipeline.ingest.sharding import SHARD_ROWS, ShardMaker, shard_bytes
from semspace.pipeline.matrices.statistics import with_terms
from semspace.pipeline.spaces.placing import with_documents_placed
from semspace.pipeline.text.analyser import Analyser
from semspace.pipeline.text.options import TextOptions
from semspace.storage.errors import InputError, check_choice, check_count
from semspace.storage.folders import Folder
from semspace.storage.inputs import frames, planning, reading
from semspace.storage.inputs.columns import COUNTS
from semspace.storage.inputs.files import distinct_files, find_files
from semspace.storage.inputs.locations import InputFile
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.inputs.pieces import Batch, Piece
from semspace.storage.inputs.roles import text_names
from semspace.storage.inputs.sources import Sources, Unread
from semspace.storage.manifest import AnalyserEntry, ColumnRoles, Manifest
from semspace.storage.store import Store
from semspace.storage.tables import concat, contiguous
from semspace.storage.transaction import Transaction, transaction

log = logging.getLogger(__name__)

_PHRASE_SAMPLE_BYTES = 30 << 20
_LANGUAGE_SAMPLE = (100, 2000)  # documents from each sampled batch, and characters from each


@dataclass(frozen=True)
class IngestOptions:
    keep_text: bool | None = None
    shard_size: int | None = None
    skip_bad: bool = False
    repeated_ids: str = "error"
    prune: bool = False

    def __post_init__(self) -> None:
        check_choice("repeated_ids", self.repeated_ids, REPEATED_IDS)
        if self.shard_size is not None:
            check_count("shard_size", self.shard_size)


class Ingested(NamedTuple):
    store: Store
    changes: Changes
    skipped_files: int


class _Work(NamedTuple):
    """What an ingest has to do to one version of a store."""

    sources: Sources
    files: list[InputFile]
    unread: Unread
    prunes: bool
    repeated_ids: str


class Ingestion:
    """Finds the inputs at once, and reads them when it is run."""

    def __init__(
        self, root: Folder, inputs: Any, read: ReadOptions, text: TextOptions, how: IngestOptions
    ) -> None:
        self._root, self._read, self._text, self._how = root, read, text, how
        paths, self._in_memory = frames.as_paths(inputs)
        self._found = None if paths is None else find_files(paths, read)

    def has_work(self) -> bool:
        """Whether a run would read anything. It writes nothing."""
        return self._found is None or bool(self._work(Store.latest(self._root)).files)

    def sample(self, n_bytes: int) -> tuple[pa.Table, int]:
        """Documents from all over what a run would read, and the bytes of text that it has."""
        base = Store.latest(self._root)
        pieces = reading.repeatable(self._pieces(self._work(base)))
        if not (samples := reading.sample_batches(pieces, reading.ignore)):
            return pa.table({"id": [], "text": []}), 0
        roles = reading.roles_for(samples, self._read.roles, base.manifest.roles)
        return _spread_sample(pieces, roles, n_bytes)

    def run(self) -> Ingested:
        with transaction(self._root) as writing:
            base = writing.base.manifest
            if base.version:
                self._text.check_against(base.analyser)
            work = self._work(writing.base)
            if work.prunes:
                self._check_for_pruning()
            pieces = self._pieces(work)
            if samples := reading.sample_batches(pieces, reading.ignore):
                return self._ingest(writing, work, pieces, samples)
            self._explain_no_documents(pieces)
            if not base.shards or (self._how.prune and (pieces or self._found is None)):
                raise InputError(reading.NO_DOCUMENTS)
            return Ingested(writing.base, Changes(), len(work.unread.unchanged))

    def _work(self, base: Store) -> _Work:
        sources, how = Sources(base), self._how
        files, unread = sources.register(
            distinct_files(self._found or []), (self._read, how.keep_text)
        )
        may_have_stale = unread.absent or sources.has_lost_rows or not base.manifest.mirrors_inputs
        if not (how.prune and base.manifest.version and (may_have_stale or self._found is None)):
            return _Work(sources, files, unread, False, how.repeated_ids)
        # Only reading all files shows what is in none. A later one has updated an earlier one.
        repeated = "last" if unread.unchanged and how.repeated_ids == "error" else how.repeated_ids
        return _Work(sources, sources.only_registered(), Unread([], []), True, repeated)

    def _pieces(self, work: _Work) -> list[Piece]:
        if self._found is None:
            return frames.plan(self._in_memory, self._read)
        return planning.plan(work.files, self._read)

    def _check_for_pruning(self) -> None:
        """An export that has failed must not empty the store."""
        for files in self._found or ():
            pieces = planning.plan(files, self._read)
            if not any(next(reading.Listener(reading.ignore).batches(p), None) for p in pieces):
                raise InputError(
                    f"{files[0].name} holds no documents, so nothing was pruned. Check the export, "
                    "or leave it out."
                )

    def _explain_no_documents(self, pieces: Sequence[Piece]) -> None:
        """If every record is bad, the first is the message."""
        listener = reading.Listener()
        for piece in pieces:
            next(listener.batches(piece), None)
        reading.log_notes([note for note in listener.notes if note.is_warning])

    def _ingest(
        self, writing: Transaction, work: _Work, pieces: list[Piece], samples: list[Batch]
    ) -> Ingested:
        base, writer, how, resources = writing.base.manifest, writing.writer, self._how, current()
        roles = _choose_roles(samples, self._read.roles, base.roles)
        analyser = _choose_analyser(
            samples, roles, base.analyser if base.version else None, self._text
        )
        samples.clear()
        if self._text.phrases and not base.version:
            analyser = _with_phrases(analyser, reading.repeatable(pieces), roles)
        is_fleeting = self._found is None or any(f.path.startswith("http") for f in work.files)
        keeps_text = (base.keep_text or is_fleeting) if how.keep_text is None else how.keep_text
        made = ShardMaker(
            writer,
            base.version + 1,
            roles,
            analyser,
            keeps_text and not analyser.settings.is_bag,
            how.skip_bad,
            shard_bytes(sum(piece.size for piece in pieces), analyser.settings.ngrams),
            how.shard_size or SHARD_ROWS,
        ).make_all(pieces, resources)
        reading.log_notes(made.notes)
        if not made.shards:
            raise InputError(
                f"All {made.n_rejected:,} records are bad. Leave out --skip-bad to see why."
            )
        matching = Matching(work.unread, work.repeated_ids, work.prunes)
        shards, changes, pruned = reconcile(base.shards, made.shards, matching, writer, resources)
        only_adds = base.mirrors_inputs and not work.sources.has_lost_rows
        manifest = replace(
            base,
            analyser=analyser.settings,
            roles=_remembered(self._read.roles, base.roles, roles),
            keep_text=base.keep_text if how.keep_text is None else how.keep_text,
            sources=writer.write_table("sources", work.sources.table(self._read, roles)),
            shards=shards,
            rejects=made.rejects,
            pruned=[*base.pruned, *pruned],
            mirrors_inputs=self._found is not None
            and (only_adds or work.prunes or not base.version),
        )
        if shards != base.shards:
            manifest = with_terms(manifest, base, writer, resources)
            _check_terms(manifest)
            manifest = with_documents_placed(Store(self._root, manifest), writer)
        changes = changes._replace(rejected=made.n_rejected)
        return Ingested(writing.commit(manifest, "ingest"), changes, len(work.unread.unchanged))


def _choose_roles(
    samples: Sequence[Batch], asked: ColumnRoles, earlier: ColumnRoles
) -> ColumnRoles:
    roles = reading.roles_for(samples, asked, earlier)
    if not all(batch.is_documents for batch in samples):
        names = {"text": " and ".join(map(repr, text_names(roles)))}
        names |= {r: repr(n) for r in ("id", "labels", "tokens") if (n := getattr(roles, r))}
        if roles.labels and roles.label_separators != "none":
            names["labels"] += f" (text is split at any of {roles.label_separators!r})"
        chosen = ", ".join(f"{role} from {name}" for role, name in names.items() if name)
        log.info("Taking %s%s", chosen, "" if roles.id else "; ids are made from the text")
    return roles


def _remembered(asked: ColumnRoles, earlier: ColumnRoles, chosen: ColumnRoles) -> ColumnRoles:
    """A file that lacks a column does not make the store forget it."""
    choices = zip(*map(msgspec.structs.astuple, (asked, earlier, chosen)), strict=True)
    return ColumnRoles(*(old if new is None and old else now for new, old, now in choices))


def _choose_analyser(
    samples: Sequence[Batch], roles: ColumnRoles, stored: AnalyserEntry | None, options: TextOptions
) -> Analyser:
    is_bag = any(COUNTS in batch.table.column_names for batch in samples)
    if roles.tokens and (options.function or (stored and stored.kind != "tokens")):
        raise InputError("This corpus has an analyser for text. Leave out --tokens.")
    if stored:
        return Analyser(stored, options.function)
    if is_bag:
        return options.for_matrices()
    n_documents, n_characters = _LANGUAGE_SAMPLE
    texts = []
    for batch in samples:
        rows = range(0, len(batch.table), len(batch.table) // n_documents + 1)
        spread = Batch(
            batch.table.take(list(rows)),
            batch.name,
            lambda: range(n_documents),
            batch.unit,
            batch.is_documents,
        )
        documents = reading.Listener(reading.ignore).documents(spread, roles, 0)
        texts.append(pc.utf8_slice_codeunits(contiguous(documents["text"]), 0, n_characters))
    return options.choose(None if roles.tokens else pa.concat_arrays(texts))


def _with_phrases(analyser: Analyser, pieces: Sequence[Piece], roles: ColumnRoles) -> Analyser:
    sample, _ = _spread_sample(pieces, roles, _PHRASE_SAMPLE_BYTES)
    analyser = analyser.with_phrases_of(analyser.column_of(sample))
    log.info("Joining %s phrases", f"{len(analyser.settings.phrases or ()):,}")
    return analyser


def _spread_sample(
    pieces: Sequence[Piece], roles: ColumnRoles, n_bytes: int
) -> tuple[pa.Table, int]:
    """Documents from pieces all over the input, and an estimate of all its bytes of text."""
    total = sum(piece.size + 1 for piece in pieces)
    tables, n_sampled, share = [], 0, 0.0
    for piece in pieces[:: math.ceil(total / n_bytes)]:
        listener = reading.Listener(reading.ignore)
        parts = reading.read_shards([piece], roles, n_bytes, sys.maxsize, listener)
        if (table := next(parts, None)) is not None:
            tables.append(table)
            n_sampled += table["text"].nbytes
            is_whole = next(parts, None) is None
            share += (piece.size + 1 if is_whole else min(table.nbytes, piece.size)) / total
        if n_sampled >= n_bytes:
            break
    if not tables:
        raise InputError(reading.NO_DOCUMENTS)
    return concat(tables).combine_chunks(), int(n_sampled / share)


def _check_terms(manifest: Manifest) -> None:
    if not manifest.totals.terms:
        raise InputError(
            f"None of the {manifest.totals.documents:,} documents holds a term. Check that --text "
            "names the right column, or keep stop words with --language none."
        )
