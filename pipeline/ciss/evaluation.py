"""How well predicted labels agree with true ones."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from semspace.pipeline.ciss.decisions import Rule
from semspace.pipeline.ciss.geometry import CISSGeometry
from semspace.pipeline.ciss.labels import check_spellings, indicator_rows, label_lists
from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.resources import current
from semspace.pipeline.spaces.placed import Block, drawn
from semspace.storage.errors import InputError, listing
from semspace.storage.manifest import SpaceEntry
from semspace.storage.rows import Array
from semspace.storage.shards import Shard, Where
from semspace.storage.store import Store

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_BYTES_PER_CELL = 24
_MOST_CELLS = 5_000_000  # documents × classes, for a picture


@dataclass(frozen=True)
class Evaluation:
    """`accuracy` is the share of documents whose labels are all right. `break_even` is micro."""

    documents: int
    accuracy: float
    micro_f1: float
    macro_f1: float
    break_even: float
    classes: "pd.DataFrame"  # label, documents, precision, recall, f1, break_even
    confusions: "pd.DataFrame"  # label, predicted, documents

    @property
    def overall(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, int | float)}

    def __repr__(self) -> str:
        figures = ", ".join(f"{name} {value:.4g}" for name, value in list(self.overall.items())[1:])
        return f"<Evaluation of {self.documents:,} documents: {figures}>"


def labelled_in_store(
    store: Store, entry: SpaceEntry, where: Where | None
) -> Iterator[tuple[Array, pa.Array]]:
    """The decision values and the labels of each shard's documents that match."""
    n_trained = 0
    for shard in store.shards(where):
        left_out, labelled, lists = _labelled_rows(entry.matrix["where"], shard)
        n_trained += int(np.count_nonzero(labelled & ~left_out))
        if labelled.any():
            values = shard.reader.array(entry.vectors[shard.entry.name])
            yield values[labelled], lists.filter(labelled)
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

    sizes, n_chosen, n_right = (own.sum(axis=0) for own in (true, predicted, true & predicted))
    f1, occurs = 2 * n_right / np.maximum(sizes + n_chosen, 1), sizes + n_chosen > 0
    table = {
        "label": names.to_pylist(),
        "documents": sizes,
        "precision": n_right / np.maximum(n_chosen, 1),
        "recall": n_right / np.maximum(sizes, 1),
        "f1": f1,
        "break_even": list(map(_break_even, true.T, values.T, strict=True)),
    }
    return Evaluation(
        len(true),
        float((true == predicted).all(axis=1).mean()),
        float(2 * n_right.sum() / (sizes + n_chosen).sum()),
        float(f1[occurs].mean()),
        _break_even(true.ravel(), values.ravel()),
        pd.DataFrame(table)[occurs].reset_index(drop=True),
        pd.DataFrame(_confusions(true, predicted, values, np.array(table["label"], object))),
    )


def evaluate_stored(geometry: CISSGeometry, where: Where | None = None) -> tuple[Evaluation, str]:
    """On the labelled documents that match, or else those that the fit left out, or else all.

    Of very many it takes a sample. The words that it returns say which documents these are.
    """
    blocks, resources = geometry.documents.matching(where), geometry.documents.resources
    split = partial(_labelled_rows, geometry.entry.matrix["where"])
    n_left_out, n_all = np.sum(graphs.map_items(partial(_sizes, split), blocks, resources), axis=0)
    is_held_out = bool(n_left_out) and (not where or n_left_out == n_all)
    n_chosen = n_left_out if is_held_out else n_all
    share = _MOST_CELLS / max(n_chosen * len(geometry.axis_names()), 1)
    scored = graphs.map_items(partial(_scored, split, is_held_out, share), blocks, resources)
    result = evaluate(scored, geometry.axis_names(), geometry.rule)
    which = f"{n_chosen:,} documents" + (
        " that the fit left out"
        if is_held_out
        else f", {'some of ' * bool(n_left_out)}which it learnt from, so this flatters it"
    )
    return result, which if share >= 1 else f"a random sample of {result.documents:,} of {which}"


def _labelled_rows(learnt_from: Where | None, shard: Shard) -> tuple[Array, Array, pa.Array]:
    """Which stored rows have labels and were left out of the fit, which have labels, and those."""
    lists = label_lists(shard.stored_documents(["labels"]))
    kept, learnt = (
        np.ones(len(lists), bool) if rows is None else rows
        for rows in (shard.kept(), replace(shard, where=learnt_from).kept())
    )
    labelled = kept & (lists.value_lengths().to_numpy() > 0)
    return labelled & ~learnt, labelled, lists


def _sizes(split: Callable[[Shard], Any], block: Block) -> list[int]:
    return [int(rows.sum()) for rows in split(block[0])[:2]]


def _scored(
    split: Callable[[Shard], Any], is_held_out: bool, share: float, block: Block
) -> tuple[Array, pa.Array]:
    left_out, labelled, lists = split(block[0])
    is_drawn = drawn(block, len(lists), share)
    chosen = (left_out if is_held_out else labelled) & is_drawn
    return block[0].reader.array(block[1])[chosen], lists.filter(chosen)


def _confusions(true: Array, predicted: Array, scores: Array, names: Array) -> dict[str, Array]:
    """A label that was missed counts as taken for the best of those that were predicted."""
    rows, labels = np.nonzero(true)
    best = np.where(predicted, scores, -np.inf).argmax(axis=1)
    taken_for = np.where(predicted[rows, labels], labels, best[rows])
    pairs, counts = np.unique_counts(labels * len(names) + taken_for)
    first, second = np.divmod(pairs, len(names))
    return {"label": names[first], "predicted": names[second], "documents": counts}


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
