"""The one place that builds Dask graphs and runs them, on threads or on a cluster."""

import itertools
import math
import operator
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import dask.threaded
from dask.task_spec import DataNode, Task, TaskRef

from semspace.pipeline.execution import cache, parcels
from semspace.pipeline.execution.progress import stage
from semspace.pipeline.execution.releases import guard
from semspace.pipeline.execution.resources import Resources, release_memory

if TYPE_CHECKING:
    import dask.array

Key = tuple[Any, ...]

_FAN_IN = 4


def map_items[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    resources: Resources,
    name: str | None = None,
) -> list[Result]:
    """One task for each item. With a `name` it is a stage, whose progress is shown."""
    graph = _Graph(is_remote=bool(resources.client))
    keys = graph.add_map(function, items)
    if name:
        release_memory()
    return _compute(graph, keys, resources, name)


def map_reduce[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    merge: Callable[[list[Result]], Result],
    resources: Resources,
) -> Result:
    """Merge the items' results in a tree that is fixed, so that workers do not affect rounding.

    `merge` must leave its inputs as they are.
    """
    graph = _Graph(is_remote=bool(resources.client))
    # Two halves get here sooner side by side than through a last task.
    halves = graph.add_merges(merge, graph.add_map(function, items), n_left=2)
    parts: list[Result] = _compute(graph, halves, resources, None)
    return merge(parts) if len(parts) > 1 else parts[0]


def map_reduce_groups[Item, Result](
    function: Callable[[Item], Result],
    groups: Sequence[Sequence[Item]],
    merge: Callable[[list[Result]], Result],
    resources: Resources,
    name: str | None = None,
) -> list[Result]:
    """`map_reduce` for several groups of items at once. Each gives the driver one result."""
    graph = _Graph(is_remote=bool(resources.client))
    keys, roots = iter(graph.add_map(function, list(itertools.chain(*groups)))), []
    for group in groups:
        roots += graph.add_merges(merge, list(itertools.islice(keys, len(group))), n_left=1)
    return _compute(graph, roots, resources, name)


def n_waiting(n_items: int) -> int:
    """The most results of a `map_reduce` that wait for their merge."""
    return (_FAN_IN - 1) * math.ceil(math.log(n_items, _FAN_IN))


def lazy_rows[Item](
    function: Callable[[Item], Any], items: Sequence[Item], n_rows: Sequence[int], meta: Any
) -> "dask.array.Array":
    """A Dask array with one block of rows for each item. `meta` is such a block without rows."""
    import dask.array

    graph = _Graph(is_remote=False)  # whoever computes it chooses the scheduler
    keys = graph.add_map(function, items, key_suffix=(0,))
    chunks = (tuple(n_rows), (meta.shape[1],))
    return dask.array.Array(graph.tasks, keys[0][0], chunks, meta=meta)


@contextmanager
def caching(resources: Resources, owner: str | None = None) -> Iterator[str]:
    """An owner whose blocks leave the cache of this process and of each worker at the end."""
    owner = owner or uuid.uuid4().hex
    try:
        yield owner
    finally:
        cache.forget(owner)
        if resources.client:
            resources.client.tell_workers(partial(cache.forget, owner))


class _Graph:
    """The same tasks for threads and a cluster. There they carry parcels, and check the worker."""

    def __init__(self, is_remote: bool) -> None:
        self.tasks: dict[Any, Any] = {}
        self.mapped: list[Key] = []
        self._is_remote = is_remote
        self._call = guard() if is_remote else operator.call

    def add_map[Item](
        self,
        function: Callable[[Item], Any],
        items: Sequence[Item],
        key_suffix: tuple[int, ...] = (),
    ) -> list[Key]:
        name = _unique(getattr(function, "func", function).__name__)
        shared = self._shared(partial(_on_parcel, function) if self._is_remote else function)
        self.mapped = [(name, index, *key_suffix) for index in range(len(items))]
        for key, item in zip(self.mapped, items, strict=True):
            argument = DataNode(None, parcels.pack(item) if self._is_remote else item)
            self.tasks[key] = Task(key, self._call, shared, argument)
        return self.mapped

    def add_merges(
        self, merge: Callable[[list[Any]], Any], level: list[Key], n_left: int
    ) -> list[Key]:
        while len(level) > n_left:
            name, shared = _unique("merge"), self._shared(partial(_merge, merge))
            groups = [level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN)]
            level = [(name, index) for index in range(len(groups))]
            for key, group in zip(level, groups, strict=True):
                self.tasks[key] = Task(key, self._call, shared, *map(TaskRef, group))
        return level

    def _shared(self, function: Any) -> DataNode | TaskRef:
        """A function that holds a model is a node of its own, and so reaches each worker once."""
        if self._is_remote:
            function = parcels.pack(function)
            if not parcels.is_large(function):
                return DataNode(None, function)
        key = _unique("function")
        self.tasks[key] = DataNode(key, function)
        return TaskRef(key)


def _unique(name: str) -> str:
    return f"{name.strip('_')}-{uuid.uuid4().hex}"


def _on_parcel[Result](function: Callable[[Any], Result], item: parcels.Parcel) -> Result:
    return function(parcels.unpack(item))


def _merge[Result](merge: Callable[[list[Result]], Result], *parts: Result) -> Result:
    return merge(list(parts))


def _compute(
    graph: _Graph,
    outputs: list[Key],
    resources: Resources,
    name: str | None,
) -> list[Any]:
    if not outputs:
        return []
    resources.make_room()
    with stage(name) if name else nullcontext(lambda done, state: None) as report:
        finished, total = itertools.count(1), len(outputs)
        if not resources.client:  # threads tell of merges too
            total = sum(isinstance(task, Task) for task in graph.tasks.values())

        def advance(*_: object) -> None:
            done = next(finished)
            report(done / total, f"{done:,} of {total:,} tasks")

        if resources.client:
            return resources.client.compute(graph.tasks, graph.mapped, outputs, advance)
        cache.set_ceiling(resources.ceiling)
        pool = ThreadPoolExecutor(resources.workers, "semspace")
        try:
            callbacks = [(None, None, None, advance, None)]
            return list(dask.threaded.get(graph.tasks, outputs, pool=pool, callbacks=callbacks))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # so that Ctrl-C is prompt
