"""Figures of what a space's axes mean."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from semspace.pipeline.ciss.space import CISSSpace
from semspace.pipeline.maps.sample import Sample
from semspace.pipeline.plsa.space import PLSASpace
from semspace.pipeline.spaces import profiles
from semspace.pipeline.spaces.shares import shares_by
from semspace.pipeline.spaces.space import Space
from semspace.storage.errors import InputError, NotFoundError, suggestion
from semspace.storage.shards import Where
from semspace.workflows.views import style
from semspace.workflows.views.documents import descriptions
from semspace.workflows.views.style import BLUE, GREY, ORANGE, finished, plain, ticks

Axis = int | str
"""Its number or its name."""

_PANELS, _PANELS_ACROSS = 12, 4
_MOST_NAMED, _MOST_POINTS, _N_CELLS = 30, 3000, 140
_MOST_ROWS = 30


def top_terms(space: Space, axes: Iterable[Axis] | None, n_terms: int) -> go.Figure:
    table, loadings = space.axes(n_terms), space.geometry.loadings()
    chosen = _numbers(table, range(min(len(table), _PANELS)) if axes is None else axes)
    figure, cells = _panels(table, chosen, 0.11)
    n_bars = 1
    for axis, cell in zip(chosen, cells, strict=True):
        opposite = table["opposite_terms"][axis] if "opposite_terms" in table else []
        terms = [*table["terms"][axis], *opposite[: n_terms // 2][::-1]]
        weights = loadings[list(map(space.geometry.column_of, terms)), axis]
        figure.add_bar(
            x=weights,
            orientation="h",
            marker_color=[BLUE if weight > 0 else ORANGE for weight in weights],
            hovertext=list(map(plain, terms)),
            hovertemplate="%{hovertext}: %{x:.3g}<extra></extra>",
            **cell,
        )
        figure.update_yaxes(**ticks(terms, 14), **cell)
        n_bars = max(n_bars, len(terms))
    figure.update_yaxes(range=[n_bars - 0.5, -0.5])
    figure.update_xaxes(nticks=3, tickangle=0, tickfont={"size": 10, "color": GREY})
    is_topic = isinstance(space, PLSASpace)
    meaning = "its probability in the topic" if is_topic else "its weight on the axis"
    note = f"For {style.some_axes(len(chosen), len(table))} of {space.name}. "
    note += f"A term's bar is {meaning}."
    height = 130 + cells[-1]["row"] * (17 * n_bars + 70)
    return finished(figure, "Top terms", note, height, bargap=0.25)


def two_axes(space: Space, x: Axis, y: Axis, where: Where | None) -> go.Figure:
    table = space.axes(3)
    axes = _numbers(table, (x, y))
    counts, across, up = profiles.density(space.geometry, axes, _N_CELLS, where)
    if counts.sum() <= _MOST_POINTS:
        sample = Sample.of(space.geometry, None, ["id", "preview"], where)
        are_named = counts.sum() <= _MOST_NAMED
        trace = go.Scatter(
            x=sample.vectors[:, axes[0]],
            y=sample.vectors[:, axes[1]],
            mode="markers+text" if are_named else "markers",
            text=[plain(id_, 24) for id_ in sample.documents["id"].to_pylist()]
            if are_named
            else None,
            textposition="top center",
            cliponaxis=not are_named,
            marker={"size": 6, "opacity": 1 if are_named else 0.55},
            hovertext=descriptions(sample.documents),
            hoverinfo="text",
        )
    else:
        trace = go.Heatmap(x=across, y=up, **style.log_counts(counts.T))
    note = f"All {counts.sum():,} documents that have a place in {space.name}"
    note += ", as a density." if counts.sum() > _MOST_POINTS else "."
    note += " The axes are decision values." if isinstance(space, CISSSpace) else ""
    lines = {"zeroline": True, "zerolinecolor": GREY, "zerolinewidth": 1, "showgrid": False}
    xaxis, yaxis = (lines | {"title": plain(_title(table, axis), 60)} for axis in axes)
    return finished(go.Figure(trace), "Two axes", note, 620, xaxis=xaxis, yaxis=yaxis)


def shares(
    space: Space, by: str, every: str | None, axes: Iterable[Axis] | None, where: Where | None
) -> go.Figure:
    means, table = shares_by(space.geometry, by, every, where), space.axes(3)
    sizes, is_ordered = np.array(means.attrs["documents"]), means.index.dtype.kind in "Mf"
    largest = np.argsort(-(sizes @ means.to_numpy()), kind="stable")
    n_shown = _PANELS if is_ordered else _MOST_ROWS
    chosen = _numbers(table, largest[:n_shown].tolist() if axes is None else axes)
    note = f"The mean share of {style.some_axes(len(chosen), len(table))} of {space.name}, "
    note += "over all documents "
    note += f"of the {len(means)} commonest values" if means.attrs["has_others"] else "with a value"
    note += f", by {means.attrs['every']}." if means.attrs["every"] else "."
    draw = _share_lines if is_ordered else _share_grid
    figure, height = draw(means, sizes, table, chosen)
    return finished(figure, f"Shares by {by}", note, height)


def _share_lines(
    means: pd.DataFrame, sizes: Any, table: pd.DataFrame, chosen: list[int]
) -> tuple[go.Figure, int]:
    figure, cells = _panels(table, chosen, 0.05, shared_yaxes="all")
    for axis, cell in zip(chosen, cells, strict=True):
        figure.add_scatter(
            x=means.index,
            y=means[axis].to_numpy(),
            customdata=sizes,
            mode="lines+markers",  # a line alone would hide the gaps between the groups
            line={"color": BLUE, "width": 1.5},
            marker_size=4 if len(means) < 30 else 3,
            fill="tozeroy",
            fillcolor="rgba(0,114,178,0.15)",
            hovertemplate="%{x}: %{y:.1%} of %{customdata:,} documents<extra></extra>",
            **cell,
        )
    figure.update_yaxes(tickformat=".0%", rangemode="tozero", nticks=4)
    figure.update_xaxes(nticks=4, tickangle=0, showgrid=False, tickfont_size=10)
    return figure, 130 + 185 * cells[-1]["row"]


def _share_grid(
    means: pd.DataFrame, sizes: Any, table: pd.DataFrame, chosen: list[int]
) -> tuple[go.Figure, int]:
    chosen = sorted(chosen, key=lambda axis: means[axis].argmax())  # towards a diagonal
    titles = [_title(table, axis) for axis in chosen]
    groups = [f"{plain(key)} ({n:,} documents)" for key, n in zip(means.index, sizes, strict=True)]
    cells = means[chosen].to_numpy().T
    grid = go.Heatmap(
        z=cells,
        hovertext=[[f"{plain(title)}<br>{group}" for group in groups] for title in titles],
        **style.share_cells("Share", cells.max() or 1),
    )
    xaxis, yaxis = style.ticks_below(means.index), ticks(titles) | {"autorange": "reversed"}
    return go.Figure(grid, {"xaxis": xaxis, "yaxis": yaxis}), 260 + 20 * len(chosen)


def _panels(
    table: pd.DataFrame, chosen: list[int], gap: float, **sharing: Any
) -> tuple[go.Figure, list[dict[str, int]]]:
    """A panel for each chosen axis, and where each one is."""
    across = min(len(chosen), _PANELS_ACROSS)
    down = math.ceil(len(chosen) / across)
    figure = make_subplots(
        down,
        across,
        subplot_titles=[f"<b>{plain(_title(table, axis), 28)}</b>" for axis in chosen],
        horizontal_spacing=gap,
        vertical_spacing=0.4 / down if sharing else 0.22 / down,
        **sharing,
    )
    figure.update_annotations(font_size=12, yshift=2).update_layout(margin={"t": 120, "r": 40})
    return figure, [{"row": n // across + 1, "col": n % across + 1} for n in range(len(chosen))]


def _title(table: pd.DataFrame, axis: int) -> str:
    name: str = table["name"][axis]
    return name if "threshold" in table else f"{axis}: {name}"  # a class is known by its name


def _numbers(table: pd.DataFrame, axes: Iterable[Axis]) -> list[int]:
    names, numbers = list(table["name"]), []
    for axis in [axes] if isinstance(axes, int | np.integer | str) else axes:
        if axis in names:
            numbers.append(names.index(axis))
        elif str(axis) in map(str, range(len(names))):
            numbers.append(int(axis))
        else:
            raise NotFoundError(
                f"The space has no axis {axis!r}. Give a number from 0 to {len(names) - 1}, or a "
                f"name from axes().{suggestion(str(axis), names)}"
            )
    if not numbers:
        raise InputError("No axis was given. Name at least one.")
    return numbers
