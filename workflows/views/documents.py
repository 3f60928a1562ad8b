"""Maps of documents and of terms, on which near means similar."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pyarrow as pa

from semspace.pipeline.ingest.sharding import PREVIEW_CHARACTERS
from semspace.pipeline.maps.layout import lay_out
from semspace.pipeline.maps.regions import groups_of, names_of
from semspace.pipeline.maps.sample import Sample
from semspace.pipeline.spaces.geometry import Geometry
from semspace.pipeline.spaces.latent import unit_rows
from semspace.pipeline.spaces.shares import are_dates, as_days, as_numbers, given_values
from semspace.storage.errors import InputError, check_count, check_range
from semspace.storage.rows import Array
from semspace.storage.shards import Where
from semspace.storage.tables import as_text
from semspace.workflows.views import style
from semspace.workflows.views.style import HIDDEN, MUTED, finished, plain

PIXELS = np.array([800, 620])  # of a map in a notebook, about

_MOST_POINTS = 50_000  # the neighbours are exact, so the work grows with their square
_N_REGIONS, _POINTS_PER_REGION = 28, 20
_CORE_SAMPLE = 200
_SYMBOLS = ("circle", "diamond", "cross")
_LABELLED_TERMS = 2500
_N_MARKS = 5  # on a scale of dates


class _Look(NamedTuple):
    """How some documents are drawn, and their name in the legend."""

    name: str
    rows: Array
    marker: dict[str, Any]


@dataclass(frozen=True)
class DocumentMap:
    geometry: Geometry
    sample: Sample
    places: Array
    seed: int

    @classmethod
    def of(
        cls, geometry: Geometry, n: int, columns: list[str], where: Where | None, seed: int
    ) -> Self:
        check_sample(n, seed)
        sample = Sample.of(
            geometry, n, list(dict.fromkeys(["id", "preview", *columns])), where, seed
        )
        places = lay_out(unit_rows(geometry.comparing()(sample.vectors)), seed)
        return cls(geometry, sample, places, seed)

    def tags(self, n: int, zoom: float = 1) -> tuple[Array, list[dict[str, Any]]]:
        """Each document's region, of about n, and their telling terms at their densest spots."""
        groups = _regions(self.places, n, self.seed)
        if not groups.any():  # nothing sets a lone region apart, and its label would hide a dot
            return groups, []
        names = names_of(self.sample.rows, groups, groups.max() + 1, self.geometry.vocabulary)
        names = [style.shortened(name) for name in names]
        cores = np.array([_core(self.places[groups == group]) for group in range(len(names))])
        shifts = style.without_overlap(zoom * PIXELS * cores, names)
        return groups, [style.tag(cores[g], names[g], shift) for g, shift in shifts.items()]

    def figure(self, by: str | None = None, hover: bool = True) -> go.Figure:
        groups, tags = self.tags(_N_REGIONS)
        texts = np.array(descriptions(self.sample.documents), object) if hover else None
        if by is None:
            traces = [_dots(self.places, texts, _region_colours(self.places, groups))]
        else:
            traces = _dots_by_value(self.places, texts, self.sample.documents[by])
        note = (
            f"{style.coverage(self.sample)}. Neighbours in "
            f"{self.geometry.name} stay together; longer distances mean little."
        )
        return _map(traces, "Map of documents", note, annotations=tags, showlegend=by is not None)


def term_map(geometry: Geometry, n: int, seed: int) -> go.Figure:
    check_sample(n, seed)
    points = unit_rows(geometry.compared_terms())
    columns = np.flatnonzero(points.any(axis=1))[:n]
    if not len(columns):
        raise InputError(f"No term has a place in the space {geometry.name!r}.")
    places, terms = lay_out(points[columns], seed), geometry.vocabulary.shown(columns)
    groups = _regions(places, _N_REGIONS, seed)
    colours = _region_colours(places, groups) | {"opacity": 0.35}
    common = slice(_LABELLED_TERMS)
    fitting = list(style.without_overlap(PIXELS * places[common], terms[common], may_move=False))
    words = go.Scatter(
        x=places[fitting, 0],
        y=places[fitting, 1],
        text=[plain(terms[n], 30) for n in fitting],
        mode="text",
        textfont_shadow=style.HALO,
        hoverinfo="skip",
    )
    some = "All" if len(terms) == len(points) else f"The {len(terms):,} commonest of"
    note = f"{some} {len(points):,} terms. Neighbours in {geometry.name} stay together."
    return _map([_dots(places, list(map(plain, terms)), colours), words], "Map of terms", note)


