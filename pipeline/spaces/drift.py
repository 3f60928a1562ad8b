"""Drift: how much worse a space suits the documents since its fit than it would suit fresh ones."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.resources import Resources, current
from semspace.pipeline.matrices.matrix import LOADING_BYTES_PER_NNZ, add_arrays
from semspace.pipeline.matrices.statistics import term_statistics
from semspace.pipeline.matrices.vocabulary import MatrixOptions, Vocabulary
from semspace.pipeline.matrices.weighting import scheme
from semspace.pipeline.spaces.geometry import Geometry
from semspace.pipeline.spaces.succession import Loss, Succession, shards_since
from semspace.storage.errors import NotFoundError
from semspace.storage.manifest import Stored
from semspace.storage.objects import Reader
from semspace.storage.rows import Array
from semspace.storage.shards import Shard
from semspace.storage.store import Store
from semspace.storage.tables import contiguous

if TYPE_CHECKING:
    from semspace.pipeline.matrices.corpus_matrix import CorpusMatrix

DRIFT_THRESHOLD = 0.02
"""A space whose `drift` is above this is worth a refit."""

_STATISTICS = ["df", "count", "log_sum", "max_count"]


def unknown_shares(geometries: Sequence[Geometry], shards: Sequence[Shard]) -> Array:
    """The share of these shards' tokens that each space does not know."""
    task = partial(_count_unknown, [geometry.vocabulary for geometry in geometries])
    resources = _reserving(shards, 0, 0)
    n_tokens, *unknown = graphs.map_reduce(task, shards, add_arrays, resources)
    shares: Array = np.divide(unknown, n_tokens or 1)
    return shares


def drift_of(fit: Succession[Any]) -> dict[str, Any]:
    """Reads only the shards that came after the fit. docs/updates.md explains each figure."""
    geometry, entry, store = fit.geometry, fit.entry, fit.geometry.store
    lineage, version = entry.lineage, entry.fitted_version
    n_documents, where = store.manifest.totals.documents, entry.matrix["where"]
    later = shards_since(entry, store.shards(where))
    n_new = sum(shard.entry.n_live for shard in later)
    n_old = n_documents - n_new
    n_then = lineage.get("documents") or _documents_at(store, version) or n_old

    loss = fit.loss() if later else None
    n_measured, tokens, unknown, *loss_sums = _measure(geometry, later, loss)
    unknown /= tokens or 1
    lost = loss.of(*loss_sums) if loss else None
    retained = _retained(unknown, lineage.get("unknown_baseline") or 0.0)
    if loss and lost is not None and (baseline := lineage.get("loss_baseline")) is not None:
        of_loss = baseline / lost if loss.is_perplexity else _retained(lost, baseline)
        retained *= min(of_loss * (1 + loss.noise), 1)
    n_learnt = lineage.get("learnt_from", n_then) * n_old / (n_then or 1)
    new_share = n_measured / ((n_learnt + n_measured) or 1)
    return {
        "space": geometry.name,
        "kind": entry.kind,
        "fitted_version": version,
        "documents": n_documents,
        "new_documents": n_new,
        "gone_documents": n_then - n_old,
        "new_share": new_share,
        "unknown_share": unknown,
        "unknown_baseline": lineage.get("unknown_baseline"),
        "loss_measure": fit.loss_name,
        "loss": lost,
        "loss_baseline": lineage.get("loss_baseline"),
        "drift": new_share * (1 - retained),
    }


def baselines(
    fit: Succession[Any], matrix: "CorpusMatrix", options: MatrixOptions
) -> dict[str, Any]:
    """What fresh documents would get, if they were like those that the space was just fitted on."""
    unknown: float | None
    unknown, scales = 0.0, np.ones(matrix.n_columns)
    if fit.entry.base:
        unknown = fit.entry.base.lineage.get("unknown_baseline")
    elif not fit.geometry.knows_every_term:
        unknown, scales = _when_left_out(matrix, options)
    return {"unknown_baseline": unknown, "loss_baseline": fit.expected_loss(matrix, scales)}


def _retained(share: float, baseline: float) -> float:
    """How much is left of the part that went right at the baseline."""
    return (1 - share) / (1 - baseline) if share > baseline and baseline < 1 else 1.0


def _documents_at(store: Store, version: int) -> int | None:
    try:
        return Store.open(store.root, version).manifest.totals.documents
    except NotFoundError:
        return None


def _measure(geometry: Geometry, shards: Sequence[Shard], loss: Loss | None) -> list[float]:
    """The documents, their tokens, the unknown ones, and the two sums of the loss."""
    if not shards:
        return [0.0] * 5
    entry = geometry.entry
    resources = _reserving(shards, entry.n_axes if loss else 0, entry.facts["n_features_in"])
    task = partial(_measure_shard, None if geometry.knows_every_term else geometry.vocabulary, loss)
    sums: list[float] = graphs.map_reduce(task, shards, add_arrays, resources).tolist()
    return sums


def _reserving(shards: Sequence[Shard], n_axes: int, n_terms: int) -> Resources:
    sizes = (
        2 * LOADING_BYTES_PER_NNZ * shard.entry.nnz + 16 * n_axes * shard.entry.n_rows
        for shard in shards
    )
    return current().reserving(4 * n_axes * n_terms, max(sizes), "Measuring drift")


def _count_unknown(vocabularies: list[Vocabulary], shard: Shard) -> Array:
    """All tokens, and then those that each vocabulary lacks."""
    counts, terms = shard.counts(), shard.terms()
    totals = np.bincount(counts.indices, counts.data, len(terms))
    unknown = (totals[vocabulary.columns_of(terms) < 0].sum() for vocabulary in vocabularies)
    return np.array([totals.sum(), *unknown])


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
