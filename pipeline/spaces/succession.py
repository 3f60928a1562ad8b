"""A fit in time: how well it suits later documents, and what its refit takes over from it."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from semspace.pipeline.matrices.matrix import Block, ShardedMatrix
from semspace.pipeline.matrices.vocabulary import Vocabulary
from semspace.pipeline.spaces.changes import SAME_COSINE, Matching
from semspace.pipeline.spaces.geometry import Geometry
from semspace.storage.manifest import SpaceEntry
from semspace.storage.rows import Array, Rows
from semspace.storage.shards import Shard
from semspace.storage.tables import contiguous

if TYPE_CHECKING:
    from semspace.pipeline.estimator import Model
    from semspace.pipeline.matrices.corpus_matrix import CorpusMatrix


_LEAST_LIKENESS = 0.1  # an axis that is less like any earlier one keeps its own sign


class Loss(NamedTuple):
    """How badly a space fits some documents: a share from 0 to 1, or a perplexity."""

    sums: Callable[[Shard, Rows], Array]  # of a shard's weighted rows: their weight, and their loss
    is_perplexity: bool = False
    noise: float = 0.0  # the share by which the baseline may be too good by chance

    def of(self, weight: float, total: float) -> float | None:
        if not weight:
            return None
        return math.exp(total / weight) if self.is_perplexity else total / weight


def shards_since(entry: SpaceEntry, shards: Sequence[Shard]) -> list[Shard]:
    """Those that came after a space's fit."""
    return [shard for shard in shards if shard.entry.version > entry.fitted_version]


class Succession[G: Geometry]:
    """A refit starts cold, and its axes are matched by their cosines. A kind may do better."""

    loss_name: ClassVar[str | None] = None

    def __init__(self, geometry: G) -> None:
        self.geometry, self.entry = geometry, geometry.entry

    def loss(self) -> Loss | None:
        """How the kind measures its fit to documents, if it can."""
        return None

    def expected_loss(self, matrix: ShardedMatrix, scales: Array) -> float | None:
        """The loss of fresh documents, given the matrix of the fit.

        `scales` is the factor on each term's weight if one of its documents were left out.
        """
        return None

    def warm_start(self, matrix: "CorpusMatrix", options: dict[str, Any]) -> dict[str, Any]:
        """Arguments with which a model's `fit` starts from this fit, if that saves passes."""
        return {}

    def align(self, model: "Model", vocabulary: Vocabulary) -> None:
        """Change a refitted model, in ways that keep its quality, to resemble this fit."""

    def descent_from(self, earlier: Self | None) -> dict[str, Any]:
        """What its lineage keeps about its axes."""
        if not earlier or not (matching := self._matching(earlier)):
            return {}
        names = (fit.geometry.axis_names() for fit in (self, earlier))
        return {"changes": matching.records(*names)}

    def _matching(self, earlier: Self) -> Matching | None:
        axes, vocabulary = self.geometry.array("components"), self.geometry.vocabulary
        return Matching.of_subspaces(earlier._cosines(axes, vocabulary))

    def _new_blocks(self, matrix: "CorpusMatrix") -> list[Block]:
        """The blocks of a later matrix that this fit did not learn from."""
        new = {shard.entry.name for shard in shards_since(self.entry, self.geometry.store.shards())}
        return [block for block in matrix.blocks if block.location.entry.name in new]

    def _cosines(self, components: Array, vocabulary: Vocabulary) -> Array:
        """Of other axes, which are terms × axes over another vocabulary, with this fit's."""
        own = self._components_over(vocabulary)
        lengths = [np.sqrt(np.einsum("ta,ta->a", axes, axes)) for axes in (components, own)]
        cosines: Array = components.T @ own / np.maximum(np.outer(*lengths), 1e-30)
        return cosines

    def _align_signs(self, model: "Model", vocabulary: Vocabulary) -> list[int]:
        """Give each new axis the sign of the old one that it is most like. Tells which mixed."""
        cosines = self._cosines(model.components_.T, vocabulary)
        best = cosines[np.arange(len(cosines)), np.abs(cosines).argmax(axis=1)]
        model.components_ *= np.where(best < -_LEAST_LIKENESS, -1, 1).astype(np.float32)[:, None]
        return list(map(int, np.flatnonzero(np.abs(best) < SAME_COSINE)))

    def _components_over(self, vocabulary: Vocabulary) -> Array:
        """They are read afresh, so that a refit does not hold two models for long."""
        stored = self.geometry.store.reader.array(self.entry.arrays["components"])
        return self._over(vocabulary, stored)

    def _over(self, vocabulary: Vocabulary, by_term: Array) -> Array:
        """The rows for another vocabulary's terms, with zeros for those that are new."""
        rows = self.geometry.vocabulary.columns_of(contiguous(vocabulary.table["term"]))
        taken: Array = by_term[rows]
        taken[rows < 0] = 0
        return taken
