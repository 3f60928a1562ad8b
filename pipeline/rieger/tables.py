"""Reading α and δ. α is kept in bands of rows, and δ in the tiles on and above its diagonal."""

from collections.abc import Callable
from functools import partial

import numpy as np

from semspace.storage.rows import Array
from semspace.storage.tiles import Tiles


def alpha_rows(alpha: Tiles, size: int, terms: Array) -> Array:
    return _rows(lambda band, rows: alpha[str(band)][rows], size, terms)


def delta_rows(delta: Tiles, size: int, terms: Array) -> Array:
    """The meaning points of some terms."""
    return _rows(partial(_delta_band, delta), size, terms)


def _delta_band(delta: Tiles, band: int, rows: Array) -> Array:
    n_bands = sum(name.startswith("0-") for name in delta.parts)
    left = [delta[f"{other}-{band}"].T[rows] for other in range(band)]
    return np.hstack([*left, *(delta[f"{band}-{other}"][rows] for other in range(band, n_bands))])


def _rows(read: Callable[[int, Array], Array], size: int, terms: Array) -> Array:
    bands, rows = np.divmod(terms, size)
    parts = [read(band, rows[bands == band]) for band in np.unique(bands).tolist()]
    return np.concatenate(parts)[np.argsort(np.argsort(bands, kind="stable"))]
