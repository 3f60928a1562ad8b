"""The sharded matrix: a shape, and map and reduce over blocks of rows."""

import itertools
import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.buffers import aligned_empty
from semspace.pipeline.execution.resources import Resources, current
from semspace.storage.checkpoints import Checkpoints
from semspace.storage.folders import Disk
from semspace.storage.objects import Writer
from semspace.storage.rows import Array, Rows

if TYPE_CHECKING:
    import scipy.sparse

log = logging.getLogger(__name__)


_NNZ_PER_PARTITION = 6_000_000  # enough work to dwarf the model-sized result of a task
_MAX_PARTITIONS = 512
_NNZ_PER_BLOCK_IN_MEMORY = (50_000, 2_000_000)
LOADING_BYTES_PER_NNZ = 24  # the block in use, the next one, its file and the map of its terms


class Block(NamedTuple):
    location: Any  # what the matrix's `load` takes
    n_rows: int
    nnz: int


@dataclass(frozen=True, repr=False)
class ShardedMatrix:
    """Documents × terms, in a store or in memory. Algorithms do not know which."""

    blocks: Sequence[Block]
    n_columns: int
    load: Callable[[Any, int], Rows]  # takes a location, and the bytes that may be cached
    resources: Resources
    chosen_partitions: int | None = None
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    writer: Writer | None = None  # for what a fit in a store keeps and memory cannot hold

    @classmethod
    def from_scipy(cls, matrix: "scipy.sparse.csr_array") -> "ShardedMatrix":
        """Views of a CSR matrix without repeated entries. It is worked on where it is."""
        smallest, largest = _NNZ_PER_BLOCK_IN_MEMORY
        n_blocks = max(min(8, matrix.nnz // smallest), math.ceil(matrix.nnz / largest), 1)
        blocks = []
        for start, stop in balanced(np.diff(matrix.indptr), n_blocks):
            entries = slice(matrix.indptr[start], matrix.indptr[stop])
            rows = Rows(
                (matrix.indptr[start : stop + 1] - entries.start).astype(np.int32),
                np.require(matrix.indices[entries], np.int32, ["C", "W"]),
                np.require(matrix.data[entries], np.float32, ["C", "W"]),
                matrix.shape[1],
            )
            blocks.append(Block(rows, rows.n_rows, len(rows.data)))
        return ShardedMatrix(blocks, matrix.shape[1], _as_it_is, current().here)

    @property
    def shape(self) -> tuple[int, int]:
        return sum(block.n_rows for block in self.blocks), self.n_columns

    @property
    def columns_digest(self) -> str | None:
        """Tells matrices of one width apart, if their columns have names."""
        return None

    @property
    def nnz(self) -> int:
        return sum(block.nnz for block in self.blocks)

    @property
    def locations(self) -> list[Any]:
        return [block.location for block in self.blocks]

    def n_tasks(self, share: float = 1.0) -> int:
        """How many tasks reduce this share of the rows."""
        return len(self._runs([share * block.nnz for block in self.blocks]))

    def reserving(self, model_bytes: int, task_bytes: int, work: str, remedy: str) -> Self:
        """The same matrix, with as many workers and as much cache as these needs leave room for."""
        task_bytes += self._loading_bytes
        shared_out = self.resources.reserving(model_bytes, task_bytes, work, remedy)
        return replace(self, resources=shared_out)

    def has_room(self, model_bytes: int, task_bytes: int) -> bool:
        return model_bytes + task_bytes + self._loading_bytes <= self.resources.spare

    @contextmanager
    def scratch(self, fits_in_memory: bool) -> Iterator[Checkpoints]:
        """Where a fit sets arrays aside: in memory, or else on a disk that its tasks can reach."""
        if fits_in_memory and not self.resources.client:
            yield Checkpoints()
        elif self.checkpoints.folder or self.resources.client:
            yield self.checkpoints
        else:
            with TemporaryDirectory(prefix="semspace-") as folder:
                yield Checkpoints(Disk(Path(folder)))

    def reader(self) -> Callable[[], Iterator[Rows]]:
        """A function with which one task reads every block in turn."""
        return partial(_on_partition, iter, self.load, self.resources.cache_bytes, self.blocks)

    def map[Result](self, function: Callable[[Rows], Result]) -> list[Result]:
        """Apply a function to each block."""
        task = partial(_on_block, function, self.load, self.resources.cache_bytes)
        return graphs.map_items(task, self.blocks, self.resources)

    def reduce[Result](
        self,
        step: Callable[[Iterator[Rows]], Result],
        merge: Callable[[list[Result]], Result],
    ) -> Result:
        """One pass: `step` makes a statistic of each partition's blocks, and `merge` joins them."""
        task = partial(_on_partition, step, self.load, self.resources.cache_bytes)
        partitions = [self.blocks[run] for run in self._runs([block.nnz for block in self.blocks])]
        return graphs.map_reduce(task, partitions, merge, self.resources)

    def reduce_tagged[Tag, Result](
        self,
        step: Callable[[Iterator[tuple[Rows, Tag]]], Result],
        tags: Mapping[int, Tag],
        merge: Callable[[list[Result]], Result],
        share: float = 1.0,
    ) -> Result:
        """`reduce` over the blocks whose numbers have a tag. `step` uses `share` of their rows."""
        tagged = [(self.blocks[number], tag) for number, tag in tags.items()]
        runs = self._runs([share * block.nnz for block, _ in tagged])
        task = partial(_on_tagged, step, self.load, self.resources.cache_bytes)
        return graphs.map_reduce(task, [tagged[run] for run in runs], merge, self.resources)

    def remembered(
        self, step: Callable[[Iterator[Rows]], Array], key: str, is_first: bool = False
    ) -> Array:
        """The sum of `step` over the partitions, or its checkpoint from an earlier run."""
        if saved := self.checkpoints.load(key):
            if is_first:
                log.info("Resuming from the checkpoints of an earlier run")
            return saved.array
        total: Array = self.reduce(step, add_arrays)
        self.checkpoints.save(key, total)
        return total

    @property
    def _loading_bytes(self) -> int:
        return LOADING_BYTES_PER_NNZ * max(block.nnz for block in self.blocks)

    def _runs(self, sizes: Sequence[float]) -> list[slice]:
        """The blocks of each task of a pass. They follow from the corpus alone."""
        even = 2 * math.ceil((sum(sizes) + 1) / (2 * _NNZ_PER_PARTITION))
        n_runs = self.chosen_partitions or min(even, _MAX_PARTITIONS)
        return list(itertools.starmap(slice, balanced(sizes, n_runs)))

    def __repr__(self) -> str:
        n_rows, n_columns = self.shape
        return (
            f"<Matrix of {n_rows:,} documents × {n_columns:,} terms in {len(self.blocks)} blocks>"
        )


def add_arrays(parts: list[Any]) -> Any:
    """Dense or sparse ones. The parts stay as they are."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first, np.ndarray):
        total = np.add(first, parts[1], out=aligned_empty(first.shape, np.result_type(*parts)))
    else:
        total = first + parts[1]
    for part in parts[2:]:
        total += part
    return total


def balanced(sizes: Any, n_runs: int) -> list[tuple[int, int]]:
    """Cut a sequence into at most `n_runs` runs of about equal total size."""
    middles = np.cumsum(sizes) - np.divide(sizes, 2)
    cuts = np.searchsorted(middles, np.sum(sizes) * np.arange(1, n_runs) / n_runs)
    return list(itertools.pairwise(sorted({0, *cuts.tolist(), len(sizes)})))


def _as_it_is(rows: Rows, cache_bytes: int) -> Rows:
    return rows


def _on_block[Result](
    function: Callable[[Rows], Result],
    load: Callable[[Any, int], Rows],
    cache_bytes: int,
    block: Block,
) -> Result:
    return function(load(block.location, cache_bytes))


def _on_partition[Result](
    step: Callable[[Iterator[Rows]], Result],
    load: Callable[[Any, int], Rows],
    cache_bytes: int,
    blocks: Sequence[Block],
) -> Result:
    return step(load(block.location, cache_bytes) for block in blocks)


def _on_tagged[Tag, Result](
    step: Callable[[Iterator[tuple[Rows, Tag]]], Result],
    load: Callable[[Any, int], Rows],
    cache_bytes: int,
    tagged: Sequence[tuple[Block, Tag]],
) -> Result:
    return step((load(block.location, cache_bytes), tag) for block, tag in tagged)
