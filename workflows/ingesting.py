"""The Python API for getting documents into a store."""

import logging
import time
from typing import TYPE_CHECKING

from semspace.pipeline.text.analyser import AnalyserFunction
from semspace.pipeline.text.options import TextOptions
from semspace.storage.inputs.pieces import ReadOptions
from semspace.storage.manifest import ColumnRoles
from semspace.storage.store import PathLike, store_root
from semspace.workflows.corpus import Corpus
from semspace.workflows.terminal import working

if TYPE_CHECKING:
    from semspace.storage.inputs.streaming import Inputs

log = logging.getLogger(__name__)


def ingest(
    store: PathLike,
    inputs: "Inputs",
    *,
    text: str | None = None,
    id: str | bool | None = None,
    labels: str | None = None,
    tokens: str | None = None,
    language: str = "auto",
    stem: bool | None = None,
    ngrams: int | None = None,
    phrases: bool | None = None,
    split: str | int | None = None,
    analyser: AnalyserFunction | None = None,
    keep_text: bool | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    header: bool | None = None,
    shard_size: int | None = None,
) -> Corpus:
    """Count the terms of files, folders, patterns or a table into a new or existing store.

    `text`, `id`, `labels` and `tokens` name columns; `id=False` has ids made from the text.
    `language` picks the stop list and stemmer: "auto", "none", or a name or code.
    `phrases` joins frequent pairs of words. `split` is "paragraph", "line" or a number of words.
    `analyser` is your own function from a text to its terms.
    `shard_size` is the most documents in a shard. docs/inputs.md has the details.
    """
    from semspace.pipeline.ingest import ingest as ingest_into
    from semspace.storage.inputs.streaming import as_inputs

    started = time.perf_counter()
    read = ReadOptions(ColumnRoles(text, id, labels, tokens), encoding, delimiter, quote, header)
    analysis = TextOptions(str(language).lower(), stem, ngrams, analyser, phrases, split)
    with working():
        stored, changes, n_skipped = ingest_into(
            store_root(store), as_inputs(inputs), read, analysis, keep_text, shard_size
        )
        totals = stored.manifest.totals
        log.info(
            f"Ingested in {time.perf_counter() - started:.1f} s: "
            f"{changes.added:,} documents added, {changes.updated:,} updated, "
            f"{changes.unchanged:,} unchanged"
            + (f"; unchanged files skipped: {n_skipped:,}" if n_skipped else "")
            + f". The store has {totals.documents:,} documents ({totals.empty_documents:,} without "
            f"terms), {totals.tokens:,} tokens and {totals.terms:,} terms."
        )
    return Corpus(stored, analyser)
