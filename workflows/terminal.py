"""What people see while work runs: bars on a terminal, plain lines otherwise."""

import gc
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from semspace.pipeline.execution import progress

# Control characters, and the marks that reorder text.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_OBJECTS_PER_COLLECTION = 200_000


def printable(text: object) -> str:
    """One line that a terminal shows and does not act on."""
    return _UNSAFE.sub("\ufffd", " ".join(str(text).split()))


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)  # a bar may have redirected it


@contextmanager
def _bar(name: str) -> Iterator[progress.Report]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), TimeElapsedColumn(), "{task.fields[state]}")
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bars:
        task = bars.add_task(name, total=None, state="")
        yield lambda done, state: bars.update(task, total=1, completed=done, state=state)


@contextmanager
def reporting() -> Iterator[None]:
    """Show progress on standard error, unless the program has set up logging of its own."""
    logger = logging.getLogger("semspace")
    with ExitStack() as stack:
        if not logger.hasHandlers():
            logger.addHandler(handler := _Lines())
            stack.callback(logger.removeHandler, handler)
            if logger.level == logging.NOTSET:
                logger.setLevel(logging.INFO)
                stack.callback(logger.setLevel, logging.NOTSET)
            if sys.stderr.isatty() and logger.isEnabledFor(logging.INFO):
                stack.callback(progress.display.reset, progress.display.set(_bar))
        yield


@contextmanager
def working() -> Iterator[None]:
    """Show progress, and collect less: our imports make a million objects and no garbage."""
    thresholds = gc.get_threshold()
    if 0 < thresholds[0] < _OBJECTS_PER_COLLECTION:
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        with reporting():
            yield
    finally:
        gc.set_threshold(*thresholds)
