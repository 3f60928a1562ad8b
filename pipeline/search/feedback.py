"""Changing a query by documents marked relevant or not (Rocchio 1971), or by a thesaurus."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from semspace.pipeline.neighbours import top
from semspace.pipeline.search.queries import Terms
from semspace.pipeline.spaces.geometry import Geometry
from semspace.pipeline.spaces.latent import unit_rows
from semspace.pipeline.spaces.ranking import Hits, joined
from semspace.storage.rows import Array
from semspace.storage.shards import Shard
from semspace.storage.tables import TEXT

RELEVANT, IRRELEVANT = 0.75, -0.15  # beside 1 for the query: the usual weights

_ADDED_TERMS = 10
_NEIGHBOUR_WEIGHT = 0.3


class Marks(NamedTuple):
    """Documents, each with its weight as its score."""

    hits: Hits

    @classmethod
    def of(cls, relevant: Sequence[Hits], irrelevant: Sequence[Hits]) -> Marks:
        parts = [Hits(np.empty(0, int), np.empty(0, int), np.empty(0))]
        for group, weight in ((relevant, RELEVANT), (irrelevant, IRRELEVANT)):
            n = sum(len(hits.rows) for hits in group)
            parts += [
                hits._replace(scores=np.full(len(hits.rows), weight / max(n, 1))) for hits in group
            ]
        return cls(joined(parts))

    def move_point(self, geometry: Geometry, point: Array) -> Array:
        moved: Array = point + self.hits.scores @ geometry.documents.points(self.hits)
        return moved

    def move_terms(
        self, shards: Sequence[Shard], idf: Callable[[pa.Array], Array], query: Terms
    ) -> Terms:
        """The query's own terms reweighted, and the most telling new ones."""
        shift: Terms = Counter()  # type: ignore[assignment]
        for number in set(self.hits.shards.tolist()):
            here, shard = self.hits.shards == number, shards[number]
            counts, terms = shard.stored_counts().take(self.hits.rows[here]), shard.terms()
            for row, weight in zip(counts.to_scipy(), self.hits.scores[here], strict=True):
                values = weight * unit_rows(np.log1p(row.data)[None])[0]
                for term, value in zip(terms.take(row.indices).to_pylist(), values, strict=True):
                    shift[term] += value
        new = sorted(term for term in shift if term not in query and shift[term] > 0)
        telling = top(idf(pa.array(new, TEXT)) * [shift[term] for term in new], _ADDED_TERMS)
        length = float(np.linalg.norm(list(query.values()))) or 1.0
        kept = [*query, *(new[place] for place in telling)]
        return {term: max(query.get(term, 0) + length * shift[term], 0) for term in kept}


def neighbours(geometry: Geometry, query: Terms, n: int) -> Terms:
    """The n nearest terms of each of the query's that the space knows, with a small weight."""
    columns = geometry.vocabulary.columns_of(pa.array(list(query), TEXT))
    added: Terms = {}
    for scores in geometry.term_scoring()(columns[columns >= 0]) if (columns >= 0).any() else ():
        scores[columns[columns >= 0]] = np.nan
        for column in top(np.nan_to_num(scores), n):
            if scores[column] > 0:
                term = geometry.vocabulary.table["term"][column].as_py()
                added[term] = max(added.get(term, 0), _NEIGHBOUR_WEIGHT * float(scores[column]))
    return added
