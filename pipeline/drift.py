"""Drift: how much worse a space suits the documents since its fit than it would suit fresh ones."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.resources import current
from semspace.pipeline.matrix import LOADING_BYTES_PER_NNZ, add_arrays
from semspace.pipeline.statistics import term_statistics
from semspace.pipeline.vocabulary import MatrixOptions, Vocabulary
from semspace.pipeline.weighting import scheme
from semspace.storage.errors import NotFoundError
from semspace.storage.manifest import SpaceEntry, Stored
from semspace.storage.objects import Reader
from semspace.storage.rows import Array, Rows
from semspace.storage.shards import Shard
from semspace.storage.store import Store
from semspace.storage.tables import contiguous

if TYPE_CHECKING:
    from semspace.pipeline.base_space import BaseSpace
    from semspace.pipeline.corpus_matrix import CorpusMatrix

DRIFT_THRESHOLD = 0.02
"""A space whose `drift` is above this is worth a refit."""

_STATISTICS = ["df", "count", "log_sum", "max_count"]


class Loss(NamedTuple):
    """How badly a space fits some documents: a share from 0 to 1, or a perplexity."""

    sums: Callable[[Shard, Rows], Array]  # of a shard's weighted rows: their weight, and their loss
    is_perplexity: bool = False
    noise: float = 0.0  # the share by which the baseline may be too good by chance

    def of(self, weight: float, total: float) -> float | None:
        if not weight:
            return None
        return math.exp(total / weight) if self.is_perplexity else total / weight

    def retained(self, loss: float | None, baseline: float | None) -> float:
        if loss is None or baseline is None:
            return 1.0
        retained = baseline / loss if self.is_perplexity else _retained(loss, baseline)
        return min(retained * (1 + self.noise), 1)


def shards_since(entry: SpaceEntry, shards: Sequence[Shard]) -> list[Shard]:
    """Those that came after a space's fit."""
    return [shard for shard in shards if shard.entry.version > entry.fitted_version]


def unknown_share(store: Store, name: str, shards: Sequence[Shard]) -> float:
    """The share of these shards' tokens that a space does not know."""
    from semspace.pipeline.kinds import open_space

    _, tokens, unknown, _, _ = _measure(open_space(store, name), shards, None)
    return unknown / (tokens or 1)


def drift_of(space: "BaseSpace", store: Store) -> dict[str, Any]:
    """Reads only the shards that came after the fit. docs/updates.md explains each figure."""
    lineage, version = space.entry.lineage, space.entry.fitted_version
    n_documents, where = store.manifest.totals.documents, space.entry.matrix["where"]
    later = shards_since(space.entry, store.shards(where))
    n_new = sum(shard.entry.n_live for shard in later)
    n_old = n_documents - n_new
    n_then = lineage.get("documents") or _documents_at(store, version) or n_old

    loss = space.loss() if later else None
    n_measured, tokens, unknown, *loss_sums = _measure(space, later, loss)
    unknown /= tokens or 1
    lost = loss.of(*loss_sums) if loss else None
    retained = _retained(unknown, lineage.get("unknown_baseline") or 0.0)
    retained *= loss.retained(lost, lineage.get("loss_baseline")) if loss else 1
    n_learnt = lineage.get("learnt_from", n_then) * n_old / (n_then or 1)
    new_share = n_measured / ((n_learnt + n_measured) or 1)
    return {
        "space": space.name,
        "kind": space.kind,
        "fitted_version": version,
        "documents": n_documents,
        "new_documents": n_new,
        "gone_documents": n_then - n_old,
        "new_share": new_share,
        "unknown_share": unknown,
        "unknown_baseline": lineage.get("unknown_baseline"),
        "loss_measure": space.loss_name,
        "loss": lost,
        "loss_baseline": lineage.get("loss_baseline"),
        "drift": new_share * (1 - retained),
    }


def baselines(space: "BaseSpace", matrix: "CorpusMatrix", options: MatrixOptions) -> dict[str, Any]:
    """What fresh documents would get, if they were like those that the space was just fitted on."""
    unknown: float | None
    unknown, scales = 0.0, np.ones(matrix.n_columns)
    if space.entry.base:
        unknown = space.entry.base.lineage.get("unknown_baseline")
    elif not space.knows_every_term:
        unknown, scales = _when_left_out(matrix, options)
    return {"unknown_baseline": unknown, "loss_baseline": space.expected_loss(matrix, scales)}


