"""Figures of a corpus's profile, and of how a fit went."""

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from semspace.pipeline.plsa.space import PLSASpace
from semspace.pipeline.spaces import profiles
from semspace.pipeline.spaces.space import Space
from semspace.storage.errors import InputError
from semspace.storage.store import Store
from semspace.workflows.views.style import BLUE, ORANGE, finished

_N_RANKS, _N_LENGTHS = 400, 60
_SHOWN_LENGTHS = 0.99  # of the documents; a few huge ones would squeeze the rest into one bar


def profile(store: Store) -> go.Figure:
    figure = make_subplots(1, 2, horizontal_spacing=0.12)
    counts, n_terms = (column[::-1] for column in profiles.term_counts(store))
    ranks = np.unique(np.geomspace(1, n_terms.sum(), _N_RANKS).round().astype(int))
    by_rank = counts[np.searchsorted(np.cumsum(n_terms), ranks)]
    hover = "rank %{x:,}: %{y:,} times<extra></extra>"
    figure.add_scatter(x=ranks, y=by_rank, mode="lines", line_color=BLUE, hovertemplate=hover)
    figure.update_xaxes(title="Rank of the term", type="log", dtick=1, col=1)
    figure.update_yaxes(title="Occurrences", type="log", dtick=1, col=1)

    lengths, n_documents = profiles.document_lengths(store)
    median, last = np.quantile(
        lengths, [0.5, _SHOWN_LENGTHS], weights=n_documents, method="inverted_cdf"
    )
    width, is_shown = last // _N_LENGTHS + 1, lengths <= last
    heights = np.bincount(lengths[is_shown] // width, n_documents[is_shown])
    figure.add_bar(
        x=np.arange(len(heights)) * width + (width - 1) / 2,
        y=heights,
        marker_color=BLUE,
        hovertemplate="about %{x:,.0f} tokens: %{y:,} documents<extra></extra>",
        row=1,
        col=2,
    )
    figure.update_xaxes(title="Tokens in the document", showgrid=False, col=2)
    figure.update_yaxes(title="Documents", col=2)
    note = (
        f"All {n_terms.sum():,} terms and {n_documents.sum():,} documents, without stop words. "
        f"The median length is {median:,}"
    )
    if n_longer := n_documents[~is_shown].sum():
        note += f"; {n_longer:,} longer than {last:,} are off the chart, up to {lengths[-1]:,}"
    return finished(figure, "Term frequencies and document lengths", f"{note}.", 400, bargap=0.08)


def singular_values(space: Space) -> go.Figure:
    if "singular_values" not in space.entry.arrays:
        raise InputError(f"{space.name!r} has no singular values. Ask an LSA or word space.")
    values = space.geometry.array("singular_values")
    note = f"The {len(values):,} axes of {space.name}"
    if norm := space.entry.facts.get("frobenius_norm"):
        note += f" keep {np.sum((values / norm) ** 2):.1%} of the matrix's sum of squares"
    line = go.Scatter(
        y=values,
        mode="lines+markers",
        marker_size=4,
        hovertemplate="axis %{x}: %{y:.4g}<extra></extra>",
    )
    return finished(
        go.Figure(line),
        "Singular values",
        f"{note}.",
        380,
        xaxis={"title": "Axis", "dtick": 1 if len(values) < 12 else None},
        yaxis={"title": "Singular value", "rangemode": "tozero"},
    )


def convergence(space: PLSASpace) -> go.Figure:
    figure, history = go.Figure(), space.history
    lines = (
        ("perplexity", "Training", BLUE, "solid"),
        ("held_out_perplexity", "Held out", ORANGE, "dash"),
    )
    for start, passes in history.groupby("start"):
        for column, name, colour, dash in lines:
            if passes[column].notna().any():
                figure.add_scatter(
                    x=passes["pass"].to_numpy(),
                    y=passes[column].to_numpy(),
                    customdata=passes["beta"].to_numpy(),
                    name=name,
                    legendgroup=name,
                    showlegend=not start,
                    mode="lines+markers",
                    line={"color": colour, "dash": dash},
                    hovertemplate="pass %{x}, β %{customdata:.2f}: %{y:,.1f}",
                )
    n_starts = history["start"].nunique()
    starts = f", from each of {n_starts} starts" if n_starts > 1 else ""
    return finished(
        figure,
        "Convergence of EM",
        f"The perplexity of {space.name} at each pass{starts}. Lower is better.",
        380,
        xaxis={"title": "Pass", "dtick": 1 if history["pass"].max() < 12 else None},
        yaxis={"title": "Perplexity", "tickformat": ",~r"},
        showlegend=True,
        legend={"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
    )
