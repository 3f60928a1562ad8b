"""How good rankings are, by judgements of relevance. The measures are trec_eval's."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from semspace.storage.errors import InputError, listing

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

DEPTH = 1000

Judgements = Mapping[str, Mapping[str, float]]
"""Query → document → grade. A grade of 1 or more is relevant."""

_CUT = 10
_RECALLS = np.arange(1, 10) / 10  # Hofmann's nine


def judged_queries(
    judgements: Judgements, queries: Mapping[str, object], ids: set[str]
) -> list[str]:
    """The queries that can be scored. `ids` are the judged documents that the store has."""
    if unknown := sorted({id_ for graded in judgements.values() for id_ in graded} - ids):
        log.warning(
            "%d judged documents are not in the store, and count as missed: %s",
            len(unknown),
            listing(unknown, 5),
        )
    if unasked := sorted(judgements.keys() - queries.keys()):
        log.warning(
            "%d judged queries have no text, and are left out: %s",
            len(unasked),
            listing(unasked, 5),
        )
    scored = [name for name in queries if any(g >= 1 for g in judgements.get(name, {}).values())]
    if not (scored and ids):
        raise InputError(
            "No judgement names both a known query and a known document. Check the ids."
        )
    if len(scored) < len(queries):
        log.info(
            "%d of %d queries have a relevant document, and are scored", len(scored), len(queries)
        )
    return scored


def measure(run: "pd.DataFrame", judgements: Judgements, queries: list[str]) -> dict[str, float]:
    """Means over the queries. One without hits scores 0."""
    hits = defaultdict(list)
    for query, score, id_ in zip(*(run[c].tolist() for c in ("query", "score", "id")), strict=True):
        hits[query].append((score, id_))
    # This is trec_eval's order of ties.
    rankings = {q: [id_ for _, id_ in sorted(hits[q], reverse=True)] for q in queries}
    figures = np.mean([_of_query(rankings[q], judgements[q]) for q in queries], axis=0)
    return dict(zip(("map", "ndcg_10", "p_10", "interpolated"), figures.tolist(), strict=True))


def _of_query(ranking: list[str], graded: Mapping[str, float]) -> list[float]:
    gains = np.array([max(graded.get(id_, 0), 0) for id_ in ranking], float)
    ideal = -np.sort([-grade for grade in graded.values() if grade > 0])
    n_relevant, ranks = np.count_nonzero(ideal >= 1), 1 + np.flatnonzero(gains >= 1)
    precisions = np.arange(1, len(ranks) + 1) / ranks
    best_from = np.append(np.maximum.accumulate(precisions[::-1])[::-1], 0)
    needed = np.maximum((_RECALLS * n_relevant + 0.9).astype(int), 1)  # as trec_eval rounds
    found, best = (g[:_CUT] @ (1 / np.log2(np.arange(len(g[:_CUT])) + 2)) for g in (gains, ideal))
    return [
        precisions.sum() / n_relevant,
        found / best,
        np.count_nonzero(ranks <= _CUT) / _CUT,
        best_from[np.minimum(needed - 1, len(ranks))].mean(),
    ]
