"""The Python API for opening a store, and for looking after its versions."""

import logging
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from semspace.pipeline.execution.resources import format_size
from semspace.pipeline.text.analyser import AnalyserFunction
from semspace.pipeline.text.options import TextOptions
from semspace.storage import history
from semspace.storage.errors import store_failures
from semspace.storage.store import PathLike, Store, store_root
from semspace.storage.tables import to_frame
from semspace.workflows.corpus import Corpus
from semspace.workflows.terminal import working

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


def open(
    store: PathLike, *, version: int | None = None, analyser: AnalyserFunction | None = None
) -> Corpus:
    """Open a store, by default at its latest version.

    Pass `analyser` again if it was made with your own.
    """
    opened = Store.open(store, version)
    TextOptions(function=analyser).check_against(opened.manifest.analyser)
    return Corpus(opened, analyser)


def versions(store: PathLike) -> "pd.DataFrame":
    """Those that are kept, oldest first: version, created, note, documents, terms and spaces."""
    root = Store.open(store).root
    with store_failures(root, "read"):
        rows = [
            {"version": m.version, "created": m.created, "note": m.note}
            | {"documents": m.totals.documents, "terms": m.totals.terms, "spaces": list(m.spaces)}
            for m in history.manifests(root)
        ]
    return to_frame(pa.Table.from_pylist(rows))


def rollback(store: PathLike, version: int, *, analyser: AnalyserFunction | None = None) -> Corpus:
    """Commit an earlier version again, as the latest."""
    with working(), store_failures(root := store_root(store), "write to"):
        restored = history.roll_back(root, version)
        log.info("Version %d is now the same as version %d", restored.manifest.version, version)
    return Corpus(restored, analyser)


def gc(
    store: PathLike, *, keep_days: float = 7, keep: int = 1, forget_pruned: bool = False
) -> dict[str, Any]:
    """Compact the store, and delete the versions that were replaced over `keep_days` ago.

    The latest `keep` versions stay. `forget_pruned` deletes all that hold a pruned document.
    Returns kept_versions, removed_versions, freed_bytes and versions_with_pruned.
    """
    from semspace.pipeline.collection import collect

    with working():
        result = collect(store_root(store), keep_days, keep, forget_pruned)
        log.info(
            f"Freed {format_size(result.freed_bytes)}. Versions removed: "
            f"{len(result.removed_versions):,}; kept: {len(result.kept_versions):,}."
        )
        if result.versions_with_pruned:
            log.warning(
                "These versions still hold pruned documents: %s. "
                "`semspace gc --forget-pruned` removes those for good.",
                ", ".join(map(str, result.versions_with_pruned)),
            )
    return result._asdict()
