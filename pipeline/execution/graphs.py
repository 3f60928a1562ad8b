"""The one place that builds Dask graphs and runs them, on threads or on a cluster."""

import itertools
import math
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import dask.threaded
from dask.task_spec import DataNode, Task, TaskRef

from semspace.pipeline.execution import cache
from semspace.pipeline.execution.progress import stage
from semspace.pipeline.execution.resources import Resources, release_memory

if TYPE_CHECKING:
    import dask.array

Item = TypeVar("Item")
Result = TypeVar("Result")
Key = tuple[str, int]

_FAN_IN = 4


def map_items(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    resources: Resources,
    name: str | None = None,
) -> list[Result]:
    """One task for each item. With a `name` it is a stage, whose progress is shown."""
    graph, keys = _map_graph(function, items)
    if name:
        release_memory()
    return _compute(graph, keys, resources, name)


def map_reduce(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    merge: Callable[[list[Result]], Result],
    resources: Resources,
) -> Result:
    """Merge the items' results in a tree that is fixed, so that workers do not affect rounding.

    `merge` must leave its inputs as they are.
    """
    graph, level = _map_graph(function, items)
    while len(level) > 1:
        name = _unique("merge")
        groups = [level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN)]
        level = [(name, index) for index in range(len(groups))]
        for key, group in zip(level, groups, strict=True):
            graph[key] = Task(key, _merge, DataNode(None, merge), *map(TaskRef, group))
    result: Result = _compute(graph, level, resources, None)[0]
    return result


def n_waiting(n_items: int) -> int:
    """The most results of a `map_reduce` that wait for their merge."""
    return (_FAN_IN - 1) * math.ceil(math.log(n_items, _FAN_IN))


def lazy_rows(
    function: Callable[[Item], Any], items: Sequence[Item], n_rows: Sequence[int], meta: Any
) -> "dask.array.Array":
    """A Dask array with one block of rows for each item. `meta` is such a block without rows."""
    import dask.array

    graph, keys = _map_graph(function, items, key_suffix=(0,))
    chunks = (tuple(n_rows), (meta.shape[1],))
    return dask.array.Array(graph, keys[0][0], chunks, meta=meta)


def forget_everywhere(owner: str, resources: Resources) -> None:
    """Drop an owner's blocks from the cache of this process and of each worker."""
    cache.forget(owner)
    if resources.client:
        resources.client.tell_workers(partial(cache.forget, owner))


def _map_graph(
    function: Callable[[Item], Any], items: Sequence[Item], key_suffix: tuple[int, ...] = ()
) -> tuple[dict[Any, Any], list[Any]]:
    # The function holds the model. As a node of its own it reaches each worker once.
    shared, name = _unique("function"), _unique(getattr(function, "func", function).__name__)
    graph: dict[Any, Any] = {shared: DataNode(shared, function)}
    keys = [(name, index, *key_suffix) for index in range(len(items))]
    for key, item in zip(keys, items, strict=True):
        graph[key] = Task(key, _call, TaskRef(shared), DataNode(None, item))
    return graph, keys


def _unique(name: str) -> str:
    return f"{name.strip('_')}-{uuid.uuid4().hex}"


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    return function(item)


def _merge(merge: Callable[[list[Result]], Result], *parts: Result) -> Result:
    return merge(list(parts))


def _compute(
    graph: dict[Any, Any],
    outputs: list[Key],
    resources: Resources,
    name: str | None,
) -> list[Any]:
    if not outputs:
        return []
    resources.make_room()
    with stage(name) if name else nullcontext(lambda done, state: None) as report:
        finished, total = itertools.count(1), len(outputs)

        def advance(*_: object) -> None:
            done = next(finished)
            report(done / total, f"{done:,} of {total:,} tasks")

        if resources.client:
            return resources.client.compute(graph, outputs, advance)
        pool = ThreadPoolExecutor(resources.workers, "semspace")
        try:
            callbacks = [(None, None, None, advance, None)]
            return list(dask.threaded.get(graph, outputs, pool=pool, callbacks=callbacks))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # so that Ctrl-C is prompt
