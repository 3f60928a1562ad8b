"""Figures of how a few terms relate."""

from collections.abc import Iterable

import numpy as np
import plotly.graph_objects as go
from scipy.cluster import hierarchy

from semspace.pipeline.rieger.space import RiegerSpace
from semspace.pipeline.spaces.space import Space
from semspace.storage.errors import InputError
from semspace.storage.rows import Array
from semspace.workflows.views import style
from semspace.workflows.views.style import BLUE, HIDDEN, ORANGE, finished, plain

_NEAREST = 0.65  # of the way to the rim
_SMALL = f"color:{style.GREY};font-size:10px"
_USUAL_TERMS, _MOST_NUMBERED = 30, 12


def neighbourhood(space: Space, term: str, n: int) -> go.Figure:
    near = space.similar_terms(term, n)
    if near.empty:
        raise InputError(f"The term {term!r} has no neighbours in {space.name!r}. Name another.")
    _, columns = space.geometry.named(near["term"])
    mutual, scores = space.geometry.term_scoring()(columns)[:, columns], near["score"].to_numpy()
    # Down the left side and up the right, a line for each, so that no names collide.
    turns = (np.argsort(_like_by_like(mutual)) + 0.5) / len(columns)
    y, is_left = np.abs(4 * turns - 2) - 1, turns < 0.5
    reach = 1 - (1 - _NEAREST) * (scores - scores.min()) / (np.ptp(scores) or 1)
    x = np.where(is_left, -1, 1) * reach * np.sqrt(1 - 0.7 * y**2)

    spokes = style.segments(np.column_stack([np.zeros((len(x), 2)), x, y]))
    figure = go.Figure(go.Scatter(**spokes, line={"color": "#c3c9d1", "width": 1}))
    figure.add_scatter(
        x=x,
        y=y,
        text=[
            f" {plain(form, 24)} <span style='{_SMALL}'>{score:.2f}</span> "
            for form, score in zip(near["term"], scores, strict=True)
        ],
        textposition=np.where(is_left, "middle left", "middle right"),
        textfont={"size": 14, "shadow": style.HALO},
        mode="markers+text",
        marker={"color": BLUE, "size": 7 + 9 * (1 - reach) / (1 - _NEAREST), "opacity": 1},
        cliponaxis=False,
        hoverinfo="skip",
    )
    centre = style.tag((0, 0), str(term)) | {"font": {"size": 20, "color": ORANGE}}
    note = (
        f"Its {len(near)} nearest terms in {space.name}, with scores. Larger dots are nearer, "
        "and like terms are side by side."
    )
    return finished(
        figure,
        f"Around “{term}”",
        note,
        220 + 14 * len(near),
        annotations=[centre | {"bgcolor": "white", "borderpad": 6}],
        xaxis=HIDDEN | {"range": [-1.6, 1.6]},
        yaxis=HIDDEN | {"range": [-1.05, 1.05]},
    )


def alpha(space: RiegerSpace, terms: Iterable[str] | None) -> go.Figure:
    """Terms that a caller names keep their order."""
    table = space.alpha(space.terms[:_USUAL_TERMS] if terms is None else terms)
    if terms is None:
        order = _like_by_like(table.to_numpy())
        table = table.iloc[order, order]
    values, names = table.to_numpy().copy(), list(map(plain, table.index))
    np.fill_diagonal(values, np.nan)  # always 1, and it would drown the rest
    reach = float(np.nanmax(np.abs(values), initial=0)) or 1
    grid = go.Heatmap(
        z=values,
        zmin=-reach,
        zmax=reach,
        colorscale="RdBu",
        colorbar=style.colour_bar("α"),
        hovertext=[[f"{first} and {second}" for second in names] for first in names],
        hovertemplate="%{hovertext}: %{z:.3f}<extra></extra>",
        texttemplate="%{text}" if len(names) <= _MOST_NUMBERED else None,
        text=[["" if np.isnan(v) else f"{v:.2f}" for v in row] for row in values],
        hoverongaps=False,
        xgap=1,
        ygap=1,
    )
    which = f"The {len(names)} commonest terms" if terms is None else "Terms"
    note = f"{which} of {space.name}. Blue pairs occur together, and red pairs avoid each other."
    return finished(go.Figure(grid), "Affinity α", note, **style.square_grid(table.index))


def _like_by_like(similarities: Array) -> Array:
    """An order in which similar items are side by side."""
    if len(similarities) < 3:
        return np.arange(len(similarities))
    pairs = similarities[np.triu_indices(len(similarities), 1)].astype(float)
    tree = hierarchy.linkage(pairs.max() - pairs, "average", optimal_ordering=True)
    order: Array = hierarchy.leaves_list(tree)
    return order
