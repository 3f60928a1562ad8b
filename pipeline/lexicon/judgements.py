"""How well a space's scores agree with people's judgements of pairs."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from semspace.pipeline.neighbours import Points
from semspace.pipeline.spaces.geometry import Geometry
from semspace.storage.errors import InputError, listing
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.inputs.pairs import Pair, read_pairs
from semspace.storage.inputs.streaming import Inputs
from semspace.storage.rows import Array
from semspace.storage.store import PathLike
from semspace.storage.tables import TEXT

log = logging.getLogger(__name__)


def of_words(geometry: Geometry, path: PathLike, reading: dict[str, Any]) -> dict[str, Any]:
    pairs = read_pairs(path, ReadOptions.of(**reading))
    found = {word: geometry.find_column(word) for word in _names(pairs)}
    columns = {word: column for word, column in found.items() if column >= 0}
    return _agreement(pairs, columns, geometry.pair_scores)


def of_documents(
    geometry: Geometry, path: PathLike, inputs: Inputs | None, reading: dict[str, Any]
) -> dict[str, Any]:
    """With inputs, the options for reading are theirs."""
    compared = geometry.comparing()
    pairs = read_pairs(path, ReadOptions.of(**(reading if inputs is None else {})))
    wanted = pa.array(_names(pairs), TEXT)
    found = (
        geometry.documents.with_ids(wanted)
        if inputs is None
        else geometry.placed(inputs, reading, wanted)
    )
    vectors: dict[str, Array] = {}
    for table, block in found:
        vectors |= zip(table["id"].to_pylist(), block, strict=True)

    def score(first: Array, second: Array) -> Array:
        points = Points.of(compared(np.array(list(vectors.values()))))
        return points.cosines_of_pairs(first, second)

    return _agreement(pairs, {id_: place for place, id_ in enumerate(vectors)}, score)


def _names(pairs: Sequence[Pair]) -> list[str]:
    return sorted({name for pair in pairs for name in pair[:2]})


def _agreement(
    pairs: Sequence[Pair], places: dict[str, int], score: Callable[[Array, Array], Array]
) -> dict[str, Any]:
    """`places` numbers the names that the space knows, and `score` takes those numbers."""
    from scipy.stats import pearsonr, spearmanr

    known = [pair for pair in pairs if pair.first in places and pair.second in places]
    unknown = [name for name in _names(pairs) if name not in places]
    if len(known) < 3:
        missing = f" It lacks {listing(unknown, 5)}." if unknown else ""
        raise InputError(
            f"The space knows {len(known)} of the pairs, too few to correlate.{missing}"
        )
    if unknown:
        log.warning("Left out %d pairs with %s", len(pairs) - len(known), listing(unknown))
    first, second, judgements = zip(*known, strict=True)
    scores = score(*(np.array([places[name] for name in side]) for side in (first, second)))
    scores = np.nan_to_num(scores)
    if not (np.ptp(scores) and np.ptp(judgements)):
        raise InputError("All the pairs have the same score or judgement, so nothing correlates.")
    return {
        "pairs": len(pairs),
        "scored": len(known),
        "spearman": float(spearmanr(scores, judgements).statistic),
        "pearson": float(pearsonr(scores, judgements).statistic),
    }
