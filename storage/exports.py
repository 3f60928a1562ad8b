"""Writing tables for other tools, part by part."""

import itertools
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from semspace.storage.errors import InputError
from semspace.storage.tables import is_text

_FORMULA = r"^([=+\-@\t\r])"


def check_export(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"Cannot tell the format of {path}. End its name with .csv or .parquet.")


def write_tables(path: Path, tables: Iterable[pa.Table]) -> None:
    """As Parquet or CSV, by the suffix. The file appears whole or not at all."""
    check_export(path)
    is_csv, draft = path.suffix.lower() == ".csv", path.with_name(f".{path.name}.part")
    parts = map(_without_formulas, tables) if is_csv else iter(tables)
    first = next(parts)
    try:
        with (pyarrow.csv.CSVWriter if is_csv else pq.ParquetWriter)(draft, first.schema) as writer:
            for table in itertools.chain([first], parts):
                writer.write_table(table)
        draft.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error}. Check the folder and its space."
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def _without_formulas(table: pa.Table) -> pa.Table:
    """A spreadsheet would run text that starts like a formula, unless a ' comes first."""
    columns = [
        pc.replace_substring_regex(column, _FORMULA, r"'\1") if is_text(column.type) else column
        for column in table.columns
    ]
    return pa.table(columns, table.column_names)
