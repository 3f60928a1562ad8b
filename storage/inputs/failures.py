"""Turning a library's complaint about an input into a message that names the file."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from compression.zstd import ZstdError
from contextlib import contextmanager

import pyarrow as pa

from semspace.storage.errors import InputError, SemspaceError

_OF_UNPACKING = (
    EOFError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    ZstdError,
    NotImplementedError,
)


@contextmanager
def reading(name: object) -> Iterator[None]:
    try:
        yield
    except SemspaceError:
        raise
    except (OSError, pa.ArrowException, UnicodeError, *_OF_UNPACKING) as error:
        if isinstance(error, OSError) and error.filename:
            message = f"Cannot read {error.filename}: {error.strerror}. Check the file."
        else:
            cause = " ".join(str(error).split()).rstrip(".")
            remedy = (
                "Check the URL and the credentials"
                if "://" in str(name)
                else "Export or copy it again"
            )
            message = f"Cannot read {name}: {cause}. {remedy}, or leave it out."
        raise InputError(message) from error
