"""An input file, on a disk or behind a URL."""

import io
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import msgspec
import xxhash

from semspace.storage.errors import InputError
from semspace.storage.inputs.formats import compression_of

_USER = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(?<=\S)\?[^\s'\"]*=[^\s'\"]*")
_HTTP_QUERY = re.compile(r"""(https?://[^\s?#]*)[?#]\S*?(?=['"]?(?:\s|$))""")  # never a pattern
_WAIT_SECONDS = 60
_STAMPS = ("ETag", "etag", "mtime", "LastModified", "Last-Modified", "updated", "created")


class InputFile(msgspec.Struct, gc=False):
    path: str  # absolute, or a URL
    relative: str  # the path below the folder or pattern that named it
    size: int
    modified: int
    format: str = ""
    source: int = 0  # see `Sources`

    @property
    def name(self) -> str:
        """For messages and for the store."""
        return redacted(self.path)

    def beside(self, name: str) -> str:
        return f"{self.path.rpartition('/')[0]}/{name}"

    def open(self) -> BinaryIO:
        if not is_url(self.path):
            return open(self.path, "rb")  # noqa: PTH123 (a Path for each of many files is slow)
        with _remote_failures():
            system, path = _file_system(self.path)
            streams = {"block_size": 0} if _is_http(self.path) else {}  # ranges are optional there
            return io.BufferedReader(_Remote(system.open(path, "rb", **streams), not streams))


def is_url(path: str) -> bool:
    return "://" in path


def redacted(text: str) -> str:
    """Text whose URLs have lost their passwords and queries."""
    if not is_url(text):
        return text
    return _QUERY.sub("", _HTTP_QUERY.sub(r"\1", _USER.sub("", text)))


def look_up(path: str) -> InputFile | None:
    """The file, if there is one."""
    name = redacted(path).rpartition("/")[2]
    try:
        if not is_url(path):
            status = os.stat(path)  # noqa: PTH116
            return InputFile(path, name, status.st_size, status.st_mtime_ns)
        with _remote_failures():
            system, inner = _file_system(path)
            facts = system.info(inner)
    except FileNotFoundError:
        return None
    return _described(path, name, facts) if facts["type"] == "file" else None


def list_url(url: str) -> list[InputFile]:
    """The files below a remote folder, or that a pattern matches. HTTP has neither."""
    if _is_http(url):
        return []
    with _remote_failures():
        system, path = _file_system(url)
        fixed, *pattern = re.split(r"[*?\[]", path, maxsplit=1)
        base = fixed.rpartition("/")[0] if pattern else path.rstrip("/")
        matches = system.glob(path, detail=True) if pattern else {path: {"type": "directory"}}
        found: dict[str, Any] = {}
        for match, facts in matches.items():
            is_folder = facts["type"] == "directory"
            found |= system.find(match, detail=True) if is_folder else {match: facts}
    start = url[: url.rindex(path.strip("/"))]  # with what fsspec has taken out, such as a host
    return [
        _described(start + name.lstrip("/"), name.removeprefix(base).lstrip("/"), facts)
        for name, facts in sorted(found.items())
        if facts["type"] == "file" and not name.endswith("/")
    ]


def _described(url: str, relative: str, facts: dict[str, Any]) -> InputFile:
    stamp = next((facts[key] for key in _STAMPS if facts.get(key)), None) or uuid.uuid4()
    return InputFile(url, relative, facts["size"] or 0, xxhash.xxh32_intdigest(str(stamp).encode()))


def _is_http(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def _file_system(url: str) -> tuple[Any, str]:
    import fsspec

    options: dict[str, Any] = {"use_listings_cache": False}
    if _is_http(url):  # by default, a download may take five minutes in all
        from aiohttp import ClientTimeout

        patience = ClientTimeout(sock_connect=_WAIT_SECONDS, sock_read=_WAIT_SECONDS)
        options["client_kwargs"] = {"timeout": patience, "trust_env": True}
        if compression_of(redacted(url)):  # some servers call a .gz file's compression an encoding
            options["client_kwargs"]["auto_decompress"] = False
            options["headers"] = {"Accept-Encoding": "identity"}
    system, path = fsspec.url_to_fs(url, **options)
    return system, path


@contextmanager
def _remote_failures() -> Iterator[None]:
    """Each file system has errors of its own, and they quote URLs with their secrets."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"This URL needs another package ({error}). The extra [s3] has those for S3 and HTTP."
        ) from None
    except Exception as error:
        cause = error.__cause__ or error  # over HTTP, every failure is a FileNotFoundError
        is_absent = isinstance(error, FileNotFoundError) and not isinstance(cause, ConnectionError)
        kind = FileNotFoundError if is_absent and getattr(cause, "status", 404) == 404 else OSError
        raise kind(redacted(str(cause)) or type(cause).__name__) from None


class _Remote(io.RawIOBase):
    def __init__(self, file: Any, is_seekable: bool) -> None:
        self._file, self._is_seekable = file, is_seekable

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._is_seekable

    def readinto(self, buffer: Any) -> int:
        with _remote_failures():
            content = self._file.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))

    def tell(self) -> int:
        return int(self._file.tell())

    def close(self) -> None:
        self._file.close()
        super().close()
