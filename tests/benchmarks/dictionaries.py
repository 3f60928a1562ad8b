"""A large corpus of short entries: python tests/benchmarks/dictionaries.py write FILE.parquet

It needs Debian's packages dict-gcide, dict-wn and dict-foldoc. An entry's label is its dictionary.
"""

import gzip
import string
from pathlib import Path

from harness import dispatch

FOLDER = Path("/usr/share/dictd")
DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"


def number(digits):
    return sum(DIGITS.index(digit) * 64**place for place, digit in enumerate(reversed(digits)))


def entries(name):
    content = gzip.decompress((FOLDER / f"{name}.dict.dz").read_bytes())
    lines = (FOLDER / f"{name}.index").read_text(errors="replace").splitlines()
    for start, size in sorted({tuple(map(number, line.split("\t")[1:3])) for line in lines}):
        text = content[start : start + size].decode(errors="replace")
        yield {"id": f"{name}-{start}", "text": text, "labels": [name]}


def write(path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = [entry for name in ("gcide", "wn", "foldoc") for entry in entries(name)]
    pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=20_000)


if __name__ == "__main__":
    dispatch(globals())
