"""Which column of a user's table is the text, the id and the labels."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from semspace.storage.errors import InputError, listing, suggestion
from semspace.storage.inputs.labels import choose_separators
from semspace.storage.manifest import ColumnRoles
from semspace.storage.tables import TEXT, contiguous, is_text

USUAL_NAMES = {
    "text": ("text", "body", "content", "contents"),
    "id": ("id", "docid", "documentid"),
    "labels": ("labels", "label"),
}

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


def text_names(roles: ColumnRoles) -> list[str]:
    return [roles.text] if isinstance(roles.text, str) else list(roles.text or ())


def columns_of(table: pa.Table) -> dict[str, pa.Array]:
    """The columns in types that Arrow computes with; then nested fields, such as meta.id."""
    columns = dict(zip(table.column_names, map(_decoded, table.columns), strict=True))
    waiting = list(columns)
    for name in waiting:
        if pa.types.is_struct(columns[name].type):
            for field, values in zip(columns[name].type, columns[name].flatten(), strict=True):
                if (inner := f"{name}.{field.name}") not in columns:
                    columns[inner] = _decoded(values)
                    waiting.append(inner)
    return columns


def _decoded(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return contiguous(column.cast(TEXT) if is_text(column.type) else column)


def choose_roles(
    samples: Sequence[tuple[str, pa.Table]], asked: ColumnRoles, earlier: ColumnRoles
) -> ColumnRoles:
    """Give each part the column that was asked for, else the earlier one, else the obvious one.

    `samples` pairs the names of some tables with their first rows.
    """
    strips_html = earlier.strip_html if asked.strip_html is None else asked.strip_html
    if not samples:
        return replace(earlier, strip_html=strips_html)
    source, tables = samples[0][0], [columns_of(table) for _, table in samples]
    names = list(dict.fromkeys(name for columns in tables for name in columns))

    def choose(role: str) -> str | None:
        if wanted := getattr(asked, role):
            return find_column(names, wanted) or missing(wanted, role, source, names)
        return find_column(names, getattr(earlier, role), *USUAL_NAMES.get(role, ()))

    tokens, labels = choose("tokens"), choose("labels")
    makes_ids = (earlier.id if asked.id is None else asked.id) is False
    id_ = None if makes_ids else choose("id")
    texts = _asked_texts(asked, source, names)
    texts = texts or list(filter(None, (find_column(names, name) for name in text_names(earlier))))
    texts = texts or ([usual] if (usual := find_column(names, *USUAL_NAMES["text"])) else [])
    if tokens in texts and not asked.text:
        texts = []
    if not texts and not tokens:
        texts = [_obvious_text(tables[0], source, taken=(id_, labels))]
    separators = asked.label_separators or earlier.label_separators
    if labels and not separators:
        cells = [columns[labels] for columns in tables if labels in columns]
        separators = "none" if earlier.labels else choose_separators(cells)  # as the store's are
    text = texts if len(texts) > 1 else next(iter(texts), None)
    return ColumnRoles(text, False if makes_ids else id_, labels, tokens, separators, strips_html)


def _asked_texts(asked: ColumnRoles, source: str, names: Sequence[str]) -> list[str]:
    wanted = [
        part
        for name in text_names(asked)
        for part in ([name] if find_column(names, name) else name.split(","))
    ]
    return [find_column(names, name) or missing(name, "text", source, names) for name in wanted]


def _obvious_text(columns: dict[str, pa.Array], source: str, taken: Sequence[str | None]) -> str:
    lengths = {
        name: pc.sum(pc.binary_length(column)).as_py() or 0
        for name, column in columns.items()
        if is_text(column.type) and name not in taken
    }
    longest, *others = sorted(lengths, key=lengths.__getitem__, reverse=True) or [""]
    if longest and all(lengths[longest] >= _OBVIOUS_LENGTH_RATIO * lengths[n] for n in others):
        return str(longest)
    raise InputError(
        f"It is not clear which column of {source} holds the text. "
        f"Name one or more of {listing(lengths or columns)} with --text."
    )


def missing(wanted: str, role: str, source: str, names: Sequence[str]) -> str:
    remedy = ", or pass --no-id" * (role == "id")
    raise InputError(
        f"{source} has no column {wanted!r}. Name one of {listing(names)} with --{role}{remedy}."
        + suggestion(wanted, names)
    )
