"""Kernels: plain Python functions that numba compiles when they are first needed."""

import functools
import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)


# Loading numba and a cached kernel takes as long as interpreting several times this many steps.
_INTERPRETED_STEPS = 50_000

_loading = threading.Lock()
_is_exact = threading.Event()

always_compile = _is_exact.set
"""Call this before work that is stored. A kernel's source rounds differently from its compiled
form, and the result must not depend on what the process has done before."""


class Kernel[**P, R]:
    """A function that runs compiled and without the GIL. Importing it does not import numba."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self._dispatcher: Any = None
        self._steps = 0

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if not self._dispatcher:  # else it would wait while another kernel loads
            with _loading:
                self._dispatcher = self._dispatcher or _dispatcher_of(self._function)
        result: R = self._dispatcher(*args, **kwargs)
        return result

    def sized(self, steps: int) -> Callable[P, R]:
        """The kernel, or its source while it has had so little work that this is faster.

        It lets a process answer a query without loading numba.
        """
        self._steps += steps
        is_small = self._steps <= _INTERPRETED_STEPS
        return self._function if is_small and not (self._dispatcher or _is_exact.is_set()) else self


def _dispatcher_of(function: Callable[..., Any]) -> Any:
    import filelock
    import numba

    _announce_compiling()
    # Contraction fuses multiply and add, and unlike full fastmath keeps the order of sums.
    # NumPy's error model divides without a branch, so that loops can use SIMD.
    jit = functools.partial(numba.njit, nogil=True, fastmath={"contract"}, error_model="numpy")
    try:
        dispatcher = jit(cache=True)(function)
    except RuntimeError:  # there is no writable folder for the cache
        return jit()(function)
    lock = filelock.FileLock(Path(dispatcher.stats.cache_path) / "semspace-kernels.lock")
    unlocked = dispatcher.compile

    def compile_alone(signature: Any) -> Any:
        with _loading, lock:  # numba's cache has no lock, and worker processes start together
            return unlocked(signature)

    dispatcher.compile = compile_alone
    return dispatcher


@functools.cache
def _announce_compiling() -> None:
    """Arrange to say, once, that the cache was missed."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        has_spoken = False

        def on_start(self, compiling: Any) -> None:
            is_ours = compiling.data["dispatcher"].py_func.__module__.startswith("semspace.")
            if is_ours and not self.has_spoken:
                self.has_spoken = True
                log.info("Compiling kernels for this machine. Later runs skip these few seconds.")

        def on_end(self, compiling: Any) -> None:
            pass

    event.register("numba:compile", Announcer())


kernel = Kernel
