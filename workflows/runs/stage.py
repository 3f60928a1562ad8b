"""A stage of a workflow: a table of the file, what it depends on, and the work that it asks for."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from semspace.storage.errors import InputError
from semspace.storage.inputs.failures import reading
from semspace.storage.inputs.locations import is_url, look_up
from semspace.storage.manifest import Manifest
from semspace.storage.store import Store
from semspace.workflows.runs.ledger import Entry, Ledger, fingerprint

Facts = dict[str, Any]


@dataclass
class Stage(ABC):
    name: str
    table: dict[str, Any]
    folder: Path  # that paths are relative to
    settings: dict[str, Any] = field(init=False)

    file_keys: ClassVar[tuple[str, ...]] = ("terms",)
    is_slow_to_check: ClassVar[bool] = False  # then the ledger keeps its settings, so no URLs

    @abstractmethod
    def check(self) -> dict[str, Any]:
        """Its settings, or an InputError."""

    @abstractmethod
    def run(self, store: Store) -> Facts:
        """Do the work. What it returns goes into the record, and its `figures` into later ones."""

    def subject(self, store: Store) -> dict[str, object]:
        """What it reads and writes, each under the words that say it has changed."""
        return {}

    @property
    def spaces(self) -> list[str]:
        """Those that it names."""
        named = self.table.get("space", [])
        return [named] if isinstance(named, str) else list(named)

    def due(self, store: Store, ledger: Ledger) -> str | None:
        """Why it has work, if it has."""
        if not (last := ledger.find(self.name, self.table)):
            return "its settings changed" if self.name in ledger else "it is new"
        now = self.entry(store).subject
        return next((why for why in now if now[why] != last.subject.get(why)), None)

    def entry(self, store: Store, figures: Any = None) -> Entry:
        subject = {why: fingerprint(part) for why, part in self.subject(store).items()}
        settings = self.settings if self.is_slow_to_check else None
        return Entry(fingerprint(self.table), settings, subject, figures)

    @property
    def files(self) -> dict[str, str]:
        """Those that it reads besides any inputs, by key."""
        files = {key: self.path(key) for key in self.file_keys if key in self.table}
        for key, path in files.items():
            if not is_url(path) and not Path(path).is_file():
                raise InputError(f"There is no file {path}. Check {key!r}.")
        return files

    def path(self, key: str) -> str:
        if not isinstance(given := self.table[key], str):
            raise InputError(f"The key {key!r} must be a path, in quotes.")
        return located(self.folder, given)

    def paths(self, key: str) -> list[str]:
        given = self.table[key] if isinstance(self.table[key], list) else [self.table[key]]
        if not given or not all(path and isinstance(path, str) for path in given):
            raise InputError(f"The key {key!r} must be a path in quotes, or a list of them.")
        return [located(self.folder, path) for path in given]


def located(folder: Path, given: str) -> str:
    """A path of the file as one that holds from anywhere. A URL stays as it is."""
    return given if is_url(given) else str(folder / os.path.expanduser(given))  # noqa: PTH111


def stored_subject(manifest: Manifest, spaces: Iterable[str]) -> dict[str, object]:
    """Stored objects never change, so the manifest's names and checksums stand for them."""
    entries = {name: manifest.spaces.get(name) for name in spaces}
    return {
        "the documents changed": manifest.shards,
        "a space changed": {
            name: entry and (entry.terms, entry.arrays, entry.parameters)
            for name, entry in entries.items()
        },
    }


def file_states(paths: Iterable[str]) -> list[tuple[str, int, int]]:
    """The name, the size and the time of those that exist."""
    with reading("a file of the workflow"):
        found = filter(None, map(look_up, paths))
        return sorted((file.relative, file.size, file.modified) for file in found)
