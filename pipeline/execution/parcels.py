"""Functions and items as bytes, which a scheduler passes on without importing or copying them."""

import pickle
from typing import Any

import cloudpickle
import numpy as np

from semspace.storage.rows import Array

Parcel = list[Array]
"""A pickle, then the buffers of the arrays in it."""


def pack(value: Any) -> Parcel:
    buffers: list[pickle.PickleBuffer] = []
    pickled = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return [np.frombuffer(part, np.uint8) for part in (pickled, *(b.raw() for b in buffers))]


def unpack(parcel: Parcel) -> Any:
    return pickle.loads(parcel[0].data, buffers=parcel[1:])


def call(function: Parcel, *arguments: Any) -> Any:
    return unpack(function)(*arguments)
