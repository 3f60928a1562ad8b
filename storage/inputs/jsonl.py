"""JSON Lines files: one object on each line."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from semspace.storage.errors import InputError
from semspace.storage.inputs.decoding import detect_encoding, lines
from semspace.storage.inputs.pieces import (
    BATCH_BYTES,
    BATCH_ROWS,
    FilePiece,
    InputFile,
    ReadOptions,
)
from semspace.storage.tables import column_from_values


@dataclass(frozen=True)
class JsonLines(FilePiece):
    encoding: str

    def tables(self) -> Iterator[pa.Table]:
        # Arrow's reader fails on fields that come late, and on ids that change their type.
        records, size = [], 0
        for number, line in enumerate(lines(self.file.path, self.encoding), 1):
            if line.strip():
                records.append(self._parse(line, number))
                size += len(line)
            if size >= BATCH_BYTES or len(records) >= BATCH_ROWS:
                yield _table(records)
                records, size = [], 0
        if records:
            yield _table(records)

    def _parse(self, line: str, number: int) -> dict[str, Any]:
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            cause = f"is not valid JSON ({getattr(error, 'msg', error)})"
        else:
            if isinstance(record, dict):
                return record
            cause = "is not a JSON object"
        raise InputError(
            f"Line {number:,} of {self.name} {cause}. Each line must hold one whole object."
        )


def _table(records: list[dict[str, Any]]) -> pa.Table:
    names = dict.fromkeys(name for record in records for name in record) or ["text"]
    return pa.table(
        {name: column_from_values([record.get(name) for record in records]) for name in names}
    )


def plan(file: InputFile, options: ReadOptions) -> list[JsonLines]:
    return [JsonLines(file, options.encoding or detect_encoding(file.path))]
