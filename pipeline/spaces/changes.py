"""What a refit did to each axis: it is the same, has moved, is new or is gone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from semspace.storage.rows import Array

STATUSES = ("same", "moved", "new", "gone")
SAME_COSINE = 0.9
SCHEMA = pa.schema(
    {
        "axis": pa.int64(),
        "name": pa.string(),
        "status": pa.string(),
        "earlier_axis": pa.int64(),
        "similarity": pa.float64(),
    }
)

_LEAST_INSIDE = 0.5  # of an axis's squared length, in the other version's space
_NAMES_LOGGED = 3


class Matching(NamedTuple):
    similarities: Array  # axes × earlier axes
    earlier: Array  # for each axis, the one that it continues, or -1
    is_gone: Array  # for each earlier axis
    same_from: float = SAME_COSINE

    @classmethod
    def of_subspaces(cls, cosines: Array) -> Matching:
        """Orthogonal axes mix freely. One is new or gone only if it is outside the other space."""
        sizes, squares = np.abs(cosines), cosines**2
        earlier = np.where(squares.sum(axis=1) < _LEAST_INSIDE, -1, sizes.argmax(axis=1))
        return cls(sizes, earlier, squares.sum(axis=0) < _LEAST_INSIDE)

    @classmethod
    def of_pairs(cls, similarities: Array, earlier: Array, same_from: float) -> Matching:
        is_gone = ~np.isin(np.arange(similarities.shape[1]), earlier)
        return cls(similarities, earlier, is_gone, same_from)

    def records(self, names: Sequence[str], earlier_names: Sequence[str]) -> list[dict[str, Any]]:
        """A row of SCHEMA for each axis, and for each that is gone."""
        rows: list[tuple[Any, ...]] = []
        for axis, earlier in enumerate(self.earlier.tolist()):
            if earlier < 0:
                rows.append((axis, names[axis], "new", None, self.similarities[axis].max()))
            else:
                similarity = self.similarities[axis, earlier]
                status = "same" if earlier == axis and similarity >= self.same_from else "moved"
                rows.append((axis, names[axis], status, earlier, similarity))
        for earlier in np.flatnonzero(self.is_gone).tolist():
            similarity = self.similarities[:, earlier].max()
            rows.append((None, earlier_names[earlier], "gone", earlier, similarity))
        rounded = ((*row[:-1], round(float(row[-1]), 4)) for row in rows)
        return [dict(zip(SCHEMA.names, row, strict=True)) for row in rounded]


def describe(records: Sequence[dict[str, Any]]) -> str:
    """In one line, with the first names of the new and the gone."""
    parts = []
    for status in STATUSES:
        names = [repr(record["name"]) for record in records if record["status"] == status]
        shown = ", ".join(names[:_NAMES_LOGGED] + ["..."] * (len(names) > _NAMES_LOGGED))
        is_named = names and status in ("new", "gone")
        label = "moved or mixed" if status == "moved" else status
        parts.append(f"{len(names)} {label}" + (f" ({shown})" if is_named else ""))
    return ", ".join(parts)
