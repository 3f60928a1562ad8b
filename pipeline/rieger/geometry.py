"""Where Rieger's space places terms, and how it scores them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from semspace.pipeline.lexicon.thesaurus import blocks_of
from semspace.pipeline.rieger.tables import alpha_rows, delta_rows
from semspace.pipeline.spaces.geometry import Geometry
from semspace.storage.rows import Array


class RiegerGeometry(Geometry):
    """Terms are at their meaning points, and are scored by δ."""

    def comparing(self) -> Callable[[Array], Array]:
        """Distances are all positive, so meaning points share a direction. It is taken out."""
        mean = self.array("components").mean(axis=0, dtype=float)
        return partial(_without_direction, mean / (np.linalg.norm(mean) or 1))

    def loadings(self) -> Array:
        points = self.array("components")
        centred: Array = points - points.mean(axis=0)
        return centred

    def term_scoring(self) -> Callable[[Array], Array]:
        delta = self.tiles("delta")
        return partial(_closeness, partial(delta_rows, delta, self.entry.facts["band_size"]))

    def mean_scores(self, columns: Array) -> Array:
        scores: Array = self.term_scoring()(columns).mean(axis=0)
        return scores

    def pair_scores(self, first: Array, second: Array) -> Array:
        scoring, blocks = (
            self.term_scoring(),
            blocks_of(np.arange(len(first)), len(self.vocabulary)),
        )
        return np.concatenate([scoring(first[b])[np.arange(len(b)), second[b]] for b in blocks])

    def rows(self, name: str, columns: Array) -> Array:
        read = alpha_rows if name == "alpha" else delta_rows
        return read(self.tiles(name), self.entry.facts["band_size"], columns)


def _without_direction(unit: Array, vectors: Array) -> Array:
    rest: Array = vectors - (vectors @ unit)[..., None] * unit
    return rest.astype(np.float32)


def _closeness(read: Callable[[Array], Array], columns: Array) -> Array:
    scores: Array = 1 / (1 + read(columns))
    return scores
