"""Training a space's self-organising map, and committing it."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from semspace.pipeline import kmeans
from semspace.pipeline.ciss.geometry import CISSGeometry
from semspace.pipeline.execution import cache, graphs
from semspace.pipeline.maps import kohonen, regions
from semspace.pipeline.maps.sample import Sample
from semspace.pipeline.maps.som import METRICS, NODES, Points, for_mapping
from semspace.pipeline.spaces.geometry import Geometry
from semspace.pipeline.spaces.kinds import open_space
from semspace.pipeline.spaces.placed import Block, live_vectors
from semspace.storage.errors import NotFoundError, check_choice, check_count, check_range
from semspace.storage.manifest import MapEntry, Stored
from semspace.storage.objects import Writer
from semspace.storage.rows import Array
from semspace.storage.store import Store
from semspace.storage.transaction import transaction

_NAMING_SAMPLE = 20_000
_N_REGIONS, _DOCUMENTS_PER_REGION = 28, 20
_LEAST_RADIUS = 0.7
_SPARSE_RADIUS = 1.5  # in spacings between documents, where they are fewer than the nodes


class _Settings(NamedTuple):
    size: int
    radius: float
    metric: str
    passes: int
    seed: int


def fit_som(
    store: Store,
    name: str,
    size: int,
    radius: float | None,
    metric: str | None,
    passes: int,
    seed: int,
) -> Store:
    """Map a space of the latest version, and commit the map with it."""
    check_count("size", size, least=2)
    check_count("passes", passes)
    check_count("seed", seed, least=0)
    if radius is not None:
        check_range("radius", radius, 0.1, size)
    if metric is not None:
        check_choice("metric", metric, METRICS)
    Store.open(store.root)  # a transaction would create it
    with transaction(store.root) as writing:
        manifest = writing.base.manifest
        if name not in manifest.spaces:
            raise NotFoundError(f"The store no longer has a space {name!r}. Open it again.")
        geometry = open_space(writing.base, name).geometry
        radius = radius or _default_radius(size, manifest.totals.documents)
        metric = metric or _default_metric(geometry)
        settings = _Settings(int(size), float(radius), metric, int(passes), int(seed))
        entry = replace(geometry.entry, som=_train(geometry, settings, writing.writer))
        return writing.commit(
            replace(manifest, spaces=manifest.spaces | {name: entry}), f"map {name}"
        )


def sketch(
    geometry: Geometry, sample: Sample, size: int, seed: int
) -> tuple[Array, Array, regions.Regions]:
    """The weights, hits and regions of a map of a sample, which is not stored."""
    metric = _default_metric(geometry)
    points = Points(geometry.comparing(), metric)(sample.vectors)
    radius, resources = _default_radius(size, len(points)), for_mapping(geometry, size)
    weights = kohonen.train(np.asarray, [points], len(points), size, radius, 1, seed, resources)
    hits = kmeans.sizes(kohonen.match(points, weights).nodes, size**2).reshape(size, size)
    return weights, hits, _regions(geometry, weights, metric, sample)


def _default_metric(geometry: Geometry) -> str:
    """Leopold's for decision values, whose length is their confidence."""
    return "euclidean" if isinstance(geometry, CISSGeometry) else "cosine"


def _default_radius(size: int, n_documents: int) -> float:
    spacing = size / math.sqrt(n_documents)
    return round(min(max(_LEAST_RADIUS, _SPARSE_RADIUS * spacing), size / 4 + _LEAST_RADIUS), 2)


def _train(geometry: Geometry, settings: _Settings, writer: Writer) -> MapEntry:
    size, radius, metric, passes, seed = settings
    points, blocks = Points(geometry.comparing(), metric), geometry.documents.blocks
    resources = for_mapping(geometry, size)
    n_documents = sum(shard.entry.n_live for shard, _ in blocks)
    with graphs.caching(resources) as owner:
        load = partial(_live_points, points, owner, resources.cache_bytes)
        weights = kohonen.train(load, blocks, n_documents, size, radius, passes, seed, resources)
        with threadpool_limits(1, "blas"):
            task = partial(_record_nodes, load, weights, writer)
            recorded, sums = zip(
                *graphs.map_items(task, blocks, resources, "Placing documents"), strict=True
            )
    sample = Sample.of(geometry, _NAMING_SAMPLE, ["id"], seed=seed)
    found = _regions(geometry, weights, metric, sample)
    grids = {"weights": weights, "regions": found.numbers, "confidence": found.confidence}
    arrays = {name: writer.write_array(f"som/{name}", grid) for name, grid in grids.items()}
    arrays |= {NODES + b[0].entry.name: own for b, own in zip(blocks, recorded, strict=True)}
    n_placed, distance, n_apart = np.sum(sums, axis=0).tolist()
    facts = {
        "documents": int(n_placed),
        "quantisation_error": distance / n_placed,
        "topographic_error": n_apart / n_placed,
        "regions": found.names,
    }
    return MapEntry(settings._asdict(), arrays, facts)


def _regions(geometry: Geometry, weights: Array, metric: str, sample: Sample) -> regions.Regions:
    compared = geometry.comparing()
    if isinstance(geometry, CISSGeometry) and metric == "euclidean":
        minus_biases = compared(np.zeros(geometry.entry.n_axes, np.float32))
        return regions.by_class(weights - minus_biases, geometry.axis_names())
    nodes = kohonen.match(Points(compared, metric)(sample.vectors), weights).nodes
    n = min(_N_REGIONS, len(nodes) // _DOCUMENTS_PER_REGION + 1)
    return regions.by_terms(weights, n, nodes, sample.rows, geometry.vocabulary)


def _live_points(points: Points, owner: str, cache_bytes: int, block: Block) -> Array:
    return cache.cached(owner, block[1].path, lambda: points(live_vectors(block)), cache_bytes)


def _record_nodes(load: Any, weights: Array, writer: Writer, block: Block) -> tuple[Stored, Array]:
    shard, matches = block[0], kohonen.match(load(block), weights, with_seconds=True)
    nodes, kept = np.full(shard.entry.n_rows, -1, np.int32), shard.kept()
    nodes[slice(None) if kept is None else kept] = matches.nodes
    stored = writer.write_array(f"som/{NODES}{shard.entry.name}", nodes)
    return stored, kohonen.errors(matches, len(weights))
