"""How well predicted labels agree with true ones."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from semspace.pipeline.ciss.decisions import Rule
from semspace.pipeline.ciss.labels import check_spellings, indicator_rows, label_lists
from semspace.pipeline.execution.resources import current
from semspace.storage.errors import InputError, listing
from semspace.storage.manifest import SpaceEntry
from semspace.storage.rows import Array
from semspace.storage.shards import Where
from semspace.storage.store import Store

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_BYTES_PER_CELL = 24


@dataclass(frozen=True)
class Evaluation:
    """`accuracy` is the share of documents whose labels are all right. `break_even` is micro."""

    documents: int
    accuracy: float
    micro_f1: float
    macro_f1: float
    break_even: float
    classes: "pd.DataFrame"  # label, documents, precision, recall, f1, break_even

    @property
    def overall(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "classes"}

    def __repr__(self) -> str:
        figures = ", ".join(f"{name} {value:.4g}" for name, value in list(self.overall.items())[1:])
        return f"<Evaluation of {self.documents:,} documents: {figures}>"


def labelled_in_store(
    store: Store, entry: SpaceEntry, where: Where | None
) -> Iterator[tuple[Array, pa.Array]]:
    """The decision values and the labels of each shard's documents that match."""
    n_trained = 0
    for shard, training in zip(
        store.shards(where), store.shards(entry.matrix["where"]), strict=True
    ):
        lists = label_lists(shard.stored_documents(["labels"]))
        kept, learnt = (
            np.ones(len(lists), bool) if rows is None else rows
            for rows in (shard.kept(), training.kept())
        )
        n_trained += int(np.count_nonzero(lists.value_lengths().to_numpy()[kept & learnt]))
        if kept.any():
            yield shard.reader.array(entry.vectors[shard.entry.name])[kept], lists.filter(kept)
    if n_trained:
        log.warning(
            f"{n_trained:,} of these documents are of the kind that the space learnt from, which "
            "flatters it. Fit with --where split=train, and evaluate with --where split=test."
        )


def evaluate(
    scored: Iterable[tuple[Array, pa.Array]], classes: list[str], rule: Rule
) -> Evaluation:
    """Documents without labels are left out. A label that the space lacks counts as missed."""
    import pandas as pd
    from sklearn import metrics

    values, lists = _collect(scored, len(classes))
    unknown = sorted(set(lists.flatten().unique().to_pylist()) - set(classes))
    names = pa.array([*classes, *unknown], pa.string())
    check_spellings([*classes, *unknown])
    if unknown:
        log.warning("The space has no class %s. Those labels count as missed.", listing(unknown))
    true = indicator_rows(names, lists).to_scipy().toarray() > 0
    spare = ((0, 0), (0, len(unknown)))
    predicted = np.pad(rule.choose(values), spare)
    values = np.pad(values - rule.thresholds, spare, constant_values=-np.inf)

    precision, recall, f1, sizes = metrics.precision_recall_fscore_support(
        true, predicted, zero_division=0
    )
    occurs = true.any(axis=0) | predicted.any(axis=0)
    table = {
        "label": names.to_pylist(),
        "documents": sizes,
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "break_even": list(map(_break_even, true.T, values.T)),
    }
    return Evaluation(
        len(true),
        float(metrics.accuracy_score(true, predicted)),
        float(metrics.f1_score(true, predicted, average="micro")),
        float(f1[occurs].mean()),
        _break_even(true.ravel(), values.ravel()),
        pd.DataFrame(table)[occurs].reset_index(drop=True),
    )


def _collect(scored: Iterable[tuple[Array, pa.Array]], n_classes: int) -> tuple[Array, pa.Array]:
    parts, n_rows = [], 0
    for values, lists in scored:
        is_labelled = lists.value_lengths().to_numpy() > 0
        parts.append((values[is_labelled], lists.filter(is_labelled)))
        n_rows += int(is_labelled.sum())
        work = f"Evaluating the first {n_rows:,} documents"
        current().reserving(_BYTES_PER_CELL * n_rows * n_classes, 0, work, ", or narrow --where")
    if not n_rows:
        raise InputError("None of these documents has a label. Check --where or --labels.")
    all_values, all_lists = zip(*parts, strict=True)
    return np.concatenate(all_values), pa.concat_arrays(all_lists)


def _break_even(true: Array, scores: Array) -> float:
    """Precision equals recall where as many are chosen as are true."""
    n_true = int(true.sum())
    if not n_true:
        return np.nan
    best = np.argpartition(scores, -n_true)[-n_true:]
    return float(np.mean(true[best] & np.isfinite(scores[best])))
