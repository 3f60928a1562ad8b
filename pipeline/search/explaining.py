"""Splitting the scores of a query's hits among its terms."""

from typing import Any

import numpy as np

from semspace.pipeline.bm25.geometry import BM25Geometry
from semspace.pipeline.search.queries import Part, Terms
from semspace.pipeline.spaces.geometry import Geometry
from semspace.pipeline.spaces.latent import unit_rows
from semspace.pipeline.spaces.ranking import Cosines, Hits
from semspace.pipeline.text.analyser import Text
from semspace.storage.rows import Array

_LEAST_SHARE = 1e-6


def explanations(
    query: Text, terms: Terms, shown: list[str], parts: list[Part], hits: Hits
) -> list[list[dict[str, Any]]]:
    """For each hit, the parts of its score: space, term and contribution."""
    rows: list[list[dict[str, Any]]] = [[] for _ in hits.rows]
    for geometry, scorer, (weight,) in parts:
        names: list[str | None]
        if isinstance(geometry, BM25Geometry):
            alone = geometry.scorer([{term: terms[term]} for term in terms])
            names, shares = list(shown), geometry.documents.scores(alone, len(terms), hits)
        else:
            assert isinstance(scorer, Cosines)
            names, shares = _cosines_by_term(geometry, query, scorer.queries[0], hits)
            shares *= len(parts) == 1 or shares.sum(axis=0) > 0
        for place, hit in zip(*np.nonzero(np.abs(shares) > _LEAST_SHARE), strict=True):
            share = float(weight * shares[place, hit])
            rows[hit].append({"space": geometry.name, "term": names[place], "contribution": share})
    return [sorted(row, key=lambda part: -part["contribution"]) for row in rows]


def _cosines_by_term(
    geometry: Geometry, query: Text, point: Array, hits: Hits
) -> tuple[list[str | None], Array]:
    """Terms × hits. The last row, for None, is what documents have added to the query."""
    rows, documents = geometry.weigh([query])[0], geometry.documents.points(hits)
    singly = rows._replace(indptr=np.arange(len(rows.data) + 1, dtype=np.int32))
    alone, own = (geometry.comparing()(geometry.placing()(r)) for r in (singly, rows))
    shares, length = alone @ documents.T, np.linalg.norm(point) or 1
    whole, totals = (unit_rows(own) @ documents.T)[0] / length, shares.sum(axis=0)
    shares *= whole / np.where(totals, totals, np.inf)
    rest = documents @ point / length - shares.sum(axis=0)
    return [*geometry.vocabulary.shown(rows.indices), None], np.vstack([shares, rest])
