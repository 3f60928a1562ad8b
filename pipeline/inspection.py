"""Looking into a store: its terms, its documents, its summary and its health."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa

from semspace.pipeline.execution.graphs import map_items
from semspace.pipeline.execution.resources import current
from semspace.pipeline.matrices.statistics import entropy
from semspace.pipeline.matrices.vocabulary import by_count
from semspace.storage.errors import DamageError, check_count
from semspace.storage.manifest import Stored, stored_objects
from semspace.storage.objects import Reader
from semspace.storage.shards import Where, check_columns
from semspace.storage.store import Store
from semspace.storage.tables import concat

_FRAME_BYTES_PER_ARROW_BYTE = 3
_FRAME_BYTES_PER_TERM = 200
_FAULTS_NAMED = 20


def terms(store: Store) -> pa.Table:
    needed = _FRAME_BYTES_PER_TERM * store.manifest.totals.terms
    resources = current().reserving(needed, 0, "The table of all terms")
    table = by_count(
        pa.concat_tables(
            map_items(partial(Reader.table, store.reader), store.manifest.terms, resources)
        )
    )
    columns = {"term": table["term"], "df": table["df"], "count": table["count"]}
    columns["entropy"] = entropy(table)
    if "form" in table.column_names:
        columns |= {"term": table["form"], "stem": table["term"]}
    return pa.table(columns)


def documents(
    store: Store, columns: Sequence[str] | None, where: Where | None, limit: int | None
) -> pa.Table:
    if limit is not None:
        check_count("limit", limit, least=0)
    wanted = (
        store.columns if columns is None else [columns] if isinstance(columns, str) else columns
    )
    check_columns(wanted, store.columns)
    names, resources = list(dict.fromkeys(["id", *wanted])), current()
    parts, n_rows, n_bytes = [], 0, 0
    for shard in store.shards(where):
        parts.append(shard.documents(names)[: None if limit is None else limit - n_rows])
        n_rows += len(parts[-1])
        n_bytes += _FRAME_BYTES_PER_ARROW_BYTE * parts[-1].nbytes
        remedy = ", or narrow it with columns=, where= or limit="
        resources.reserving(n_bytes, 0, f"A table of the first {n_rows:,} documents", remedy)
        if n_rows == limit:
            break
    return concat(parts)


def describe(store: Store) -> dict[str, Any]:
    manifest = store.manifest
    analyser = msgspec.structs.asdict(manifest.analyser)
    return {
        "path": str(store.root),
        "format": manifest.format,
        "version": manifest.version,
        "created": manifest.created,
        **msgspec.structs.asdict(manifest.totals),
        "shards": len(manifest.shards),
        "columns": store.columns,
        "analyser": analyser
        | {name: len(analyser[name] or ()) for name in ("stop_words", "phrases")},
        "spaces": {
            name: {"kind": space.kind, "n_axes": space.n_axes}
            | space.parameters
            | space.matrix
            | space.facts
            for name, space in manifest.spaces.items()
        },
    }


def verify(store: Store) -> int:
    objects = list(stored_objects(store.manifest))
    checked = map_items(partial(_faults, store.reader), objects, current(), "Verifying")
    if faults := [fault for found in checked for fault in found]:
        rest = f"; and {len(faults) - _FAULTS_NAMED:,} more" if len(faults) > _FAULTS_NAMED else ""
        raise DamageError(store.root, "; ".join(faults[:_FAULTS_NAMED]) + rest)
    return sum(len(stored.checksums) for stored in objects)


def _faults(reader: Reader, stored: Stored) -> list[str]:
    faults = []
    for key in stored.checksums:
        try:
            reader.file(stored, key)
        except DamageError as error:
            faults.append(error.cause)
    return faults
