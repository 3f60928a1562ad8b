"""Files of judged pairs: two words or ids, and a number, on each line."""

import math
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from semspace.storage.errors import InputError
from semspace.storage.inputs import delimited
from semspace.storage.inputs.pieces import InputFile, ReadOptions
from semspace.storage.inputs.reading import reading
from semspace.storage.store import PathLike


class Pair(NamedTuple):
    first: str
    second: str
    judgement: float


def read_pairs(path: PathLike, options: ReadOptions) -> list[Pair]:
    """Lines that start with # are comments, and the first of the others may be a header."""
    file, pairs, has_header = Path(path).expanduser(), [], False
    with reading(file):
        (piece,) = delimited.plan(InputFile(file, file.name, file.stat().st_size, 0), options)
        for line, cells in piece.records():
            if cells[0].startswith("#"):
                continue
            if pair := _pair(cells):
                pairs.append(pair)
            elif pairs or has_header:
                raise InputError(
                    f"Line {line:,} of {file} is not two names and a number. Put it right, or name "
                    "the --delimiter."
                )
            else:
                has_header = True
    return pairs


def _pair(cells: list[str]) -> Pair | None:
    with suppress(ValueError):
        first, second, number = cells[0].split() if len(cells) == 1 else map(str.strip, cells[:3])
        if math.isfinite(judgement := float(number.replace(",", "."))):
            return Pair(first, second, judgement)
    return None
