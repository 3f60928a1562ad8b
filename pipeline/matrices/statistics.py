"""The statistics pass: for each term, the few sums that every weighting and limit needs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.execution.resources import Resources
from semspace.pipeline.shuffle import shuffle
from semspace.pipeline.text.strings import distinct
from semspace.storage.folders import Folder
from semspace.storage.manifest import Manifest, Stored, Totals
from semspace.storage.objects import Reader, Writer
from semspace.storage.rows import Array
from semspace.storage.shards import Shard
from semspace.storage.store import Store
from semspace.storage.tables import TEXT, concat

# A table, since a compiled kernel and an interpreted one would round the logarithms differently.
_C_LOG_C = np.arange(1024) * np.log(np.arange(1024).clip(1))
_SCHEMA = pa.schema(
    {
        "term": TEXT,
        "df": pa.int64(),
        "count": pa.int64(),
        "log_sum": pa.float64(),
        "max_count": pa.int32(),
    }
    | {"form": TEXT, "form_count": pa.int64()}
)


class ShardTotals(NamedTuple):
    documents: int = 0
    empty_documents: int = 0
    tokens: int = 0
    nnz: int = 0


class _Part(NamedTuple):
    read: Callable[[], tuple[pa.Table, ShardTotals]]
    n_rows: int


def term_statistics[Result](
    shards: Sequence[Shard],
    consume: Callable[[int, pa.Table], Result],
    near: Folder,
    resources: Resources,
) -> tuple[list[ShardTotals], list[Result]]:
    """Merge the shards' terms exactly, and hand them to `consume` a numbered part at a time.

    A part has the columns term, df, count, log_sum (Σ c log c) and max_count, and with stems also
    form, the commonest spelling.
    """
    return _merged([_of_shard(shard) for shard in shards], consume, near, resources)


def with_terms(
    manifest: Manifest, base: Manifest, writer: Writer, resources: Resources
) -> Manifest:
    """The manifest with the terms and totals of its shards. If it only adds to those of `base`,
    their counts are not read again.
    """
    shards = Store(writer.root, manifest).shards()
    n_known = len(base.shards) * (manifest.shards[: len(base.shards)] == base.shards)
    parts = list(map(_of_shard, shards[n_known:]))
    if n_known:
        size = base.totals.terms // len(base.terms)
        parts += [_Part(partial(_stored_statistics, writer, part), size) for part in base.terms]
        stemmed = (shard for shard in shards[:n_known] if shard.entry.forms)
        parts += [
            _Part(partial(_stored_forms, shard), 2 * shard.entry.n_terms) for shard in stemmed
        ]
    by_part, written = _merged(
        parts, partial(_write_terms, writer), writer.root / writer.folder, resources
    )
    earlier = base.totals if n_known else Totals()
    totals = {
        name: getattr(earlier, name) + sum(getattr(part, name) for part in by_part)
        for name in ShardTotals._fields
    }
    return replace(
        manifest,
        totals=Totals(**totals, terms=sum(n_terms for _, n_terms in written)),
        terms=[stored for stored, _ in written],
    )


def entropy(terms: pa.Table) -> Array:
    """The entropy of each term's distribution over the documents, in nats."""
    count = terms["count"].to_numpy()
    spread = np.log(count) - terms["log_sum"].to_numpy() / count
    return np.where(terms["df"].to_numpy() > 1, np.maximum(spread, 0), 0)


def _of_shard(shard: Shard) -> _Part:
    return _Part(
        partial(_shard_statistics, shard), shard.entry.n_terms * (3 if shard.entry.forms else 1)
    )


def _merged[Result](
    parts: Sequence[_Part],
    consume: Callable[[int, pa.Table], Result],
    near: Folder,
    resources: Resources,
) -> tuple[list[ShardTotals], list[Result]]:
    return shuffle(
        _read_part,
        parts,
        partial(_merge, consume),
        key="term",
        n_rows=sum(part.n_rows for part in parts),
        near=near,
        resources=resources,
        name="Term statistics",
    )


def _read_part(part: _Part) -> tuple[pa.Table, ShardTotals]:
    table, totals = part.read()
    return concat([_SCHEMA.empty_table(), table]), totals


def _write_terms(writer: Writer, part: int, terms: pa.Table) -> tuple[Stored, int]:
    return writer.write_table(f"terms/{part}", terms), len(terms)


def _stored_statistics(reader: Reader, part: Stored) -> tuple[pa.Table, ShardTotals]:
    return reader.table(part, _SCHEMA.names[:5]), ShardTotals()


def _stored_forms(shard: Shard) -> tuple[pa.Table, ShardTotals]:
    """They travel to the same buckets as their terms, as rows of their own."""
    assert shard.entry.forms
    return shard.reader.table(shard.entry.forms).rename_columns(
        {"count": "form_count"}
    ), ShardTotals()


def _shard_statistics(shard: Shard) -> tuple[pa.Table, ShardTotals]:
    counts = shard.counts()
    sums = np.zeros((counts.n_columns, 4))  # side by side, so that a term is one cache line
    _add_counts.sized(len(counts.data))(counts.indices, counts.data, _C_LOG_C, sums)
    large = np.flatnonzero(counts.data >= len(_C_LOG_C))
    np.add.at(sums[:, 2], counts.indices[large], counts.data[large] * np.log(counts.data[large]))
    df, count, log_sum, max_count = sums.T
    table = pa.table(
        {
            "term": shard.terms(),
            "df": df.astype(np.int64),
            "count": count.astype(np.int64),
            "log_sum": np.ascontiguousarray(log_sum),
            "max_count": max_count.astype(np.int32),
        }
    )
    if shard.entry.forms:
        table = concat([table, _stored_forms(shard)[0]])
    n_empty = int(np.count_nonzero(np.diff(counts.indptr) == 0))
    return table, ShardTotals(counts.n_rows, n_empty, int(count.sum()), len(counts.data))


@kernel
def _add_counts(indices: Array, data: Array, logs: Array, sums: Array) -> None:
    for p in range(len(indices)):
        term, count = np.uint32(indices[p]), np.uint32(data[p])
        sums[term, 0] += 1
        sums[term, 1] += count
        sums[term, 2] += logs[count] if count < len(logs) else 0
        sums[term, 3] = max(sums[term, 3], count)


def _merge[Result](
    consume: Callable[[int, pa.Table], Result], bucket: int, rows: pa.Table
) -> Result:
    terms, groups = distinct(rows["term"])
    merged = {"term": terms}
    for name in ("df", "count", "log_sum", "max_count"):
        values = rows[name].fill_null(0).to_numpy()
        total = np.zeros(len(terms), values.dtype)
        (np.maximum if name == "max_count" else np.add).at(total, groups, values)
        merged[name] = total
    if rows["form"].null_count < len(rows):
        is_form = np.asarray(rows["form"].is_valid())
        merged["form"] = _commonest_forms(rows.filter(is_form), groups[is_form])
    return consume(bucket, pa.table(merged).filter(merged["df"] > 0))


def _commonest_forms(rows: pa.Table, groups: Array) -> pa.Array:
    """One form for each group, in the order of the groups. A form belongs to one term only."""
    forms, numbers = distinct(rows["form"])
    group_of = np.zeros(len(forms), np.int32)
    group_of[numbers] = groups
    uses = np.bincount(numbers, rows["form_count"].to_numpy())
    ranked = pa.table({"group": group_of, "uses": uses, "form": forms}).sort_by(
        [("group", "ascending"), ("uses", "descending"), ("form", "ascending")]
    )
    return ranked["form"].filter(np.diff(ranked["group"].to_numpy(), prepend=-1) > 0)
