"""Results on standard output."""

import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from semspace.workflows.terminal import printable

if TYPE_CHECKING:
    import pandas as pd

_WIDTH_IN_A_PIPE = 1_000_000  # so that a row stays one line


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=str))  # which escapes all but printable ASCII


def print_frame(frame: "pd.DataFrame", as_json: bool, columns: list[str] | None = None) -> None:
    """All of the frame as JSON records, or the given columns as a table."""
    if as_json:
        print(_records(frame, indent=2))
    elif len(frame):
        print_table(frame[columns or frame.columns].to_dict("list"))


def print_frames(frames: Iterable["pd.DataFrame"], as_json: bool) -> None:
    """As they come: one JSON array, or a line of tab-separated cells for each row."""
    if as_json:
        before = "["
        for frame in filter(len, frames):
            print(before, _records(frame)[1:-1], sep="")
            before = ","
        print("[]" if before == "[" else "]")
        return
    for number, frame in enumerate(frames):
        rows = frame.itertuples(index=False)
        for row in rows if number else (frame.columns, *rows):
            print("\t".join(map(_cell, row)))


def print_table(columns: dict[str, list[Any]], show_header: bool = True) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, show_header=show_header)
    for name, values in columns.items():
        is_number = all(isinstance(value, int | float) for value in values)
        is_prose = any(len(_cell(value)) > 40 for value in values) and name != "id"
        justify: Any = "right" if is_number else "left"
        header = Text(printable(name))  # it can be a term or a class
        table.add_column(header, justify=justify, no_wrap=not is_prose, overflow="fold")
    for row in zip(*columns.values(), strict=True):
        table.add_row(*(Text(_cell(value)) for value in row))  # Text, so that markup stays text
    console = Console(width=None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _records(frame: "pd.DataFrame", indent: int = 0) -> str:
    """pandas escapes all that a terminal acts on but DEL."""
    import numpy as np

    frame = frame.copy(deep=False)
    for name in frame.columns[frame.dtypes == np.dtype(object)]:
        frame[name] = np.fromiter(map(_encodable, frame[name]), object, len(frame))
    text: str = frame.to_json(
        orient="records", date_format="iso", indent=indent, default_handler=str
    )
    return text.replace("\x7f", r"\u007f")


def _encodable(value: object) -> object:
    """pandas fails on bytes that are not UTF-8, in a column or from the command line."""
    match value:
        case str():
            return value if value.isascii() else value.encode(errors="replace").decode()
        case bytes():
            return value.decode(errors="replace")
        case list():
            return list(map(_encodable, value))
        case dict():
            return {key: _encodable(item) for key, item in value.items()}
    return value


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return ", ".join(map(_cell, value)) if isinstance(value, list) else printable(value)
