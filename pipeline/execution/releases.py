"""Telling whether a worker has the same semspace as the driver."""

import functools
import importlib.metadata
from collections.abc import Callable
from pathlib import Path
from typing import Any

import xxhash

from semspace import pipeline, storage

MISMATCH = "semspace differs"


@functools.cache
def release() -> str:
    """The version and a digest of the code that tasks run, since git installs share a version."""
    digest = xxhash.xxh32()
    for package in (pipeline, storage):
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
    return f"semspace {importlib.metadata.version('semspace')} (code {digest.hexdigest()})"


@functools.cache
def guard() -> Callable[..., Any]:
    """A function that runs pickled work, or raises ImportError(MISMATCH, address, release).

    It is nested so that it travels by value, and so runs on a worker without semspace.
    """
    wanted = release()

    def guarded(function: Any = None, *arguments: Any) -> Any:
        from importlib import import_module, util

        from distributed import get_worker

        try:
            found = import_module("semspace.pipeline.execution.releases").release()
        except ImportError:
            found = "another semspace" if util.find_spec("semspace") else "no semspace"
        if found != wanted:
            raise ImportError(MISMATCH, get_worker().address, found)
        return import_module("semspace.pipeline.execution.parcels").call(function, *arguments)

    return guarded
