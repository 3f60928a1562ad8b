"""What all figures share: colours that colour-blind readers can tell apart, and safe text."""

import html
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from semspace.pipeline.maps.sample import Sample
from semspace.storage.rows import Array
from semspace.workflows.terminal import printable

BLUE, ORANGE, INK, GREY = "#0072B2", "#D55E00", "#1f2933", "#5f6b7a"
# Okabe and Ito's bright colours, and Tol's muted ones, which stand out on white.
BRIGHT = ("#56B4E9", "#E69F00", "#009E73", "#CC79A7", "#F0E442", "#D55E00", "#0072B2")
MUTED = (
    *("#332288", "#CC6677", "#44AA99", "#DDCC77", "#882255"),
    *("#88CCEE", "#117733", "#AA4499", "#999933"),
)
BLUES = ("#f7fafc", "#8fc1de", "#3182bd", "#08306b")

FONTS = (
    'system-ui, "Segoe UI", "Noto Sans", "Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei", '
    '"Noto Sans Devanagari", "Nirmala UI", sans-serif'
)
HALO = ", ".join(["0 0 2px white", "0 0 3px white"] * 3)
HIDDEN = {"visible": False}

_AXIS = {
    "gridcolor": "#eef0f3",
    "linecolor": "#c3c9d1",
    "zeroline": False,
    "ticks": "",
    "ticklabelstandoff": 3,
    "automargin": True,
    "title": {"standoff": 8, "font": {"size": 13}},
}
_TEMPLATE = go.layout.Template(
    layout={
        "font": {"family": FONTS, "size": 12, "color": INK},
        "title": {
            "font": {"size": 17},
            "subtitle": {"font": {"size": 12, "color": GREY}},
            "x": 0,
            "xref": "container",
            "y": 1,
            "yref": "container",
            "yanchor": "top",
            "pad": {"l": 16, "t": 26},
        },
        "colorway": [BLUE, ORANGE, *MUTED],
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 16, "r": 24, "t": 96, "b": 24},
        "hoverlabel": {"bgcolor": "white", "align": "left", "font": {"color": INK}},
        "hovermode": "closest",
        "showlegend": False,
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
)
# Plotly reads tags and entities in all text, % in templates, and $ as mathematics.
_SPECIAL = str.maketrans({"$": "&#36;", "%": "&#37;"})
_NOTE_COLUMNS = 125
_CHARACTER_PIXELS, _LINE_PIXELS, _LEAST_GRID_PIXELS = 6.4, 20, 420
_SHIFTS = (0, 7, -7, 14, -14, 21, -21)


def plain(text: object, limit: int | None = None) -> str:
    """Text that Plotly shows as it is, cut to `limit` characters."""
    line = printable(text)
    if limit is not None and len(line) > limit:
        line = f"{line[: limit - 1]}…"
    return html.escape(line, quote=False).translate(_SPECIAL)


