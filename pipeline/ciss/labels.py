"""The labels that a classifier learns from, out of a store or out of scikit-learn's `y`."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.pipeline.execution import graphs
from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.storage.errors import InputError, listing
from semspace.storage.rows import Array, Rows
from semspace.storage.shards import Shard
from semspace.storage.tables import LABELS, contiguous

log = logging.getLogger(__name__)

MAX_CLASSES = 20_000


@dataclass(frozen=True)
class Labels:
    """The classes, and for each block of a matrix a function that gives its rows × classes."""

    classes: Array
    sizes: Array
    n_labelled: Sequence[int]  # by block
    readers: Sequence[Callable[[], Rows]]
    is_multilabel: bool
    blank_is_negative: bool = False

    def __post_init__(self) -> None:
        if not sum(self.n_labelled):
            raise InputError(
                "None of the documents to learn from has a label. Name the column of labels with "
                "--labels when you ingest, and check --where."
            )
        check_spellings(self.classes.tolist())
        if len(self.classes) < 2:
            raise InputError(
                f"There is only one class, {listing(self.classes)}, and documents without a label "
                "are not taken as its opposite. Label some documents of another class."
            )
        if len(self.classes) > MAX_CLASSES:
            raise InputError(
                f"There are {len(self.classes):,} different labels, and the limit is "
                f"{MAX_CLASSES:,}. Check that --labels names the right column."
            )

    @classmethod
    def of_shards(cls, matrix: ShardedMatrix) -> Self:
        sizes, n_labelled, n_several = class_sizes(matrix)
        if any(n_several):
            share = f"{sum(n_several):,} of {sum(n_labelled):,}"
            log.info("%s documents have several labels, so any document may get several", share)
        names = sorted(sizes)
        listed = pa.array(names, pa.string())
        readers = [partial(stored_labels, listed, shard) for shard in matrix.locations]
        by_name = np.array([sizes[name] for name in names])
        return cls(np.array(names, object), by_name, n_labelled, readers, any(n_several))

    @classmethod
    def of_targets(cls, y: Any, matrix: ShardedMatrix) -> Self:
        """From a label for each row, a list of labels for each row, or an indicator matrix."""
        classes, indicator, is_multilabel, blank_is_negative = _encode(y)
        if indicator.shape[0] != matrix.shape[0]:
            raise InputError(f"X has {matrix.shape[0]:,} rows, and y {indicator.shape[0]:,}.")
        whole = Rows(indicator.indptr, indicator.indices, indicator.data, len(classes))
        ends = np.cumsum([block.n_rows for block in matrix.blocks])
        blocks = [whole.take(rows) for rows in np.split(np.arange(ends[-1]), ends[:-1])]
        n_labelled = [len(labelled_rows(block, blank_is_negative)) for block in blocks]
        sizes = np.bincount(whole.indices, minlength=len(classes))
        readers = [partial(Rows._make, block) for block in blocks]
        return cls(classes, sizes, n_labelled, readers, is_multilabel, blank_is_negative)


def class_sizes(matrix: ShardedMatrix) -> tuple[Counter[str], Sequence[int], Sequence[int]]:
    """Of a store's matrix. Also each shard's rows with a label, and with several."""
    counted = graphs.map_items(_count, matrix.locations, matrix.resources)
    counts, n_labelled, n_several = zip(*counted, strict=True)
    return sum(counts, Counter[str]()), n_labelled, n_several


def labelled_rows(labels: Rows, blank_is_negative: bool) -> Array:
    return np.flatnonzero((np.diff(labels.indptr) > 0) | blank_is_negative)


def label_lists(documents: pa.Table) -> pa.Array:
    """The labels of each row. A table without them has none."""
    has_labels = "labels" in documents.column_names
    column = contiguous(documents["labels"]) if has_labels else pa.nulls(len(documents))
    return column.cast(LABELS).fill_null([])


def stored_labels(names: pa.Array, shard: Shard) -> Rows:
    return indicator_rows(names, label_lists(shard.documents(["labels"])))


def indicator_rows(names: pa.Array, lists: pa.Array) -> Rows:
    """Rows × classes. A label that is listed twice counts once, and an unknown one not at all."""
    columns = pc.index_in(lists.flatten(), names).fill_null(-1).to_numpy()
    cells = pc.list_parent_indices(lists).to_numpy() * len(names) + columns
    rows, columns = np.divmod(np.unique(cells[columns >= 0]), max(len(names), 1))
    indptr = np.searchsorted(rows, np.arange(len(lists) + 1)).astype(np.int32)
    return Rows(indptr, columns.astype(np.int32), np.ones(len(rows), np.float32), len(names))


def check_spellings(names: Iterable[object]) -> None:
    spellings = defaultdict(list)
    for name in names:
        spellings["".join(str(name).split()).casefold()].append(name)
    if clashes := [name for same in spellings.values() if len(same) > 1 for name in same]:
        raise InputError(
            f"Some labels differ only in case or spaces: {listing(clashes)}. "
            "Spell each class in one way in the inputs."
        )


def _count(shard: Shard) -> tuple[Counter[str], int, int]:
    lists = label_lists(shard.documents(["labels"]))
    names = lists.flatten().unique()
    rows = indicator_rows(names, lists)
    sizes, lengths = np.bincount(rows.indices).tolist(), np.diff(rows.indptr)
    counts = Counter(dict(zip(names.to_pylist(), sizes, strict=True)))
    return counts, int(np.count_nonzero(lengths)), int(np.count_nonzero(lengths > 1))


def _encode(y: Any) -> tuple[Array, Any, bool, bool]:
    import scipy.sparse
    from sklearn.preprocessing import MultiLabelBinarizer
    from sklearn.utils import assert_all_finite
    from sklearn.utils.multiclass import check_classification_targets, is_multilabel
    from sklearn.utils.validation import column_or_1d

    if _holds_lists_of_names(y):
        binarizer = MultiLabelBinarizer(sparse_output=True)
        indicator = binarizer.fit_transform(y)
        return binarizer.classes_, indicator, bool(np.diff(indicator.indptr).max() > 1), False
    try:
        y = y if scipy.sparse.issparse(y) else np.asarray(y)
    except ValueError:
        raise InputError(
            "Lists of labels must hold strings. Or pass an indicator matrix."
        ) from None
    if is_multilabel(y):
        indicator = scipy.sparse.csr_array(y) != 0
        return np.arange(indicator.shape[1]), indicator, True, True
    assert_all_finite(y := column_or_1d(y, warn=True), input_name="y")
    check_classification_targets(y)
    classes, columns = np.unique(y, return_inverse=True)
    return classes, scipy.sparse.eye_array(len(classes), format="csr")[columns], False, False


def _holds_lists_of_names(y: Any) -> bool:
    return (isinstance(y, list | tuple) or getattr(y, "ndim", None) == 1) and all(
        isinstance(row, list | tuple | set | np.ndarray) and all(isinstance(n, str) for n in row)
        for row in y
    )
