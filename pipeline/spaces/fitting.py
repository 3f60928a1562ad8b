"""Fitting a model on a store, placing the documents, and committing the result as a space."""

import dataclasses
import json
import logging
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from msgspec.structs import replace

from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.jit import always_compile
from semspace.pipeline.matrices.corpus_matrix import CorpusMatrix
from semspace.pipeline.matrices.vocabulary import MatrixOptions
from semspace.pipeline.spaces import changes
from semspace.pipeline.spaces.drift import baselines
from semspace.pipeline.spaces.kinds import kind_of, open_space
from semspace.pipeline.spaces.placing import for_placing, place_documents
from semspace.pipeline.spaces.succession import Succession
from semspace.pipeline.text.analyser import Analyser, AnalyserFunction
from semspace.storage.checkpoints import checkpoints_of
from semspace.storage.folders import Folder
from semspace.storage.manifest import SpaceEntry
from semspace.storage.objects import Writer
from semspace.storage.store import Store
from semspace.storage.tiles import Tiles
from semspace.storage.transaction import transaction

if TYPE_CHECKING:
    from semspace.pipeline.estimator import Model

log = logging.getLogger(__name__)


def fit_space(
    root: Folder,
    model: "Model",
    name: str,
    options: MatrixOptions,
    function: AnalyserFunction | None,
    warm_start: bool,
) -> Store:
    """Fit a copy of the model on the latest version, and commit it under `name`."""
    from sklearn.base import clone

    kind = kind_of(model).kind
    model.check_parameters()
    always_compile()
    Store.open(root)  # a transaction would create it
    with transaction(root) as writing:
        store, writer = writing.base, writing.writer
        base = open_space(store, options.on).geometry if options.on else None
        analyser = Analyser(store.manifest.analyser, function)
        matrix = CorpusMatrix.of(store, analyser, options, base.vocabulary if base else None)
        rows = base.latent().of_matrix(matrix, base.entry.n_axes) if base else matrix
        for_placing(store.shards(), model.n_axes_for(rows), rows.n_columns)  # to refuse at once
        replaced = store.manifest.spaces.get(name)
        is_refit = replaced and replaced.kind == kind
        earlier = open_space(store, name).succession if is_refit else None
        start = (
            earlier.warm_start(matrix, _as_json(vars(options))) if earlier and warm_start else {}
        )
        sources = [base.entry if base else None, replaced if start else None]
        with checkpoints_of(root, name, _plan(store, kind, model, options, sources)) as checkpoints:
            with graphs.caching(matrix.resources, matrix.load.owner):
                fitted = clone(model).fit(
                    dataclasses.replace(rows, checkpoints=checkpoints, writer=writer), **start
                )
                del start
                if earlier:
                    earlier.align(fitted, matrix.vocabulary)
                entry = _write_model(kind, fitted, matrix, options, writer)
                if base:  # it is frozen here, so that a later refit of it changes nothing
                    entry = replace(entry, base=replace(base.entry, vectors={}))
                del fitted
                lineage = _lineage(_with_space(store, name, entry), name, earlier, matrix, options)
                del earlier
                entry = replace(entry, lineage=lineage)
                entry = place_documents(_with_space(store, name, entry), name, writer, matrix.load)
            return writing.commit(_with_space(store, name, entry).manifest, f"fit {name}")


def _plan(
    store: Store,
    kind: str,
    model: "Model",
    options: MatrixOptions,
    sources: list[SpaceEntry | None],
) -> bytes:
    """All that decides a fit, so that a checkpoint serves no other.

    `sources` are the spaces that it learns in, and starts from.
    """
    settings = [_as_json(values) for values in (model.get_params(), vars(options))]
    models = [entry and entry.arrays for entry in sources]
    return msgspec.json.encode([version("semspace"), kind, settings, models, store.manifest.shards])


def _lineage(
    draft: Store,
    name: str,
    earlier: Succession[Any] | None,
    matrix: CorpusMatrix,
    options: MatrixOptions,
) -> dict[str, Any]:
    """What the fit saw, what fresh documents should get, and what became of the earlier axes."""
    fit = open_space(draft, name).succession
    lineage = baselines(fit, matrix, options) | fit.descent_from(earlier)
    if "changes" in lineage:
        log.info("Against the earlier %r: %s", name, changes.describe(lineage["changes"]))
    return lineage | {
        "version": draft.manifest.version,
        "documents": draft.manifest.totals.documents,
        "learnt_from": matrix.shape[0],
    }


def _write_model(
    kind: str, model: "Model", matrix: CorpusMatrix, options: MatrixOptions, writer: Writer
) -> SpaceEntry:
    fitted = {name[:-1]: value for name, value in vars(model).items() if name.endswith("_")}
    arrays = {
        name: value
        for name, value in fitted.items()
        if isinstance(value, np.ndarray) and value.dtype != object
    }
    tiles: dict[str, Any] = {
        name: fitted.pop(name).parts for name in list(fitted) if isinstance(fitted[name], Tiles)
    }
    parameters = model.get_params()
    if isinstance(parameters.get("random_state"), np.random.RandomState):
        parameters["random_state"] = None
    options = dataclasses.replace(options, partitions=matrix.n_tasks())
    return SpaceEntry(
        kind=kind,
        n_axes=len(model.components_),
        parameters=_as_json(parameters),
        matrix=_as_json(vars(options)),
        terms=writer.write_table("model/terms", matrix.vocabulary.table),
        arrays={
            name: writer.write_array(f"model/{name}", array.T) for name, array in arrays.items()
        },
        facts=_as_json({name: value for name, value in fitted.items() if name not in arrays}),
        tiles=tiles,
    )


def _as_json(values: dict[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    result: dict[str, Any] = json.loads(json.dumps(values, default=plain))
    return result


def _with_space(store: Store, name: str, entry: SpaceEntry) -> Store:
    return Store(store.root, replace(store.manifest, spaces=store.manifest.spaces | {name: entry}))
