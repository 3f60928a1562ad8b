"""Figures of a self-organising map."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import hex_to_rgb
from scipy import ndimage

from semspace.pipeline.maps.regions import Regions
from semspace.storage.rows import Array
from semspace.workflows.views import style
from semspace.workflows.views.style import BRIGHT, HIDDEN, finished, plain

_PIXELS = 680
_DARKEST, _SPAN = 0.25, 0.98  # a colour's shades take up this much of its step of the scale
_LEAST_ISLAND = 0.012  # of the map, to get a label of its own


def regions(found: Regions, note: str, crosses: pd.DataFrame | None = None) -> go.Figure:
    """Leopold's figure 3. `crosses` has a row, a column and a text for each."""
    numbers, confidence, names = found
    used, compact = np.unique(numbers, return_inverse=True)
    colours = style.colours_apart(_borders_between(compact, len(used)), len(BRIGHT))
    texts = np.array([plain(name, 60) for name in names], object)
    grid = go.Heatmap(
        z=(colours[compact] + _SPAN * confidence).astype(np.float32),
        zmin=0,
        zmax=len(BRIGHT),
        colorscale=_shades(),
        showscale=False,
        hovertext=texts[numbers],
        hovertemplate="%{hovertext}<br>row %{y}, column %{x}<extra></extra>",
    )
    figure = go.Figure([grid, _borders(numbers, "rgba(255,255,255,0.55)")])
    if crosses is not None:
        figure.add_scatter(
            x=crosses["column"].to_numpy(),
            y=crosses["row"].to_numpy(),
            mode="markers",
            marker={
                "symbol": "x",
                "size": 11,
                "color": "white",
                "line": {"width": 1, "color": style.INK},
            },
            cliponaxis=False,
            hovertext=list(map(style.wrapped, crosses["text"])),
            hoverinfo="text",
        )
    note += " Bright is confident, and dark is doubtful."
    return _grid(figure, "Self-organising map", note, found)


def u_matrix(distances: Array, found: Regions, note: str) -> go.Figure:
    grid = go.Heatmap(
        z=distances.astype(np.float32),
        colorscale=style.BLUES,
        colorbar=style.colour_bar("Distance to the next nodes"),
        hovertemplate="%{z:.3f}<br>row %{y}, column %{x}<extra></extra>",
    )
    return _grid(go.Figure(grid), "U-matrix", f"{note} Dark ridges part clusters.", found)


def hits(counts: Array, found: Regions, note: str) -> go.Figure:
    hover = "%{customdata:,} documents<br>row %{y}, column %{x}<extra></extra>"
    grid = go.Heatmap(**style.log_counts(counts) | {"hovertemplate": hover})
    note += f" The number of documents at each node, of {counts.sum():,} in all."
    return _grid(go.Figure(grid), "Hits", note, found)


def _grid(figure: go.Figure, title: str, note: str, found: Regions) -> go.Figure:
    edges = [-0.5, len(found.numbers) - 0.5]
    return finished(
        figure,
        title,
        note,
        _PIXELS + 120,
        annotations=_tags(found),
        xaxis=HIDDEN | {"range": edges, "constrain": "domain"},
        yaxis=HIDDEN | {"range": edges[::-1], "constrain": "domain", "scaleanchor": "x"},
    )


def _tags(found: Regions) -> list[dict[str, Any]]:
    """At the heart of each region's largest island, and of its other large ones."""
    islands = []
    for number in np.unique(found.numbers):
        parts, _ = ndimage.label(found.numbers == number)
        areas = np.bincount(parts.ravel())[1:]
        for part in np.flatnonzero(areas >= min(areas.max(), _LEAST_ISLAND * parts.size)):
            # Labels are wide, so the depth across counts for less.
            depths = ndimage.distance_transform_edt(np.pad(parts == part + 1, 1), (1, 0.5))
            deepest = np.argwhere(depths == depths.max()) - 1
            row, column = deepest[len(deepest) // 2]
            order = (areas[part] < areas.max(), -areas[part])
            islands.append((order, column, row, style.shortened(found.names[number], 26)))
    scale, islands = _PIXELS / len(found.numbers), sorted(islands)
    texts = [island[3] for island in islands]
    places, margins = np.array([i[1:3] for i in islands], float), style.widths(texts) / (2 * scale)
    places[:, 0] = np.clip(places[:, 0], margins - 0.5, len(found.numbers) - 0.5 - margins)
    shifts = style.without_overlap(scale * places * (1, -1), texts)
    return [style.tag(places[n], texts[n], shift) for n, shift in shifts.items() if texts[n]]


def _shades() -> list[tuple[float, str]]:
    """Each colour in turn, from dark to bright."""
    scale = [
        (
            (step + end * _SPAN) / len(BRIGHT),
            f"rgb{tuple(round(c * light) for c in hex_to_rgb(own))}",
        )
        for step, own in enumerate(BRIGHT)
        for end, light in ((0, _DARKEST), (1, 1))
    ]
    return [*scale, (1, scale[-1][1])]


def _borders_between(numbers: Array, n: int) -> Array:
    lengths = np.zeros((n, n))
    for turned in (numbers, numbers.T):
        np.add.at(lengths, (turned[1:], turned[:-1]), 1)
    return lengths + lengths.T


def _borders(numbers: Array, colour: str) -> go.Scatter:
    y, x = np.nonzero(numbers[:, 1:] != numbers[:, :-1])
    upright = np.column_stack([x + 0.5, y - 0.5, x + 0.5, y + 0.5])
    y, x = np.nonzero(numbers[1:] != numbers[:-1])
    level = np.column_stack([x - 0.5, y + 0.5, x + 0.5, y + 0.5])
    line = {"color": colour, "width": 0.8}
    return go.Scatter(**style.segments(np.vstack([upright, level])), line=line)
