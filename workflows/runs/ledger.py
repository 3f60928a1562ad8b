"""What each stage last ran on. It only saves work: without it, a run looks at everything again."""

from contextlib import suppress
from importlib.metadata import version
from typing import Any

import msgspec

from semspace.storage.folders import Folder
from semspace.storage.objects import checksum

RUNS = "runs"

_FILE = "ledger"  # without a suffix, so that runs/*.json are the records
_VERSION = version("semspace")


class Entry(msgspec.Struct):
    declared: str  # the fingerprint of the stage's table in the file
    settings: dict[str, Any] | None  # that table with its defaults
    subject: dict[str, str]  # the fingerprint of each thing that it read or wrote
    figures: Any = None


class Ledger:
    def __init__(self, root: Folder) -> None:
        self._folder = root / RUNS
        self._entries: dict[str, Entry] = {}
        with suppress(FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
            content = self._folder.read(_FILE).data
            self._entries = msgspec.json.decode(content, type=dict[str, Entry])

    def __contains__(self, stage: str) -> bool:
        return stage in self._entries

    def find(self, stage: str, table: object) -> Entry | None:
        """The stage's last run, unless its table was another then."""
        entry = self._entries.get(stage)
        return entry if entry and entry.declared == fingerprint(table) else None

    def note(self, stage: str, entry: Entry) -> None:
        self._entries[stage] = entry
        self._folder.make().write(_FILE, as_json(self._entries))


def fingerprint(value: object) -> str:
    return checksum(as_json([_VERSION, value], order="deterministic"))


def as_json(value: object, **options: Any) -> bytes:
    return msgspec.json.encode(value, enc_hook=_plain, **options)


def _plain(value: Any) -> Any:
    if hasattr(value, "columns"):
        return value.to_dict("records")
    return value.tolist() if hasattr(value, "tolist") else str(value)
