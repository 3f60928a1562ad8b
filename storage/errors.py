"""Faults that users can put right. Each message gives the cause and the remedy."""

import difflib
import errno
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any


class SemspaceError(Exception):
    """Base of every error that semspace raises on purpose."""


class InputError(SemspaceError, ValueError):
    """An input file or an option cannot be used."""


class NotFoundError(SemspaceError, KeyError):
    """No space, term or document has the given name."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes


class ResourceError(SemspaceError):
    """The work does not fit the memory cap, or the cluster cannot be reached."""


class StoreError(SemspaceError):
    """A store is missing, or cannot be written."""


class DamageError(StoreError):
    """A file of the store is missing, or is not as it was written."""

    remedy = "Restore it from a backup, or build a new store from the inputs."

    def __init__(self, root: object, cause: str) -> None:
        super().__init__(root, cause)
        self.root, self.cause = root, cause

    def __str__(self) -> str:
        return f"The store {self.root} is damaged: {self.cause}. {self.remedy}"


class MissingObjectError(DamageError):
    """A reader cannot tell a lost file from one that gc has deleted with its version."""

    remedy = (
        f"{DamageError.remedy} If gc has deleted the version that was open, though, nothing is "
        "lost: open the store again."
    )


class DiskFullError(StoreError):
    """The store's disk, or the user's quota, has no room."""


class StoreBusyError(StoreError):
    """Another run is writing to the store."""


class SemspaceWarning(UserWarning):
    """A result is valid, but not quite what was asked for."""


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def store_failures(root: object, action: str) -> Iterator[None]:
    """Turn the complaint of a disk or of S3 into a message that names the store."""
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            remedy = "Free some disk space"
        elif "://" in str(root):
            remedy = "Check the bucket, the credentials and the network"
        else:
            remedy = "Check the folder and its permissions"
        cause = str(error.strerror or error).rstrip(".") or type(error).__name__
        raise (DiskFullError if is_disk_full(error) else StoreError)(
            f"Cannot {action} the store {root}: {cause}. {remedy}, then run again. "
            "Nothing already stored was changed."
        ) from error


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(f"{name} must be a whole number from {least} up, not {value!r}.")


def check_range(name: str, value: Any, low: float, high: float) -> None:
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {listing(choices)}, not {value!r}.")


def listing(names: Iterable[object], limit: int = 20) -> str:
    """Quote the first few names for a message."""
    quoted = [repr(str(name)[:80]) for name in names]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers near spellings of `name`, if there are any."""
    close = difflib.get_close_matches(name, list(known), n=3, cutoff=0.75)
    return f" Did you mean {listing(close)}?" if close else ""
