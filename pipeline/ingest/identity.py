"""What a document is known by: its id, and digests of its content."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from semspace.storage.inputs.columns import COUNTS, MADE, PARENT, SOURCE, TOKENS
from semspace.storage.rows import Array
from semspace.storage.tables import (
    TEXT,
    as_text,
    contiguous,
    digests,
    is_list,
)

HASH_DIGITS = 16


def with_made_ids(documents: pa.Table) -> pa.Table:
    """A missing id becomes the hash of the text, until `reconcile` numbers it."""
    ids = contiguous(documents["id"])
    documents = documents.append_column(MADE, ids.is_null())
    if not ids.null_count:
        return documents
    hashes = [f"{n:0{HASH_DIGITS}x}" for n in digests(contiguous(documents["text"])).tolist()]
    return documents.set_column(0, "id", pc.coalesce(ids, pa.array(hashes, TEXT)))


def identify(documents: pa.Table) -> pa.Table:
    """A shard's table of ids, from documents that all have one."""
    of_text = text_digests(documents)
    of_all = of_text.copy()
    for name in set(documents.column_names) - {"id", "text", SOURCE, TOKENS, MADE, PARENT}:
        of_all ^= _column_digests(documents, name)
    has_parents = PARENT in documents.column_names
    return pa.table(
        {
            "id": documents["id"],
            "parent": documents[PARENT] if has_parents else pa.nulls(len(documents), TEXT),
            "made": documents[MADE],
            "digest": of_all,
            "text_digest": of_text,
            "source": documents[SOURCE],
        }
    )


def text_digests(documents: pa.Table) -> Array:
    of_text = digests(contiguous(documents["text"]))
    if TOKENS in documents.column_names:
        of_text ^= _column_digests(documents, TOKENS)
    return of_text


def _column_digests(documents: pa.Table, name: str) -> Array:
    column = contiguous(documents[name])
    if name == COUNTS:
        column = column.cast(pa.large_list(TEXT))
    if name in ("labels", TOKENS, COUNTS) and is_list(column.type):
        column = pc.binary_join(column, pa.scalar("\0", column.type.value_type))
    values = as_text(column).fill_null("")
    # An empty value adds nothing: which columns a shard has depends on its other rows too.
    seed = xxhash.xxh3_64_intdigest(name.encode())
    of_column: Array = digests(values, seed) * np.asarray(pc.not_equal(values, ""))
    return of_column
