"""Where LSA places documents and terms."""

from collections.abc import Callable
from functools import partial

import numpy as np

from semspace.pipeline.matrices.products import project
from semspace.pipeline.spaces.geometry import Geometry
from semspace.storage.errors import check_range
from semspace.storage.rows import Array, Rows


def check_exponent(exponent: object) -> None:
    check_range("exponent", exponent, -2, 2)  # further out, float32 overflows


def fold_in(axes: Array, scale: Array, rows: Rows) -> Array:
    vectors = project(axes, rows)
    vectors *= scale.astype(np.float32)
    return vectors


class LSAGeometry(Geometry):
    """Documents are at xUΣ^exponent, and terms at UΣ."""

    def fold_in(self) -> Callable[[Rows], Array]:
        scale = self.array("singular_values") ** self.entry.parameters["exponent"]
        return partial(fold_in, self.array("components"), scale)

    def term_points(self, exponent: float = 1.0) -> Array:
        check_exponent(exponent)
        points: Array = self.array("components") * self._powers(exponent)
        return points

    def rescaling(self, exponent: float | None) -> Array | None:
        """What takes the stored vectors to another exponent."""
        own = self.entry.parameters["exponent"]
        if exponent in (None, own):
            return None
        check_exponent(exponent)
        return self._powers(exponent - own)

    def _powers(self, exponent: float) -> Array:
        return (self.array("singular_values") ** exponent).astype(np.float32)
