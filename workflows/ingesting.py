"""The Python API for getting documents into a store."""

import inspect
import logging
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from semspace.pipeline.ingest.ingestion import Ingested, Ingestion, IngestOptions
from semspace.pipeline.spaces.drift import unknown_shares
from semspace.pipeline.spaces.kinds import open_space
from semspace.pipeline.text.analyser import AnalyserFunction
from semspace.pipeline.text.options import TextOptions
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.store import PathLike, Store, store_root
from semspace.workflows.corpus import Corpus
from semspace.workflows.terminal import working

if TYPE_CHECKING:
    from semspace.storage.inputs.streaming import Inputs

log = logging.getLogger(__name__)


def ingest(
    store: PathLike,
    inputs: "Inputs",
    *,
    text: str | Sequence[str] | None = None,
    id: str | bool | None = None,
    labels: str | None = None,
    tokens: str | None = None,
    label_separators: str | None = None,
    labels_from_folders: bool | None = None,
    strip_html: bool | None = None,
    language: str = "auto",
    stem: bool | None = None,
    ngrams: int | None = None,
    phrases: bool | None = None,
    split: str | int | None = None,
    analyser: AnalyserFunction | None = None,
    format: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    terms: PathLike | Sequence[str] | None = None,
    transposed: bool | None = None,
    zero_based: bool | None = None,
    keep_text: bool | None = None,
    skip_bad: bool = False,
    repeated_ids: str = "error",
    prune: bool = False,
    shard_size: int | None = None,
) -> Corpus:
    """Count the terms of files, URLs, tables or texts into a new or existing store.

    `text`, `id`, `labels` and `tokens` name columns; `id=False` has ids made from the text.
    `language` picks the stop list and stemmer: "auto", "none", or a name or code.
    `phrases` joins frequent pairs of words. `split` is "paragraph", "line" or a number of words.
    `analyser` is your own function from a text to its terms. `terms` are those of a ready matrix.
    `skip_bad` sets bad records aside. `prune` removes the documents that the inputs lack.
    `shard_size` is the most documents in a shard. docs/inputs.md has the details.
    """
    options = dict(locals())
    started = time.perf_counter()
    with working():
        ingested = ingestion(**options).run()
        log_result(ingested, time.perf_counter() - started)
    return Corpus(ingested.store, analyser)


def ingestion(store: PathLike, inputs: "Inputs", **options: Any) -> Ingestion:
    """An ingest that has not run yet. It takes the options of `ingest`."""
    bound = inspect.signature(ingest).bind(store, inputs, **options)
    bound.apply_defaults()
    rest = bound.kwargs
    analysis = TextOptions(
        str(rest.pop("language")).lower(),
        *(rest.pop(name) for name in ("stem", "ngrams", "analyser", "phrases", "split")),
    )
    how = IngestOptions(**{name: rest.pop(name) for name in IngestOptions.__dataclass_fields__})
    return Ingestion(store_root(store), inputs, ReadOptions.of(**rest), analysis, how)


def log_result(ingested: Ingested, seconds: float) -> None:
    (store, changes, n_skipped), totals = ingested, ingested.store.manifest.totals
    log.info(
        f"Ingested in {seconds:.1f} s: {changes.added:,} documents added, "
        f"{changes.updated:,} updated, {changes.unchanged:,} unchanged"
        + f", {changes.pruned:,} pruned" * bool(changes.pruned)
        + f"; rows left out for a repeated id: {changes.repeated:,}" * bool(changes.repeated)
        + f"; unchanged files skipped: {n_skipped:,}" * bool(n_skipped)
        + f". The store has {totals.documents:,} documents ({totals.empty_documents:,} without "
        f"terms), {totals.tokens:,} tokens and {totals.terms:,} terms."
    )
    if changes.added or changes.updated:
        _log_unknown_words(store)
    if changes.rejected:
        first, *others = (stored.path for stored in store.manifest.rejects)
        where = first.rpartition("/")[0] if others else first
        log.warning(
            "Bad records skipped: %s. See %s/%s", f"{changes.rejected:,}", store.root, where
        )


def _log_unknown_words(store: Store) -> None:
    new = [shard for shard in store.shards() if shard.entry.version == store.manifest.version]
    names = [name for name, entry in store.manifest.spaces.items() if entry.n_axes]
    if names and new:
        shares = unknown_shares([open_space(store, name).geometry for name in names], new)
        listed = (f"{share:.1%} to {name!r}" for name, share in zip(names, shares, strict=True))
        log.info("Placed them. Of their words, unknown are %s.", ", ".join(listed))
