"""JSON: one object on each line, or an array of them."""

import codecs
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from semspace.storage.errors import InputError
from semspace.storage.inputs import limits
from semspace.storage.inputs.decoding import NOT_DECODABLE, Text
from semspace.storage.inputs.formats import suffix_of, unpacked_name
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.inputs.pieces import BATCH_BYTES, BATCH_ROWS, Bad, Batch, Items, Note, Opened
from semspace.storage.inputs.roles import USUAL_NAMES, find_column, text_names
from semspace.storage.tables import fields_of, table_of_records

_TOO_DEEP = f"is nested more than {limits.MAX_JSON_DEPTH} levels deep, which is the limit."
_ARRAY_OR_PRETTY = re.compile(rb"\s*(\[|\{\s*\n)")
_SECOND_OBJECT = re.compile(rb"\n\{")
_GAP = re.compile(r"[\s,]*")
_LONGEST_LITERAL = 32
_NESTED = frozenset((dict, list))

_Found = Iterator[tuple[int, int, Any] | Bad]  # each value's line and size


def read(file: Opened, options: ReadOptions) -> Items:
    text = Text(file, options.encoding)
    chunks = text.chunks()
    head = next(chunks, b"")
    chunks = itertools.chain([head], chunks)
    is_plain_json = suffix_of(unpacked_name(file.name)) == ".json"
    if _ARRAY_OR_PRETTY.match(head) or (is_plain_json and not _SECOND_OBJECT.search(head)):
        values, how = _Values(chunks, file.name).records(options), "JSON"
    else:
        values, how = _lines(text.blocks(chunks), file.name), "JSON Lines"
    yield from _batches(values, file.name)
    yield Note(f"{text.encoding or 'utf-8'} {how}", file.name)


def _batches(found: _Found, name: str) -> Items:
    """Arrow's own reader fails on fields that come late, and on ids that change their type."""
    records: list[dict[str, Any]] = []
    lines: list[int] = []
    n_bytes, fields = 0, dict[str, None]()
    for item in itertools.chain(found, [None]):
        if isinstance(item, Bad):
            yield item
        elif item:
            line, size, value = item
            if type(value) is not dict:
                yield Bad(name, "Line", line, "is not a JSON object.", repr(value))
            elif not _NESTED.isdisjoint(map(type, value.values())) and _is_too_deep(value):
                yield Bad(name, "Line", line, _TOO_DEEP, "")
            else:
                records.append(value)
                lines.append(line)
                n_bytes += size
        if records and (not item or n_bytes >= BATCH_BYTES or len(records) >= BATCH_ROWS):
            fields |= fields_of(records)
            if len(fields) > limits.MAX_COLUMNS:
                raise InputError(f"{name} has more than {limits.MAX_COLUMNS:,} fields, the limit.")
            yield Batch(table_of_records(records, fields or ["text"]), name, lines.copy, "Line")
            records, lines, n_bytes = [], [], 0


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.MAX_JSON_DEPTH):
        inner = (item.values() if type(item) is dict else item for item in level)
        if not (level := [item for items in inner for item in items if type(item) in _NESTED]):
            return False
    return True


def _lines(blocks: Iterable[tuple[int, bytes]], name: str) -> _Found:
    decode = msgspec.json.Decoder().decode
    for first, block in blocks:
        for number, line in enumerate(block.split(b"\n"), first):
            try:
                yield number, len(line), decode(line)
            except ValueError, RecursionError:
                if line.removeprefix(codecs.BOM_UTF8).strip():
                    yield _leniently(line, name, number)


def _leniently(line: bytes, name: str, number: int) -> tuple[int, int, Any] | Bad:
    """Python writes NaN and halves of surrogate pairs, and other programs write bare tabs."""
    try:
        return number, len(line), json.loads(line.decode("utf-8-sig"), strict=False)
    except UnicodeError:
        cause = NOT_DECODABLE
    except RecursionError:
        cause = _TOO_DEEP
    except ValueError as error:
        reason = getattr(error, "msg", error)
        cause = f"is not valid JSON ({reason}). Each line must hold one whole object."
    return Bad(name, "Line", number, cause, line.decode(errors="backslashreplace"))


