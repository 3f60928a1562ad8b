"""From the rows of a user's table to documents."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.storage.errors import InputError, listing
from semspace.storage.inputs import limits
from semspace.storage.inputs.labels import label_lists, token_lists
from semspace.storage.inputs.markup import without_html
from semspace.storage.inputs.pieces import Bad, Batch
from semspace.storage.inputs.roles import (
    USUAL_NAMES,
    columns_of,
    find_column,
    missing,
    plain_name,
    text_names,
)
from semspace.storage.manifest import ColumnRoles
from semspace.storage.tables import TEXT, as_text, contiguous, join

SOURCE = "__source__"
TOKENS = "__tokens__"
COUNTS = "__counts__"  # of the tokens, if they come from a matrix
MADE = "__made__"
PARENT = "__parent__"

_RESERVED = frozenset(
    {"id", "text", "labels", "preview", "score", "explanation", "suggested"}
    | {SOURCE, TOKENS, COUNTS, MADE, PARENT}
)
_MAY_BE_WORD = re.compile(rb"[\w\x80-\xff]*")


def to_documents(batch: Batch, roles: ColumnRoles, source: int) -> tuple[pa.Table, list[Bad]]:
    """id (null if it is to be made), text, labels and the other columns; and the bad rows."""
    documents = batch.table if batch.is_documents else _with_roles(batch, roles)
    if SOURCE not in documents.column_names:
        documents = documents.append_column(SOURCE, [np.full(len(documents), source, np.uint64)])
    texts = contiguous(documents["text"])
    faults = _too_long(texts)
    if roles.id and not batch.is_documents:
        cause = f"has no {roles.id!r}. Fill it in, or pass --no-id to have ids made."
        is_missing = pc.equal(documents["id"].fill_null(""), "")
        faults |= dict.fromkeys(np.flatnonzero(is_missing).tolist(), cause)
    if roles.strip_html:
        documents = documents.set_column(
            documents.column_names.index("text"), "text", without_html(texts)
        )
    if not faults:
        return documents, []
    numbers, rows = batch.numbers(), sorted(faults)
    bad = []
    for row, record in zip(rows, batch.table.take(rows).to_pylist(), strict=True):
        name = f"{record['id']} in {batch.name}" if batch.unit == "File" else batch.name
        shown = json.dumps(record, default=str, ensure_ascii=False)
        place = ("Line", 1) if batch.unit == "File" else (batch.unit, numbers[row])
        bad.append(Bad(name, *place, faults[row], shown))
    return documents.filter(~np.isin(np.arange(len(documents)), rows)), bad


def _with_roles(batch: Batch, roles: ColumnRoles) -> pa.Table:
    table, own = batch.table, batch.table.column_names
    table.validate(full=True)
    if len(set(own)) < len(own):
        repeated = {name for name in own if own.count(name) > 1}
        raise InputError(f"{batch.name} has several columns {listing(repeated)}. Rename them.")
    columns = columns_of(table)
    names, others = list(columns), {name: columns[name] for name in own}

    def column(role: str, wanted: str | bool | None, is_required: bool) -> pa.Array | None:
        """A file without the chosen column may call it by another of the usual names."""
        usual = USUAL_NAMES.get(role, ())
        name = find_column(names, wanted, *(usual if find_column(usual, wanted) else ()))
        if wanted and is_required and not name:
            missing(str(wanted), role, batch.name, names)
        if not name:
            return None
        # Rows of JSON may spell it in several ways.
        alike = [n for n in own if n != name and plain_name(n) == plain_name(name)]
        if columns[name].null_count and alike and role in ("id", "text"):
            return pc.coalesce(*(as_text(others.pop(n, columns[n])) for n in (name, *alike)))
        others.pop(name, None)
        return columns[name]

    documents = {"id": pa.nulls(len(table), TEXT)}
    if (ids := column("id", roles.id, True)) is not None:
        documents["id"] = pc.utf8_trim_whitespace(_id_texts(ids))
    if (tokens := column("tokens", roles.tokens, True)) is not None:
        documents[TOKENS] = token_lists(tokens)
    wanted = text_names(roles)
    is_needed = tokens is None and not find_column(names, *wanted)  # one of several will do
    found = {name: column("text", name, is_needed) for name in wanted}
    if parts := [_texts(part, name, batch) for name, part in found.items() if part is not None]:
        text = pc.utf8_trim(join(parts, "\n"), "\n") if len(wanted) > 1 else parts[0]
    else:
        text = pc.binary_join(documents[TOKENS], pa.scalar(" ", TEXT))
    documents["text"] = text.fill_null("")
    if (labels := column("labels", roles.labels, False)) is not None:
        documents["labels"] = label_lists(labels, roles.label_separators)
    for name, values in others.items():
        while name in _RESERVED or name in documents:
            name += "_"
        documents[name] = values
    return pa.table(documents)


def _id_texts(ids: pa.Array) -> pa.Array:
    if pa.types.is_floating(ids.type):  # whole numbers that a gap or a spreadsheet made floats
        values = [int(n) if n is not None and n.is_integer() else n for n in ids.to_pylist()]
        return pa.array([None if n is None else str(n) for n in values], TEXT)
    return as_text(ids)


def _texts(column: pa.Array, name: str, batch: Batch) -> pa.Array:
    if pa.types.is_nested(column.type):
        raise InputError(
            f"The column {name!r} of {batch.name} holds {column.type}, not text. "
            "Name another with --text, or if it holds lists of tokens, name it with --tokens."
        )
    return column.cast(TEXT)


def _too_long(texts: pa.Array) -> dict[int, str]:
    faults, longest = {}, limits.MAX_TOKEN_CHARACTERS
    for row in np.flatnonzero(pc.binary_length(texts).to_numpy() > longest).tolist():
        text, half = memoryview(texts[row].as_buffer()), longest // 2
        # So long a word covers one of these windows, and in other text they fail at once.
        windows = (text[start : start + half] for start in range(0, len(text) - half + 1, half))
        if len(text) > limits.MAX_DOCUMENT_BYTES:
            faults[row] = limits.TOO_LARGE
        elif any(map(_MAY_BE_WORD.fullmatch, windows)) and any(
            word.end() - word.start() > longest for word in re.finditer(r"\w+", texts[row].as_py())
        ):
            faults[row] = f"has a word of more than {longest:,} characters, the limit. Remove it."
    return faults
