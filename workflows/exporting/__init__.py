"""Handing results to other tools. docs/exports.md lists what there is."""

import itertools
import logging
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.progress import stage
from semspace.pipeline.execution.resources import current
from semspace.storage.errors import InputError, check_choice, listing
from semspace.storage.exports.parts import Part
from semspace.storage.exports.target import Target, by_suffix
from semspace.storage.store import PathLike
from semspace.workflows.exporting.results import RESULTS, options_of
from semspace.workflows.exporting.sources import Source

if TYPE_CHECKING:
    from semspace.workflows.corpus import Corpus

log = logging.getLogger(__name__)

_PARTS_PER_THREAD = 2  # one is made while one is written


def export(
    corpus: "Corpus",
    what: str,
    path: PathLike,
    space: str | None = None,
    beside: str = "parquet",
    **options: Any,
) -> None:
    check_choice("what", what, list(RESULTS))
    read, format_ = by_suffix(path, RESULTS[what])
    if space:
        options["space"] = space
    accepted = options_of(read)
    if unknown := [name for name in options if name not in accepted]:
        raise InputError(
            f"An export of {what} does not take {listing(unknown)}. It takes {listing(accepted)}."
        )
    target = Target.of(path, format_, beside)
    source = read(corpus, **options)
    with closing(_encoded(source, target)) as parts:
        target.write(source.outline, parts)
    log.info("Wrote %s rows to %s", f"{source.outline.n_rows:,}", path)


def _encoded(source: Source, target: Target) -> Generator[list[Any]]:
    """The parts in order. Tasks make the next few while these are written."""
    part_bytes = source.n_numbers * target.format.bytes_per_number + source.table_bytes
    resources = current().reserving(source.model_bytes, _PARTS_PER_THREAD * part_bytes, "Exporting")
    task = partial(_encode, source.read, target.encode)
    make = partial(graphs.map_items, task, resources=resources)
    items = list(zip(source.items, itertools.accumulate(source.sizes, initial=0), strict=False))
    step = resources.threads
    with ThreadPoolExecutor(1) as ahead, stage("Exporting") as report:
        coming = ahead.submit(make, items[:step])
        for done in range(step, len(items) + step, step):
            parts, coming = coming.result(), ahead.submit(make, items[done : done + step])
            while parts:
                yield parts.pop(0)
            report(min(done / len(items), 1), f"{min(done, len(items)):,} of {len(items):,} parts")


def _encode(
    read: Callable[[Any], Part], encode: Callable[[Part], list[Any]], item: tuple[Any, int]
) -> list[Any]:
    location, first_row = item
    return encode(read(location)._replace(first_row=first_row))
