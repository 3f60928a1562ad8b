"""What the report says about each space: its axes, its map, and how well it does."""

import logging
from contextlib import suppress
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from semspace.pipeline.ciss.evaluation import evaluate_stored
from semspace.pipeline.ciss.space import CISSSpace
from semspace.pipeline.maps import fitting, kohonen
from semspace.pipeline.plsa.space import PLSASpace
from semspace.pipeline.rieger.space import RiegerSpace
from semspace.pipeline.spaces.shares import are_dates, given_values
from semspace.pipeline.spaces.space import Space
from semspace.storage.errors import InputError
from semspace.workflows.corpus import Corpus
from semspace.workflows.report.options import ReportOptions
from semspace.workflows.views import axes, classes, fits, grids, style, terms
from semspace.workflows.views.documents import DocumentMap

log = logging.getLogger(__name__)

_SKETCH_SIZE = 60


def fit_figure(space: Space, table: pd.DataFrame) -> go.Figure:
    """The one that says most about this space. The last suits any kind."""
    if isinstance(space, PLSASpace):
        return fits.convergence(space)
    if isinstance(space, RiegerSpace):
        return terms.alpha(space, None)
    if isinstance(space, CISSSpace):
        first, second = table.nlargest(2, "documents")["name"]
        return axes.two_axes(space, first, second, None)
    if "singular_values" in space.entry.arrays:
        return fits.singular_values(space)
    return axes.two_axes(space, 0, min(1, space.entry.n_axes - 1), None)


def som_views(corpus: Corpus, drawn: DocumentMap) -> list[dict[str, go.Figure]]:
    """Of each stored map. Without any, the sample is mapped, since a report changes no store."""
    plot = corpus.plot
    if mapped := [name for name, space in corpus.spaces.items() if space.entry.som]:
        return [
            {"Regions": plot.som(name), "U-matrix": plot.u_matrix(name), "Hits": plot.hits(name)}
            for name in mapped
        ]
    sample = drawn.sample
    weights, hits, regions = fitting.sketch(drawn.geometry, sample, _SKETCH_SIZE, drawn.seed)
    note = (
        f"Of {drawn.geometry.name}: {_SKETCH_SIZE}×{_SKETCH_SIZE} nodes. {style.coverage(sample)}."
    )
    return [
        {
            "Regions": grids.regions(regions, note),
            "U-matrix": grids.u_matrix(kohonen.u_matrix(weights), regions, note),
            "Hits": grids.hits(hits, regions, note),
        }
    ]


def share_figures(corpus: Corpus, by: str | None) -> list[go.Figure]:
    """Of each topic model: by that column, or else by the first of dates, or else by the labels."""
    names = [name for name, space in corpus.spaces.items() if space.kind == "plsa"]
    if by:
        return [corpus.plot.shares(by, name) for name in names]
    columns = [name for name in corpus.store.columns if name not in ("id", "preview", "text")]
    table = max(corpus.store.shards(), key=lambda shard: shard.entry.n_live).documents(columns)
    dated = (name for name in columns if are_dates(given_values(table[name])[0]))
    with suppress(InputError):  # there are no labels either
        return share_figures(corpus, next(dated, "labels"))
    return []


def evaluations(corpus: Corpus, options: ReportOptions) -> dict[str, Any]:
    found: dict[str, Any] = {"labels": [], "search": None, "word_pairs": None}
    for space in corpus.spaces.values():
        if isinstance(space, CISSSpace):
            try:
                result, which = evaluate_stored(space.geometry, options.where)
            except InputError as error:  # such as that the labelled documents have been pruned
                if options.where:
                    raise
                log.warning("The report does not evaluate %r. %s", space.name, error)
                continue
            figure = classes.confusion(result, which)
            found["labels"].append({"name": space.name, "result": result, "figure": figure})
    if options.queries and options.judgements:
        found["search"] = corpus.evaluate_search(options.queries, options.judgements)
    if options.word_pairs:
        found["word_pairs"] = {
            name: space.evaluate_word_pairs(options.word_pairs)
            for name, space in corpus.spaces.items()
            if space.entry.n_axes
        }
    return found