def _retained(share: float, baseline: float) -> float:
    """How much is left of the part that went right at the baseline."""
    return (1 - share) / (1 - baseline) if share > baseline and baseline < 1 else 1.0


def _documents_at(store: Store, version: int) -> int | None:
    try:
        return Store.open(store.root, version).manifest.totals.documents
    except NotFoundError:
        return None


def _measure(space: "BaseSpace", shards: Sequence[Shard], loss: Loss | None) -> list[float]:
    """The documents, their tokens, the unknown ones, and the two sums of the loss."""
    if not shards:
        return [0.0] * 5
    n_axes = space.entry.n_axes if loss else 0
    task_bytes = max(
        2 * LOADING_BYTES_PER_NNZ * s.entry.nnz + 16 * n_axes * s.entry.n_rows for s in shards
    )
    vocabulary = None if space.knows_every_term else space.vocabulary
    model_bytes = 4 * n_axes * space.entry.facts["n_features_in"]
    resources = current().reserving(model_bytes, task_bytes, "Measuring drift")
    task = partial(_measure_shard, vocabulary, loss)
    sums: list[float] = graphs.map_reduce(task, shards, add_arrays, resources).tolist()
    return sums


def _measure_shard(vocabulary: Vocabulary | None, loss: Loss | None, shard: Shard) -> Array:
    counts = shard.counts()
    sums = np.array([counts.n_rows, counts.data.sum(dtype=float), 0, 0, 0])
    if vocabulary and counts.n_rows:
        columns = vocabulary.columns_of(shard.terms())
        sums[2] = counts.data[(columns < 0)[counts.indices]].sum(dtype=float)
        if loss:
            sums[3:] = loss.sums(shard, vocabulary.weigh(counts, columns))
    return sums


def _when_left_out(matrix: "CorpusMatrix", options: MatrixOptions) -> tuple[float, Array]:
    """The share of tokens whose terms would not have been chosen without their own document.

    This is Good and Turing's estimate, by documents. Also gives the factor on each term's weight.
    """
    terms, n_tokens = _statistics(matrix, options)
    df, count, log_sum = (terms[name].to_numpy() for name in ("df", "count", "log_sum"))
    n_documents, kept = matrix.shape[0], 1 - 1 / df
    chances = (df - 1 >= max(options.df_range(n_documents)[0], 1)).astype(float)
    if matrix.n_columns == options.max_terms:  # a tie with the last term goes either way
        chances *= np.clip(count * kept - count.min() + 0.5, 0, 1)
    kept[df == 1] = 1
    without = {"df": df * kept, "count": count * kept, "log_sum": log_sum * kept}
    weigh = scheme(options.weighting).of_term
    own = weigh(terms, n_documents)
    fresh = weigh(pa.table(without | {"max_count": terms["max_count"]}), max(n_documents - 1, 1))
    scales = np.sqrt(chances) * fresh / np.where(own, own, np.inf)
    return float(1 - count @ chances / n_tokens), scales


def _statistics(matrix: "CorpusMatrix", options: MatrixOptions) -> tuple[pa.Table, int]:
    """Of each column in the documents of the fit, and the tokens of all their terms."""
    store, resources = matrix.store, matrix.resources
    if options.where:
        chosen = partial(_chosen, matrix.vocabulary)
        _, parts = term_statistics(store.shards(options.where), chosen, store.root, resources)
    else:
        read = partial(_chosen_of_stored, matrix.vocabulary, store.reader)
        parts = graphs.map_items(read, store.manifest.terms, resources)
    tables, n_tokens = zip(*parts, strict=True)
    return pa.concat_tables(tables).sort_by("column"), sum(n_tokens)


def _chosen_of_stored(vocabulary: Vocabulary, reader: Reader, part: Stored) -> tuple[pa.Table, int]:
    return _chosen(vocabulary, 0, reader.table(part, ["term", *_STATISTICS]))


def _chosen(vocabulary: Vocabulary, _: int, terms: pa.Table) -> tuple[pa.Table, int]:
    columns = vocabulary.columns_of(contiguous(terms["term"]))
    chosen = terms.select(_STATISTICS).append_column("column", [columns]).filter(columns >= 0)
    return chosen, int(terms["count"].to_numpy().sum())
