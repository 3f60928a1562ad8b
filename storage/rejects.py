"""The records that an ingest has skipped, as JSON Lines."""

import json

from semspace.storage.inputs.pieces import BATCH_BYTES, Bad
from semspace.storage.manifest import Stored
from semspace.storage.objects import Writer


class Rejects:
    def __init__(self, writer: Writer, name: str) -> None:
        self._writer, self._name = writer, name
        self._files: list[Stored] = []
        self._held = bytearray()
        self.count = 0

    def add(self, bad: Bad) -> None:
        place = {"file": bad.file, bad.unit.lower(): bad.number}
        self._held += json.dumps(place | {"cause": str(bad), "record": bad.record}).encode() + b"\n"
        self.count += 1
        if len(self._held) > BATCH_BYTES:
            self.files()

    def files(self) -> list[Stored]:
        if self._held:
            name = f"rejects/{self._name}-{len(self._files)}.jsonl"
            self._files.append(self._writer.write_file(name, self._held))
            self._held = bytearray()
        return self._files
