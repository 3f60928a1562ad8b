"""The options of a fit's matrix: each kind's defaults, and what it refuses."""

from typing import Any

from semspace.pipeline.matrices.vocabulary import MatrixOptions
from semspace.pipeline.spaces.space import Space
from semspace.storage.errors import InputError, listing

_BESIDE_A_BASE = ("on", "where", "partitions")


def fit_options(kind: type[Space], given: dict[str, Any]) -> dict[str, Any]:
    """All that the fit decides. A space that learns in another has the rest from that one."""
    if on := given.get("on"):
        if kind.kind != "ciss":
            raise InputError(
                f"Only CISS can learn in another space. Leave out --on for {kind.kind}."
            )
        if unused := [key for key in given if key not in _BESIDE_A_BASE]:
            raise InputError(
                f"With --on, the matrix is that of {on!r}. Leave out {listing(unused)}."
            )
    settings: dict[str, Any] = {"max_terms": kind.default_max_terms} | given
    options = MatrixOptions(settings.pop("weighting", None) or kind.default_weighting, **settings)
    if kind.kind == "bm25" and options.weighting != kind.default_weighting:
        raise InputError("BM25 weighs raw counts itself. Leave out --weighting.")
    return {key: value for key, value in vars(options).items() if not on or key in _BESIDE_A_BASE}