def check_sample(n: int, seed: int) -> None:
    check_count("sample", n)
    check_range("sample", n, 1, _MOST_POINTS)
    check_count("seed", seed, least=0)


def descriptions(documents: pa.Table) -> list[str]:
    """What hovering shows."""
    pairs = zip(documents["id"].to_pylist(), documents["preview"].to_pylist(), strict=True)
    return [
        f"<b>{plain(id_, 60)}</b><br>{style.wrapped(excerpt(preview))}" for id_, preview in pairs
    ]


def excerpt(preview: str | None) -> str:
    """With a mark where the text goes on."""
    return f"{preview}…" if len(preview or "") >= PREVIEW_CHARACTERS else preview or ""


def _map(traces: list[go.Scatter], title: str, note: str, **layout: Any) -> go.Figure:
    return finished(
        go.Figure(traces),
        title,
        note,
        int(PIXELS[1]) + 140,
        xaxis=HIDDEN | {"range": [-0.08, 1.08]},
        yaxis=HIDDEN | {"range": [-0.03, 1.03]},
        legend={"itemsizing": "constant"},
        **layout,
    )


def _dots(places: Array, texts: Any, marker: dict[str, Any], name: str = "") -> go.Scatter:
    """In SVG: WebGL is often missing on remote desktops, and a page can have only a few of it."""
    return go.Scatter(
        x=places[:, 0],
        y=places[:, 1],
        mode="markers",
        marker={"size": _dot_size(len(places)), "opacity": 0.7} | marker,
        hovertext=texts,
        hoverinfo="none" if texts is None else "text",
        name=name,
    )


def _dot_size(n_points: int) -> float:
    return float(np.clip(350 / np.sqrt(n_points), 3.5, 9))


def _dots_by_value(places: Array, texts: Any, column: pa.ChunkedArray) -> list[go.Scatter]:
    """Many dates or numbers get a scale, and other values a legend. A list counts as its first."""
    values, rows = given_values(column)
    rows, firsts = np.unique(rows, return_index=True)
    values = values.take(firsts)
    looks = _on_a_scale(values, rows) or _in_a_legend(as_text(values).to_pandas(), rows)
    rest = np.setdiff1d(np.arange(len(places)), [row for look in looks for row in look.rows])
    size = {"size": _dot_size(len(places))}
    return [
        _dots(places[own], texts[own], size | marker, plain(name, 30)).update(showlegend=bool(name))
        for name, own, marker in [_Look("(other or none)", rest, {"color": "#c3c9d1"}), *looks]
        if len(own)
    ]


def _on_a_scale(values: pa.Array, rows: Array) -> list[_Look]:
    texts = as_text(values).to_pandas()
    if texts.nunique() <= len(MUTED):
        return []
    bar = style.colour_bar("")
    if are_dates(values):
        days = as_days(values)
        marks = pd.Series(pd.date_range(days.min(), days.max(), _N_MARKS)).dt.normalize()
        numbers, bar["tickvals"] = ((own - days.min()).dt.days for own in (days, marks))
        bar["ticktext"] = marks.dt.strftime("%Y-%m-%d")
    elif (numbers := as_numbers(texts)) is None:
        return []
    return [_Look("", rows, {"color": numbers, "colorscale": "Viridis", "colorbar": bar})]


def _in_a_legend(texts: pd.Series, rows: Array) -> list[_Look]:
    styles = [{"color": colour, "symbol": symbol} for symbol in _SYMBOLS for colour in MUTED]
    common = sorted(dict(Counter(texts).most_common(len(styles))))
    pairs = zip(common, styles, strict=False)
    return [_Look(text, rows[texts == text], marker) for text, marker in pairs]


def _regions(places: Array, n: int, seed: int) -> Array:
    return groups_of(places, min(n, len(places) // _POINTS_PER_REGION + 1), seed)


def _region_colours(places: Array, groups: Array) -> dict[str, Any]:
    centres = np.array([places[groups == n].mean(axis=0) for n in range(groups.max() + 1)])
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
    colours = style.colours_apart(1 / (gaps + 0.01) ** 4, len(MUTED))
    scale = {"colorscale": MUTED, "cmin": 0, "cmax": len(MUTED) - 1}
    return {"color": colours[groups].astype(np.uint8)} | scale


def _core(places: Array) -> Array:
    some = places[:: len(places) // _CORE_SAMPLE + 1]
    core: Array = some[np.linalg.norm(some[:, None] - some, axis=2).sum(axis=1).argmin()]
    return core