def wrapped(text: object, columns: int = 60) -> str:
    line = printable(text)
    width = max(columns * len(line) // max(_columns(line), 1), 1)
    return "<br>".join(map(plain, textwrap.wrap(line, width)))


def finished(figure: go.Figure, title: str, note: str, height: int, **layout: Any) -> go.Figure:
    """`note` says what is shown, and whether it is a sample."""
    heading = {"text": plain(title), "subtitle": {"text": wrapped(note, _NOTE_COLUMNS)}}
    return figure.update_layout(template=_TEMPLATE, title=heading, height=height, **layout)


def ticks(names: Iterable[object], limit: int = 32) -> dict[str, Any]:
    """For an axis of positions 0, 1, ... As categories, equal names would fall together."""
    texts = [plain(name, limit) for name in names]
    return {"tickvals": list(range(len(texts))), "ticktext": texts, "showgrid": False}


def ticks_below(names: Sequence[object], limit: int = 32) -> dict[str, Any]:
    """The same for the foot of a figure: level if they fit, and else turned."""
    widest = widths([str(name)[:limit] for name in names]).max()
    angle = 0 if widest * len(names) < _LEAST_GRID_PIXELS else -45 if len(names) <= 20 else -90
    return ticks(names, limit) | {"tickangle": angle}


def square_grid(names: Sequence[object]) -> dict[str, Any]:
    """The layout of a heat map with these names along both sides."""
    return {
        "height": 260 + min(44 * len(names), max(420, 16 * len(names))),
        "xaxis": ticks_below(names, 26),
        "yaxis": ticks(names, 26) | {"autorange": "reversed"},
    }


def segments(ends: Array) -> dict[str, Any]:
    """For one trace of many lines, from rows of x, y, x, y."""
    points = np.column_stack([ends.reshape(-1, 4), np.full((len(ends), 2), np.nan)])
    x, y = points.reshape(-1, 2).T.astype(np.float32)
    return {"x": x, "y": y, "mode": "lines", "hoverinfo": "skip"}


def coverage(sample: Sample) -> str:
    some = "All" if sample.n_drawn == sample.n_all else f"A random sample of {sample.n_drawn:,} of"
    n_unplaced = sample.n_drawn - len(sample.vectors)
    but = f", but for {n_unplaced:,} without a place in the space" if n_unplaced else ""
    return f"{some} {sample.n_all:,} documents{but}"


def some_axes(n_shown: int, n_all: int) -> str:
    if n_shown != n_all:
        return f"{n_shown:,} of the {n_all:,} axes"
    return f"all {n_all:,} axes" if n_all > 1 else "the one axis"


def log_counts(counts: Array) -> dict[str, Any]:
    """For a heat map of numbers of documents, on a logarithmic scale. Empty cells are blank."""
    marks = [m * 10**power for power in range(10) for m in (1, 3) if m * 10**power <= counts.max()]
    scale = {"tickvals": np.log10(marks), "ticktext": [f"{mark:,}" for mark in marks]}
    return {
        "z": np.log10(np.where(counts, counts, np.nan)).astype(np.float32),
        "zmin": 0,
        "zmax": np.log10(max(counts.max(), 3)),
        "customdata": np.ascontiguousarray(counts),
        "colorscale": ("#c6dbef", *BLUES[1:]),
        "colorbar": colour_bar("Documents") | scale,
        "hoverongaps": False,
        "hovertemplate": "%{customdata:,} documents<extra></extra>",
    }


def share_cells(title: str, highest: float) -> dict[str, Any]:
    """For a heat map of shares, whose cells have a `hovertext`."""
    return {
        "zmin": 0,  # which Plotly ignores without a zmax
        "zmax": highest,
        "colorscale": BLUES,
        "colorbar": colour_bar(title) | {"tickformat": ".1~%"},
        "xgap": 1,
        "ygap": 1,
        "hovertemplate": "%{hovertext}<br>%{z:.1%}<extra></extra>",
    }


def colour_bar(title: str) -> dict[str, Any]:
    heading = {"text": title, "side": "right"}
    return {"title": heading, "thickness": 12, "len": 0.7, "outlinewidth": 0}


def colours_apart(closeness: Array, n_colours: int) -> Array:
    """A colour for each group, which those that are close to it do not have if that can be."""
    colours = np.zeros(len(closeness), int)
    for group in range(1, len(colours)):
        clashes = np.bincount(colours[:group], closeness[group, :group] + 1e-6, n_colours)
        colours[group] = clashes.argmin()
    return colours


def without_overlap(pixels: Array, texts: Sequence[str], may_move: bool = True) -> dict[int, float]:
    """The labels that fit near these places, and how far up each must move. Earlier ones win."""
    halves, taken, shifts = widths(texts) / 2, np.array(pixels, float), dict[int, float]()
    for label, (x, y) in enumerate(pixels):
        kept = np.fromiter(shifts, int)
        others = taken[kept, 1][np.abs(taken[kept, 0] - x) < halves[kept] + halves[label]]
        for shift in _SHIFTS if may_move else _SHIFTS[:1]:
            if (np.abs(others - y - shift) >= _LINE_PIXELS).all():
                shifts[label], taken[label, 1] = shift, y + shift
                break
    return shifts


def widths(texts: Sequence[str]) -> Array:
    """About how many pixels each label takes."""
    return np.array([_CHARACTER_PIXELS * (_columns(text) + 2) for text in texts])


def tag(place: Sequence[float] | Array, text: str, shift: float = 0) -> dict[str, Any]:
    """A label that can be read on any ground."""
    where = {"x": float(place[0]), "y": float(place[1]), "yshift": shift, "xanchor": "center"}
    return {"text": plain(text), "showarrow": False, "bgcolor": "rgba(255,255,255,0.78)"} | where


def shortened(text: str, limit: int = 30) -> str:
    """At a space if there is one."""
    return textwrap.shorten(text, limit, placeholder="") or text[:limit]


def _columns(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)
