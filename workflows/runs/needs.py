"""The memory, disk and passes that a fit will need on a corpus of which we have a sample.

A model shares out its memory before it reads a row. So its own `fit` is begun on a matrix that has
the whole's sizes and no rows, and is stopped at the first read. Only what then fills the cache is
estimated here.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, Self

from sklearn.base import clone

from semspace.pipeline.ciss.labels import Labels
from semspace.pipeline.ciss.solver import solver_for
from semspace.pipeline.estimator import Model
from semspace.pipeline.execution.buffers import LANES
from semspace.pipeline.execution.resources import BASELINE_BYTES, Resources
from semspace.pipeline.lsa.model import LSA
from semspace.pipeline.matrices.corpus_matrix import CorpusMatrix
from semspace.pipeline.matrices.matrix import LOADING_BYTES_PER_NNZ, Block, ShardedMatrix
from semspace.pipeline.rieger.alpha import bands_of
from semspace.pipeline.wordspace.windows import TOKENS_AT_ONCE
from semspace.storage.checkpoints import Checkpoints
from semspace.storage.objects import Writer

_BYTES_PER_NNZ = 8  # a column and a value
_INDEX_BYTES_PER_NNZ = 3.5
_MOST_BANDS, _PANELS_AT_ONCE = 64, 8
_PAIRS_EXPONENT = 0.7  # distinct pairs of terms grow with this power of the text


class Reservation(NamedTuple):
    """What some work asks `Resources.reserving` for, and what it would keep in the cache."""

    model_bytes: int
    task_bytes: int
    work: str
    remedy: str = ""
    n_tasks: float = math.inf
    held_bytes: float = 0
    task_share: float = 1  # of its reservation, that a task fills

    def peak(self, resources: Resources, n_machines: int = 1) -> int:
        """On each machine. Raises the ResourceError that the work would."""
        shared = resources.reserving(self.model_bytes, self.task_bytes, self.work, self.remedy)
        in_tasks = min(shared.workers, self.n_tasks) * self.task_share * self.task_bytes
        cached = min(self.held_bytes / n_machines, shared.cache_bytes)
        return int(BASELINE_BYTES + self.model_bytes + in_tasks + cached)


class _FirstRead(Exception):
    def __init__(self, is_in_memory: bool = False) -> None:
        self.is_in_memory = is_in_memory


@dataclass(frozen=True)
class _Noting(Resources):
    """It notes what is asked for, and refuses nothing."""

    asked: list[Reservation] = field(default_factory=list)

    def reserving(self, model_bytes: int, task_bytes: int, work: str, remedy: str = "") -> Self:
        self.asked.append(Reservation(model_bytes, task_bytes, work, remedy))
        if self.spare < model_bytes + task_bytes:
            raise _FirstRead
        return super().reserving(model_bytes, task_bytes, work, remedy)


class _Rowless(CorpusMatrix):
    @property
    def columns_digest(self) -> str:
        return ""

    def scratch(self, fits_in_memory: bool) -> NoReturn:
        raise _FirstRead(fits_in_memory)


def _stop(*_: object) -> NoReturn:
    raise _FirstRead


@dataclass
class Needs:
    """Those of LSA, which keeps the weighted rows in the cache."""

    model: Model
    sample: ShardedMatrix
    whole: CorpusMatrix
    n_documents: int  # that are placed
    writer: Writer  # it tells the free disk, and nothing is written

    def __post_init__(self) -> None:
        self.n_axes = self._count_axes()

    @property
    def passes(self) -> int:
        return int(self._fitted.n_passes_)

    @property
    def model_bytes(self) -> float:
        """On disk."""
        return 4 * self.n_axes * self.whole.n_columns

    @property
    def vector_bytes(self) -> float:
        return 4 * self.n_axes * self.n_documents

    def reservations(self, resources: Resources) -> list[Reservation]:
        asked, _ = self._asked(self.model.fit, resources)
        return [asked._replace(n_tasks=self.whole.n_tasks(), held_bytes=self.row_bytes)]

    @property
    def row_bytes(self) -> int:
        return _BYTES_PER_NNZ * self.whole.nnz

    def _count_axes(self) -> int:
        return self.model.n_axes_for(self.whole)

    @cached_property
    def _fitted(self) -> Any:
        return clone(self.model).fit(self.sample)

    def _asked(
        self, fit: Callable[[Any], object], resources: Resources, **sizes: Any
    ) -> tuple[Reservation, bool]:
        """The last reservation before the first read, and whether scratch stays in memory."""
        noting, is_in_memory = _Noting(resources.workers, resources.memory), False
        parts: dict[str, Any] = {"load": _stop, "resources": noting, "writer": self.writer}
        parts |= {"checkpoints": Checkpoints(self.whole.store.root / "unused")}
        try:
            fit(_Rowless(**vars(self.whole) | parts | sizes))
        except _FirstRead as stopped:
            is_in_memory = stopped.is_in_memory
        return noting.asked[-1], is_in_memory


class _OfIndex(Needs):
    passes = 1

    @property
    def vector_bytes(self) -> float:
        return _INDEX_BYTES_PER_NNZ * self.whole.nnz

    def reservations(self, resources: Resources) -> list[Reservation]:
        return []  # placing is all its work


class _OfTopics(Needs):
    @property
    def passes(self) -> int:
        """The sample gets fewer topics, so that it overfits no sooner than the whole."""
        own, whole = (matrix.nnz / sum(matrix.shape) for matrix in (self.sample, self.whole))
        n_topics = min(max(round(self.n_axes * own / whole), 2), self.n_axes)
        return int(clone(self.model).set_params(n_components=n_topics).fit(self.sample).n_passes_)


class _OfClassifiers(Needs):
    @cached_property
    def _labels(self) -> Labels:
        labels = Labels.of_shards(self.sample)
        share = sum(labels.n_labelled) / self.sample.shape[0]
        return replace(labels, n_labelled=[math.ceil(share * b.n_rows) for b in self.whole.blocks])

    def _count_axes(self) -> int:
        return len(self._labels.classes)

    def reservations(self, resources: Resources) -> list[Reservation]:
        n_panels = math.ceil(self.n_axes * (1 + self.model.get_params()["n_folds"]) / LANES)
        asked, _ = self._asked(
            lambda matrix: solver_for(matrix, self._labels, n_panels, 1, 0).__enter__(), resources
        )
        n_rows = sum(self._labels.n_labelled)
        examples = self.row_bytes * n_rows / self.whole.shape[0]
        # The weights and duals of those solved at once.
        panels = (
            4 * LANES * (3 * self.whole.n_columns + 2 * n_rows) * min(n_panels, _PANELS_AT_ONCE)
        )
        return [asked._replace(held_bytes=examples + max(examples, panels))]  # mixing copies them


class _OfMeaningPoints(Needs):
    @property
    def passes(self) -> int:
        return 1 + len(bands_of(self.whole.n_columns))

    @property
    def model_bytes(self) -> float:
        return super().model_bytes + 6 * self.whole.n_columns**2  # α, and half of δ

    def reservations(self, resources: Resources) -> list[Reservation]:
        asked, _ = self._asked(self.model.fit, resources)
        # A task reserves two bands, and one that makes α holds one.
        alpha = asked._replace(n_tasks=self.passes - 1, held_bytes=self.row_bytes, task_share=0.5)
        held = self.row_bytes + 4 * self.whole.n_columns**2
        return [alpha, alpha._replace(n_tasks=0, held_bytes=held)]  # δ reads the tiles of α


class _OfWindows(Needs):
    def reservations(self, resources: Resources) -> list[Reservation]:
        counting, is_in_memory = self._asked(self.model.fit, resources)
        parameters, n_terms = self.model.get_params(), self.whole.n_columns
        n_contexts = min(parameters["max_contexts"], n_terms)
        growth = (self.whole.nnz / self.sample.nnz) ** _PAIRS_EXPONENT
        n_pairs = int(min(self._fitted.n_pairs_ * growth, n_terms * n_contexts))
        n_tokens = self.whole.store.manifest.totals.tokens
        streams = is_in_memory * 4 * (n_tokens + parameters["window"] * self.whole.shape[0])

        n_bands = min(math.ceil(n_tokens / TOKENS_AT_ONCE) + 1, _MOST_BANDS)
        bands = [Block(None, math.ceil(n_terms / n_bands), n_pairs // n_bands)] * n_bands
        lsa = LSA(parameters["n_components"])
        svd, _ = self._asked(lsa.fit, resources, blocks=bands, n_columns=n_contexts)
        if is_in_memory:  # a task then loads nothing
            svd = svd._replace(task_bytes=svd.task_bytes - LOADING_BYTES_PER_NNZ * bands[0].nnz)
        pairs = _BYTES_PER_NNZ * n_pairs
        return [
            counting._replace(held_bytes=streams + is_in_memory * 2 * pairs),  # and their PPMI
            svd._replace(held_bytes=streams + pairs),
            svd._replace(model_bytes=8 * self.n_axes * n_terms, work=counting.work),  # projecting
        ]


NEEDS: dict[str, type[Needs]] = {
    "bm25": _OfIndex,
    "plsa": _OfTopics,
    "ciss": _OfClassifiers,
    "rieger": _OfMeaningPoints,
    "wordspace": _OfWindows,
}
