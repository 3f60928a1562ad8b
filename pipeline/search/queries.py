"""Queries as each space sees them, and as parts of a score."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from semspace.pipeline.spaces.geometry import Geometry
from semspace.pipeline.spaces.latent import unit_rows
from semspace.pipeline.spaces.ranking import Scorer
from semspace.pipeline.text.analyser import Analyser, Text
from semspace.storage.rows import Array

Terms = dict[str, float]


@dataclass
class Queries:
    terms: list[Terms]
    points: dict[str, Array]  # by the name of the space
    forms: dict[str, str]  # how they spell each term

    @classmethod
    def of(cls, texts: Sequence[Text], analyser: Analyser, latent: Sequence[Geometry]) -> Self:
        counts, terms, forms = analyser.count(analyser.column(texts))
        names, weights = terms.take(counts.indices).to_pylist(), counts.data.tolist()
        by_query = [
            dict(zip(names[a:b], weights[a:b], strict=True))
            for a, b in itertools.pairwise(counts.indptr.tolist())
        ]
        points = {}
        for geometry in latent:
            own = counts._replace(indices=counts.indices.copy(), data=counts.data.copy())
            rows = geometry.vocabulary.weigh(own, geometry.vocabulary.columns_of(terms))
            points[geometry.name] = unit_rows(geometry.comparing()(geometry.placing()(rows)))
        spelt = (terms, terms) if forms is None else (forms["term"], forms["form"])
        return cls(by_query, points, dict(zip(*(c.to_pylist() for c in spelt), strict=True)))


class Part(NamedTuple):
    """What one space adds to the scores."""

    geometry: Geometry
    scorer: Scorer
    weights: Array  # by query
