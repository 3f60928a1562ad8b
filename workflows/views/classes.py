"""The figure of a classifier's mistakes."""

import numpy as np
import plotly.graph_objects as go

from semspace.pipeline.ciss.evaluation import Evaluation
from semspace.workflows.views import style
from semspace.workflows.views.style import finished, plain

_MOST_CLASSES, _MOST_NUMBERED = 40, 24


def confusion(evaluation: Evaluation, which: str) -> go.Figure:
    """`which` says what documents were evaluated."""
    classes = evaluation.classes.nlargest(_MOST_CLASSES, "documents").sort_index()
    names = classes["label"].tolist()
    cells = evaluation.confusions.set_index(["label", "predicted"])["documents"]
    cells = cells[cells.index.isin(names, 0) & cells.index.isin(names, 1)]
    counts = np.zeros((len(names), len(names)), int)
    for (label, predicted), n_documents in cells.items():
        counts[names.index(label), names.index(predicted)] = n_documents
    grid = go.Heatmap(
        z=counts / np.maximum(classes[["documents"]].to_numpy(), 1),
        text=[[f"{n:,}" if n else "" for n in row] for row in counts],
        texttemplate="%{text}" if len(names) <= _MOST_NUMBERED else None,
        textfont_size=9 if len(names) > 12 else 11,
        hovertext=[
            [
                f"{n:,} of {plain(label)}, taken for {plain(p)}"
                for p, n in zip(names, row, strict=True)
            ]
            for label, row in zip(names, counts, strict=True)
        ],
        **style.share_cells("Share of the true class", 1),
    )
    note = f"On {which}. Accuracy {evaluation.accuracy:.3f}, macro F1 {evaluation.macro_f1:.3f}."
    if len(names) < len(evaluation.classes):
        note += f" The {len(names)} largest of {len(evaluation.classes):,} classes."
    figure = finished(go.Figure(grid), "Confusion matrix", note, **style.square_grid(names))
    return figure.update_layout(xaxis_title="Predicted", yaxis_title="True")
