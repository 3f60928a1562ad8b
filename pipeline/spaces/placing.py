"""Placing a store's documents in a space."""

from collections.abc import Callable, Iterable
from functools import partial

import msgspec
from msgspec.structs import replace

from semspace.pipeline.execution import cache, graphs
from semspace.pipeline.execution.resources import Resources, current
from semspace.pipeline.matrices.corpus_matrix import WeightedShards
from semspace.pipeline.matrices.matrix import LOADING_BYTES_PER_NNZ
from semspace.pipeline.spaces.kinds import open_space
from semspace.storage.manifest import Manifest, SpaceEntry, Stored, stored_objects
from semspace.storage.objects import Writer, checksum
from semspace.storage.shards import Shard
from semspace.storage.store import Store


def with_documents_placed(draft: Store, writer: Writer) -> Manifest:
    """The manifest, with vectors for all its shards in every space."""
    spaces = {name: place_documents(draft, name, writer) for name in draft.manifest.spaces}
    return replace(draft.manifest, spaces=spaces)


def place_documents(
    store: Store, name: str, writer: Writer, load: WeightedShards | None = None
) -> SpaceEntry:
    """Write the vectors of the shards that a space has not placed yet."""
    geometry = open_space(store, name).geometry
    entry = geometry.entry
    load = load or WeightedShards(geometry.vocabulary, cache.new_owner(geometry))
    missing = [shard for shard in store.shards() if shard.entry.name not in entry.vectors]
    resources = for_placing(missing, entry.n_axes, len(geometry.vocabulary))
    folder = f"vectors/{list(store.manifest.spaces).index(name)}"  # a name may not suit a path
    place = geometry.shard_writer(writer, folder, load)
    model = [stored.checksums for stored in stored_objects(replace(entry, vectors={}, som=None))]
    plan = checksum(msgspec.json.encode([folder, model, entry.parameters, entry.matrix]))
    task = partial(_place_shard, place, writer, plan)
    written = graphs.map_items(task, missing, resources, "Placing documents")
    vectors = entry.vectors | {
        s.entry.name: stored for s, stored in zip(missing, written, strict=True)
    }
    return replace(
        entry, vectors={shard.name: vectors[shard.name] for shard in store.manifest.shards}
    )


def _place_shard(
    place: Callable[[Shard], Stored], writer: Writer, plan: str, shard: Shard
) -> Stored:
    contents = [stored.checksums for stored in stored_objects(shard.entry)]
    key = msgspec.json.encode([plan, shard.entry.name, contents])
    return writer.once(key, lambda: place(shard), Stored)


def for_placing(shards: list[Shard], n_axes: int, n_terms: int) -> Resources:
    sizes = ((shard.entry.n_rows, shard.entry.nnz) for shard in shards)
    return current().reserving(*placing_needs(sizes, n_axes, n_terms))


def placing_needs(
    sizes: Iterable[tuple[int, int]], n_axes: int, n_terms: int
) -> tuple[int, int, str, str]:
    """What to reserve for shards with these rows and non-zeros."""
    task_bytes = (8 * n_axes * n_rows + LOADING_BYTES_PER_NNZ * nnz for n_rows, nnz in sizes)
    work = f"Placing documents on {n_axes:,} axes"
    remedy = ", or lower -k or --max-terms, or ingest with a smaller --shard-size"
    return 4 * n_axes * n_terms, max(task_bytes, default=0), work, remedy