class _Values:
    """JSON that is not in lines. An array is read an element at a time."""

    def __init__(self, chunks: Iterator[bytes], name: str) -> None:
        self._chunks, self._name = codecs.iterdecode(chunks, "utf-8"), name
        self._text, self._at, self._line = "", 0, 1
        self._decode = json.JSONDecoder(strict=False).raw_decode

    def records(self, options: ReadOptions) -> _Found:
        is_first = True
        while character := self._next_character():
            if character == "[":
                self._advance(self._at + 1)
                while self._next_character() != "]":
                    line, size, value = self._value()
                    yield line, size, {"text": value} if type(value) is str else value
                self._advance(self._at + 1)
            else:
                line, size, value = self._value()
                is_alone = is_first and type(value) is dict and not self._next_character()
                inner = _records_within(value, options) if is_alone else [value]
                yield from ((line, size // len(inner), record) for record in inner)
            is_first = False

    def _next_character(self) -> str:
        while True:
            self._advance(_GAP.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _value(self) -> tuple[int, int, Any]:
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_go_on = "Unterminated" in error.msg or error.pos + _LONGEST_LITERAL > len(
                    self._text
                )
                if not (may_go_on and self._read_more()):
                    self._advance(error.pos)
                    raise self._fault(f"is not valid JSON ({error.msg}). Repair it.") from None
            except (RecursionError, ValueError) as error:
                is_deep = isinstance(error, RecursionError)
                raise self._fault(_TOO_DEEP if is_deep else f"is not valid ({error}).") from None
            else:
                found = self._line, end - self._at, value
                self._advance(end)
                return found

    def _advance(self, position: int) -> None:
        self._line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        """As much again as is held, so that a long value is not parsed anew for each chunk."""
        parts, n_read = [self._text[self._at :]], 0
        if (room := limits.MAX_DOCUMENT_BYTES - len(parts[0])) < 0:
            raise self._fault(f"{limits.TOO_LARGE} An array or JSON Lines may have any size.")
        try:
            while n_read <= min(len(parts[0]), room) and (chunk := next(self._chunks, "")):
                parts.append(chunk)
                n_read += len(chunk)
        except UnicodeDecodeError as error:
            self._line += sum(part.count("\n") for part in parts)
            self._line += error.object.count(b"\n", 0, error.start)
            raise self._fault(NOT_DECODABLE) from None
        if n_read:
            self._text, self._at = "".join(parts), 0
        return n_read > 0

    def _fault(self, cause: str) -> InputError:
        return InputError(f"Line {self._line:,} of {self._name} {cause}")


def _records_within(whole: dict[str, Any], options: ReadOptions) -> list[Any]:
    """The records of a file that is one object, as an API or pandas writes it."""
    text = find_column(list(whole), *text_names(options.roles), *USUAL_NAMES["text"])
    if text and type(whole[text]) is str:
        return [whole]
    names, rows = whole.get("columns"), whole.get("data")
    if type(names) is list and type(rows) is list and all(type(row) is list for row in rows):
        return [dict(zip(map(str, names), row, strict=False)) for row in rows]
    if records := _listed_records(whole):
        return [whole] if _is_one_document(whole, records) else records
    if not whole or not _NESTED.issuperset(map(type, whole.values())):
        return [whole]
    cells = {k: v if type(v) is dict else dict(enumerate(v)) for k, v in whole.items()}
    keys = dict.fromkeys(key for column in cells.values() for key in column)
    if text or all(str(key).isdigit() for key in keys):  # by column, and then by row
        return [{name: column.get(key) for name, column in cells.items()} for key in keys]
    return [{"key": key} | record for key, record in cells.items()]


def _listed_records(whole: dict[str, Any], depth: int = 0) -> list[Any]:
    """The longest list of objects and those like it; or else those of the one wrapper with any."""
    lists = [v for v in whole.values() if type(v) is list and v and type(v[0]) is dict]
    if lists:
        fields = max(lists, key=len)[0].keys()
        return [record for own in lists if own[0].keys() & fields for record in own]
    objects = [value for value in whole.values() if type(value) is dict]
    # Objects that have a text, or share a field, are the records themselves.
    fields = [field for own in objects for field in own]
    if len(set(fields)) < len(fields) or find_column(fields, *USUAL_NAMES["text"]):
        return []
    inner = (_listed_records(own, depth + 1) for own in objects if depth < limits.MAX_JSON_DEPTH)
    found = list(filter(None, inner))
    return found[0] if len(found) == 1 else []


def _is_one_document(whole: dict[str, Any], records: list[Any]) -> bool:
    """An article has more prose than its list of authors, and an API's wrapper has less."""
    n_own = sum(len(value) for value in whole.values() if type(value) is str and " " in value)
    return n_own > 0 and n_own > len(str(records[:n_own]))  # each takes a character at least
