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
    print(json.dumps(value, indent=2, default=str))


def print_frame(frame: "pd.DataFrame", as_json: bool, columns: list[str] | None = None) -> None:
    """All of the frame as JSON records, or the given columns as a table."""
    if as_json:
        print(frame.to_json(orient="records", date_format="iso", indent=2, default_handler=str))
    elif len(frame):
        print_table(frame[columns or frame.columns].to_dict("list"))


def print_frames(frames: Iterable["pd.DataFrame"], as_json: bool) -> None:
    """As they come: one JSON array, or a line of tab-separated cells for each row."""
    for number, frame in enumerate(frames):
        if as_json:
            print("," if number else "[", frame.to_json(orient="records")[1:-1], sep="")
        else:
            rows = frame.itertuples(index=False)
            for row in rows if number else (frame.columns, *rows):
                print("\t".join(map(_cell, row)))
    if as_json:
        print("]")


def print_table(columns: dict[str, list[Any]], show_header: bool = True) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, show_header=show_header)
    for name, values in columns.items():
        is_number = all(isinstance(value, int | float) for value in values)
        is_prose = any(len(_cell(value)) > 40 for value in values) and name != "id"
        justify: Any = "right" if is_number else "left"
        table.add_column(name, justify=justify, no_wrap=not is_prose, overflow="fold")
    for row in zip(*columns.values(), strict=True):
        table.add_row(*(Text(_cell(value)) for value in row))  # Text, so that markup stays text
    console = Console(width=None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return ", ".join(map(_cell, value)) if isinstance(value, list) else printable(value)
