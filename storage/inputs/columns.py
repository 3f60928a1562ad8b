"""From a user's table to documents: which column is the text, the id and the labels."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.storage.errors import InputError, listing
from semspace.storage.inputs.pieces import MAX_DOCUMENT_BYTES, TOO_LARGE, Piece
from semspace.storage.manifest import ColumnRoles
from semspace.storage.tables import TEXT, as_text, contiguous, is_list, is_text

SOURCE = "__source__"
TOKENS = "__tokens__"
MADE = "__made__"
PARENT = "__parent__"
USUAL_NAMES = {
    "text": ("text", "body", "content", "contents"),
    "id": ("id", "docid", "documentid"),
    "labels": ("labels", "label"),
}

_RESERVED = frozenset(
    {
        "id",
        "text",
        "labels",
        "preview",
        "score",
        "explanation",
        "suggested",
        SOURCE,
        TOKENS,
        MADE,
        PARENT,
    }
)
_OBVIOUS_LENGTH_RATIO = 3


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def find_column(names: Sequence[str], *candidates: str | bool | None) -> str | None:
    """The column of the first candidate that has one, whatever its case and spacing."""
    for wanted in candidates:
        if isinstance(wanted, str):
            similar = [name for name in names if plain_name(name) == plain_name(wanted)]
            if similar:
                return wanted if wanted in similar else similar[0]
    return None


def choose_roles(
    samples: Sequence[tuple[str, pa.Table]], asked: ColumnRoles, earlier: ColumnRoles
) -> ColumnRoles:
    """Give each part the column that was asked for, else the earlier one, else the obvious one.

    `samples` pairs the names of some inputs with their first rows.
    """
    source, table = samples[0]
    names = list(dict.fromkeys(name for _, sample in samples for name in sample.column_names))

    def choose(role: str) -> str | None:
        if wanted := getattr(asked, role):
            return find_column(names, wanted) or _missing(wanted, role, source, names)
        return find_column(names, getattr(earlier, role), *USUAL_NAMES.get(role, ()))

    tokens, labels = choose("tokens"), choose("labels")
    makes_ids = (earlier.id if asked.id is None else asked.id) is False
    id_ = None if makes_ids else choose("id")
    text = choose("text")
    if text == tokens and not asked.text:
        text = None
    if not text and not tokens:
        text = _obvious_text(table, source, taken=(id_, labels))
    return ColumnRoles(text, False if makes_ids else id_, labels, tokens)


def _obvious_text(table: pa.Table, source: str, taken: Sequence[str | None]) -> str:
    lengths = {
        field.name: pc.sum(pc.binary_length(as_text(column))).as_py() or 0
        for field, column in zip(table.schema, map(_decoded, table.columns), strict=True)
        if is_text(column.type) and field.name not in taken
    }
    longest, *others = sorted(lengths, key=lengths.__getitem__, reverse=True) or [None]
    if longest and all(lengths[longest] >= _OBVIOUS_LENGTH_RATIO * lengths[n] for n in others):
        return str(longest)
    raise InputError(
        f"It is not clear which column of {source} holds the text. "
        f"Name one of {listing(lengths or table.column_names)} with --text."
    )


def _missing(wanted: str, role: str, source: str, names: Sequence[str]) -> str:
    raise InputError(
        f"{source} has no column {wanted!r}. Name one of {listing(names)} with --{role}."
    )


def to_documents(table: pa.Table, roles: ColumnRoles, piece: Piece, first_row: int) -> pa.Table:
    """A table of id (null if it is to be made), text, labels and the other columns."""
    table.validate(full=True)
    names = table.column_names
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"{piece.name} has several columns {listing(repeated)}. Rename them.")
    others = {name: _decoded(table[name]) for name in names}

    def column(role: str, required: bool) -> pa.Array | None:
        wanted = getattr(roles, role)
        name = find_column(names, wanted)
        if wanted and required and not name:
            _missing(wanted, role, piece.name, names)
        others.pop(name, None)
        return _decoded(table[name]) if name else None

    def refuse(faulty: pa.Array, cause: str) -> None:
        if (row := pc.index(faulty, True).as_py()) >= 0:
            raise InputError(f"Row {first_row + row + 1:,} of {piece.name} {cause}")

    documents = {"id": pa.nulls(len(table), TEXT)}
    if (ids := column("id", required=True)) is not None:
        documents["id"] = pc.utf8_trim_whitespace(_id_texts(ids))
        no_id = pc.equal(documents["id"].fill_null(""), "")
        refuse(no_id, f"has no {roles.id!r}. Fill it in, or pass --no-id to have ids made.")
    if (tokens := column("tokens", required=True)) is not None:
        documents[TOKENS] = token_lists(tokens)
    if (text := column("text", required=tokens is None)) is not None:
        documents["text"] = _texts(text, roles, piece).fill_null("")
    else:
        documents["text"] = pc.binary_join(documents[TOKENS], pa.scalar(" ", TEXT)).fill_null("")
    refuse(pc.greater(pc.binary_length(documents["text"]), MAX_DOCUMENT_BYTES), TOO_LARGE)
    if (labels := column("labels", required=False)) is not None:
        documents["labels"] = _label_lists(labels)
    for name, values in others.items():
        while name in _RESERVED or name in documents:
            name += "_"
        documents[name] = values
    documents[SOURCE] = pa.array(np.full(len(table), piece.source, np.uint64))
    return pa.table(documents)


def _decoded(column: pa.ChunkedArray) -> pa.Array:
    """The column in a type that Arrow's compute functions take."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return contiguous(column.cast(TEXT) if is_text(column.type) else column)


def _id_texts(ids: pa.Array) -> pa.Array:
    if pa.types.is_floating(ids.type):  # whole numbers that a gap or a spreadsheet made floats
        values = [int(n) if n is not None and n.is_integer() else n for n in ids.to_pylist()]
        return pa.array([None if n is None else str(n) for n in values], TEXT)
    return as_text(ids)


def _texts(column: pa.Array, roles: ColumnRoles, piece: Piece) -> pa.Array:
    if pa.types.is_nested(column.type):
        raise InputError(
            f"The column {roles.text!r} of {piece.name} holds {column.type}, not text. "
            "Name another with --text, or if it holds lists of tokens, name it with --tokens."
        )
    return column.cast(TEXT)


def token_lists(column: pa.Array) -> pa.Array:
    """Lists of tokens as they are; text is split at white space."""
    if not is_list(column.type):
        column = pc.utf8_split_whitespace(as_text(column))
    return _text_lists(column, pa.large_list(TEXT))


def _label_lists(column: pa.Array) -> pa.Array:
    if not is_list(column.type):
        column = pa.ListArray.from_arrays(np.arange(len(column) + 1, dtype=np.int32), column)
    return _text_lists(column, pa.list_(pa.string()))


def _text_lists(lists: pa.Array, type_: pa.DataType) -> pa.Array:
    """The lists with their items as text, less the null and empty ones."""
    items = as_text(lists.flatten())
    kept = np.asarray(pc.not_equal(items.fill_null(""), ""))
    ends = np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy())
    offsets = np.concatenate([[0], np.cumsum(kept)])[np.concatenate([[0], ends])]
    return pa.LargeListArray.from_arrays(offsets, items.filter(kept)).cast(type_)
