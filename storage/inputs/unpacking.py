"""Compressed files and archives, as streams. Nothing is ever unpacked to a disk."""

import copy
import io
import lzma
import posixpath
import stat
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

import pyarrow as pa

from semspace.storage.errors import InputError
from semspace.storage.inputs import limits
from semspace.storage.inputs.formats import compression_of
from semspace.storage.inputs.locations import InputFile
from semspace.storage.inputs.pieces import BATCH_BYTES, Opened

_SIP_BYTES = 4096  # LZMA makes at most about 30 MB of them, and Zstandard 130 MB


class Expansion:
    """How far one input has been unpacked, with all that is inside it."""

    def __init__(self, name: str) -> None:
        self.name, self.packed, self.unpacked = name, 0, 0

    def check(self, n_bytes: int = 0) -> None:
        allowed = max(limits.FREE_EXPANSION_BYTES, limits.MAX_EXPANSION * self.packed)
        if self.unpacked + n_bytes > allowed:
            raise InputError(
                f"{self.name} unpacks to more than {limits.MAX_EXPANSION} times its size, which is "
                "the limit. If it really holds documents, unpack it first."
            )

    def unpack(self, stream: BinaryIO, name: str, is_input: bool = False) -> BinaryIO:
        """The stream without the compression that its name tells of."""
        if not (compression := compression_of(name)):
            return stream
        if is_input:
            stream = io.BufferedReader(_Counted(stream, self, "packed"))
        plain = (
            lzma.LZMAFile(stream)  # noqa: SIM115 (the caller closes the file below it)
            if compression == "xz"
            else pa.CompressedInputStream(pa.PythonFile(stream, "r"), compression)
        )
        return io.BufferedReader(_Counted(plain, self, "unpacked"))


class _Counted(io.RawIOBase):
    def __init__(self, stream: Any, expansion: Expansion, count: str) -> None:
        self._stream, self._expansion, self._count = stream, expansion, count

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        n_bytes: int = self._stream.readinto(buffer)
        setattr(self._expansion, self._count, getattr(self._expansion, self._count) + n_bytes)
        self._expansion.check()
        return n_bytes


@contextmanager
def opened(file: InputFile, expansion: Expansion | None = None) -> Iterator[Opened]:
    with file.open() as stream:
        expansion = expansion or Expansion(file.name)
        yield Opened(expansion.unpack(stream, file.name, is_input=True), file.name)


def read_up_to(stream: BinaryIO, limit: int) -> bytes | None:
    """All of a stream, or None if it is longer."""
    held = io.BytesIO()
    while chunk := stream.read(BATCH_BYTES):
        if held.tell() + len(chunk) > limit:
            return None
        held.write(chunk)
    return held.getvalue()


def seekable(file: Opened) -> BinaryIO:
    """For the formats that are read from their end."""
    if file.stream.seekable():
        return file.stream
    if (content := read_up_to(file.stream, limits.MAX_HELD_BYTES)) is None:
        raise InputError(
            f"{file.name} is larger than {limits.MAX_HELD_BYTES >> 30} GiB, and its format cannot "
            "be read as a stream. Unpack or download it first."
        )
    return io.BytesIO(content)


def checked_zip(stream: BinaryIO, expansion: Expansion) -> zipfile.ZipFile:
    """zipfile gives no more of a member than its stated size, so the sizes can be trusted."""
    expansion.packed = expansion.packed or stream.seek(0, io.SEEK_END)
    archive = zipfile.ZipFile(stream)
    expansion.check(sum(member.file_size for member in archive.infolist()))
    return archive


def members(file: InputFile) -> Iterator[tuple[str, BinaryIO | None]]:
    """The path and the unpacked bytes of each file in an archive. A link has none."""
    expansion = Expansion(file.name)
    with opened(file, expansion) as archive:
        listed = _zip_members if file.format == "zip" else _tar_members
        for name, stream in listed(archive, expansion):
            path = posixpath.normpath(f"/{name.replace(chr(92), '/')}").lstrip("/")
            yield path, stream and expansion.unpack(io.BufferedReader(_Forward(stream)), path)


def _zip_members(file: Opened, expansion: Expansion) -> Iterator[tuple[str, Any]]:
    with checked_zip(seekable(file), expansion) as archive:
        for member in archive.infolist():
            if member.flag_bits & 1:
                raise InputError(f"{file.name} has a password. Unpack it first.")
            if stat.S_ISLNK(member.external_attr >> 16):
                yield member.filename, None
            elif not member.is_dir():
                with _zip_member(archive, member, expansion) as stream:
                    yield member.filename, stream


@contextmanager
def _zip_member(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, expansion: Expansion
) -> Iterator[Any]:
    """Except with deflate, zipfile may unpack all it has read at once, whatever size is stated."""
    if member.compress_type == zipfile.ZIP_BZIP2:  # a kilobyte can hold a gigabyte
        packed = copy.copy(member)
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
        del packed.CRC  # it is of the unpacked bytes, and bzip2 has its own
        with archive.open(packed) as stream:
            yield expansion.unpack(cast(BinaryIO, stream), ".bz2")
    else:
        is_unbounded = member.compress_type in (zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD)
        with archive.open(member) as stream:
            yield _InSips(stream) if is_unbounded else stream


class _InSips:
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readinto(self, buffer: Any) -> int:
        return int(self._stream.readinto(memoryview(buffer)[:_SIP_BYTES]))


def _tar_members(file: Opened, expansion: Expansion) -> Iterator[tuple[str, Any]]:
    source: Any = _TarSource(file.stream)
    with _unchained(), tarfile.open(fileobj=source, mode="r|", bufsize=1 << 16) as archive:
        while member := archive.next():
            source.next_header = archive.offset
            archive.members.clear()  # type: ignore[attr-defined]  # it would keep them all
            if member.issparse():
                expansion.unpacked += member.size
                expansion.check()
            if not member.isdir():
                yield member.name, archive.extractfile(member) if member.isfile() else None
    # tarfile takes a damaged header, or a cut between two members, for the end.
    if not (rest := archive.fileobj.read(tarfile.BLOCKSIZE)) or any(rest):
        raise tarfile.ReadError("it is cut short or damaged")
    while file.stream.read(BATCH_BYTES):  # the compression's checksum comes last
        pass


class _TarSource:
    """tarfile holds a member's header in memory, however long it is."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._position, self.next_header = stream, 0, 0

    def read(self, size: int) -> bytes:
        if self._position > self.next_header + limits.MAX_TAR_HEADER_BYTES:
            raise tarfile.ReadError(
                f"a member's header is larger than {limits.MAX_TAR_HEADER_BYTES >> 20} MiB"
            )
        content = self._stream.read(size)
        self._position += len(content)
        return content


@contextmanager
def _unchained() -> Iterator[None]:
    """tarfile calls itself for each header that only extends the next."""
    try:
        yield
    except RecursionError:
        raise tarfile.ReadError("a member has too many headers") from None


class _Forward(io.RawIOBase):
    """A member seems seekable, but going back would unpack it again, or fail."""

    def __init__(self, stream: Any) -> None:
        self.readinto = stream.readinto  # type: ignore[method-assign]

    def readable(self) -> bool:
        return True
