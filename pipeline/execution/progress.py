"""Stages of work, told to whoever watches."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

log = logging.getLogger(__name__)

Report = Callable[[float, str], None]
"""Takes the share of a stage that is done, and a few words on its state."""

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def log_lines(name: str) -> Iterator[Report]:
    """Log a long stage now and then."""
    last = time.monotonic()

    def report(done: float, state: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            log.info("%s: %.0f%% (%s)", name, 100 * done, state)

    yield report


display: ContextVar[Callable[[str], AbstractContextManager[Report]]] = ContextVar(
    "display", default=log_lines
)


def stage(name: str) -> AbstractContextManager[Report]:
    return display.get()(name)
