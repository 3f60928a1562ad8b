"""Functions and items as bytes, which a scheduler passes on without importing semspace."""

import pickle
import threading
import weakref
from typing import Any

import cloudpickle
import numpy as np

from semspace.pipeline.execution.buffers import aligned_empty
from semspace.pipeline.execution.jit import always_compile
from semspace.storage.rows import Array

Parcel = list[Array]
"""A pickle, then the large buffers that it refers to."""

_LARGE_BYTES = 1 << 16

_lock = threading.Lock()
_functions: dict[int, Any] = {}


def pack(value: Any) -> Parcel:
    buffers = []

    def is_pickled(buffer: pickle.PickleBuffer) -> bool:
        if is_large := buffer.raw().nbytes >= _LARGE_BYTES:
            buffers.append(buffer.raw())
        return not is_large

    pickled = cloudpickle.dumps(value, protocol=5, buffer_callback=is_pickled)
    return [np.frombuffer(part, np.uint8) for part in (pickled, *buffers)]


def unpack(parcel: Parcel) -> Any:
    return pickle.loads(parcel[0].data, buffers=map(_aligned, parcel[1:]))


def is_large(parcel: Parcel) -> bool:
    return sum(map(len, parcel)) >= _LARGE_BYTES


def call(function: Parcel, *arguments: Any) -> Any:
    """The tasks of a worker share one unpacked function, for as long as it holds the parcel."""
    always_compile()
    key = id(function[0])
    with _lock:
        if key not in _functions:
            _functions[key] = unpack(function)
            weakref.finalize(function[0], _functions.pop, key)
    return _functions[key](*arguments)


def _aligned(buffer: Array) -> Array:
    """The network leaves a buffer at any address, and kernels are faster on whole cache lines."""
    copy = aligned_empty(buffer.shape, buffer.dtype)
    copy[:] = buffer
    return copy
