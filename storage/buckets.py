"""A store's folder on S3. It holds a location alone: each process finds its own credentials."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from semspace.storage.errors import InputError
from semspace.storage.folders import Folder
from semspace.storage.rows import Array

_KEYS_PER_DELETE = 1000  # S3's limit


@dataclass(frozen=True)
class Bucket(Folder):
    bucket: str
    prefix: str  # empty, or ending in a slash

    @classmethod
    def at(cls, url: str) -> Self:
        bucket, *folders = [*filter(None, url.removeprefix("s3://").split("/"))] or [""]
        if not bucket or ":" in bucket or "@" in bucket or "?" in url:
            raise InputError(
                "Write a store on S3 as s3://bucket/folder. Credentials come from the environment "
                "or an AWS profile, never from the URL."
            )
        return cls(bucket, "".join(f"{folder}/" for folder in folders))

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".rstrip("/")

    def __truediv__(self, key: str) -> Self:
        return type(self)(self.bucket, f"{self.prefix}{key}/")

    def read(self, key: str, start: int = 0, stop: int | None = None) -> Array:
        with _s3() as s3:
            content = s3.cat_file(f"{self}/{key}", start=start or None, end=stop)
        return np.frombuffer(bytearray(content), np.uint8)  # kernels take writable arrays

    def write(self, key: str, *parts: Any, will_sync: bool = False) -> None:
        with _s3() as s3:
            s3.pipe_file(f"{self}/{key}", b"".join(parts))

    def create(self, key: str, content: bytes) -> None:
        try:
            with _s3() as s3:
                s3.pipe_file(f"{self}/{key}", content, mode="create")
        except OSError:
            # If an answer was lost, the retry has met our own file.
            with suppress(FileNotFoundError):
                if self.read(key).tobytes() == content:
                    return
                raise FileExistsError(key) from None
            raise

    def names(self) -> list[str]:
        return sorted({key.rstrip("/") for key in self._list(Delimiter="/")} - {""})

    def sizes(self) -> dict[str, int]:
        return self._list()

    def remove(self, keys: Iterable[str]) -> None:
        objects = ({"Key": self.prefix + key} for key in keys)
        while batch := list(itertools.islice(objects, _KEYS_PER_DELETE)):
            answer = self._call("delete_objects", Delete={"Objects": batch, "Quiet": True})
            for error in answer.get("Errors", ()):
                raise OSError(f"{error['Key']} cannot be deleted ({error['Code']})")

    def _list(self, **options: str) -> dict[str, int]:
        """s3fs's own listings are cached, and take some failures for an empty folder."""
        sizes: dict[str, int] = {}
        while True:
            page = self._call("list_objects_v2", Prefix=self.prefix, **options)
            sizes |= {item["Prefix"]: 0 for item in page.get("CommonPrefixes", ())}
            sizes |= {item["Key"]: item["Size"] for item in page.get("Contents", ())}
            if not page["IsTruncated"]:
                return {key.removeprefix(self.prefix): size for key, size in sizes.items()}
            options["ContinuationToken"] = page["NextContinuationToken"]

    def _call(self, method: str, **arguments: Any) -> Any:
        with _s3() as s3:
            return s3.call_s3(method, Bucket=self.bucket, **arguments)


@contextmanager
def _s3() -> Iterator[Any]:
    """The client retries time-outs and the server's errors. What is left becomes an OSError."""
    try:
        import s3fs
        from aiohttp import ClientError
        from botocore.exceptions import BotoCoreError
    except ImportError:
        raise InputError("S3 needs an extra. Install semspace with [s3].") from None
    try:
        yield s3fs.S3FileSystem(use_listings_cache=False)
    except (BotoCoreError, ClientError) as error:
        raise OSError(str(error)) from error
