"""Memory for the arrays of kernels."""

import math
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from semspace.storage.rows import Array

CACHE_LINE = 64
LANES = 32
"""Numbers that are handled as one value. As float32 they are two cache lines."""

_LEAST_RECYCLED = 1 << 20

_pools: list[defaultdict[int, list[Array]]] = []  # of each block that recycles: buffers by size


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """An array that starts on a cache line, so that a term's lanes touch as few as they can."""
    n_bytes = math.prod(shape) * dtype.itemsize
    buffer = _bytes(n_bytes + CACHE_LINE)
    start = -buffer.ctypes.data % CACHE_LINE
    return buffer[start : start + n_bytes].view(dtype).reshape(shape)


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    (array := aligned_empty(shape, dtype)).fill(0)
    return array


@contextmanager
def recycling() -> Iterator[None]:
    """Within this block, aligned arrays reuse the memory of those that are gone.

    Each pass makes results as large as the model. The allocator would hand their pages back to the
    system, and faulting them in again can take a third of a pass.
    """
    _pools.append(pool := defaultdict[int, list[Array]](list))
    try:
        yield
    finally:
        _pools[:] = [other for other in _pools if other is not pool]
        for free in list(pool.values()):
            free.clear()


def _bytes(n_bytes: int) -> Array:
    if n_bytes < _LEAST_RECYCLED or not (pools := _pools[-1:]):
        return np.empty(n_bytes, np.uint8)
    free = pools[0][n_bytes]
    try:
        memory = free.pop()
    except IndexError:
        memory = np.empty(n_bytes, np.uint8)
    lent = np.frombuffer(memory.data, np.uint8)  # every view of it keeps it alive
    weakref.finalize(lent, free.append, memory)
    return lent
