"""How well a space's scores agree with people's judgements of pairs."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from semspace.storage.errors import InputError, listing
from semspace.storage.inputs.pairs import Pair
from semspace.storage.rows import Array

log = logging.getLogger(__name__)


def agreement(
    pairs: Sequence[Pair], places: dict[str, int], score: Callable[[Array, Array], Array]
) -> dict[str, Any]:
    """`places` numbers the names that the space knows, and `score` takes those numbers."""
    from scipy.stats import pearsonr, spearmanr

    known = [pair for pair in pairs if pair.first in places and pair.second in places]
    unknown = sorted({name for pair in pairs for name in pair[:2]} - places.keys())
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
