"""Our parsers on arbitrary bytes, and against the standard library on valid ones."""

import csv
import io
import json
from contextlib import suppress
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from semspace.storage.errors import InputError
from semspace.storage.inputs import decoding, delimited, json_files, planning, reading
from semspace.storage.inputs.locations import look_up
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.inputs.pieces import Bad, Batch, Opened

CELLS = st.text(st.sampled_from('ab ,;"\né\\'), max_size=8)
CHUNKS = st.integers(3, 60)


def rows_read(reader, content, chunk_bytes, name, **options):
    with mock.patch.object(decoding, "BATCH_BYTES", chunk_bytes):
        items = list(reader(Opened(io.BytesIO(content), name), ReadOptions.of(**options)))
    assert not [item for item in items if isinstance(item, Bad)]
    batches = [item for item in items if isinstance(item, Batch)]
    return [pair for b in batches for pair in zip(b.numbers(), b.table.to_pylist(), strict=True)]


@settings(max_examples=200)
@given(
    st.lists(st.tuples(CELLS, CELLS)), CHUNKS, st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
)
def test_csv_is_read_as_python_reads_it_wherever_the_chunks_end(rows, chunk_bytes, quoting):
    csv.writer(file := io.StringIO(), quoting=quoting).writerows([("text", "b"), *rows])
    content = file.getvalue()
    reader, expected, line = csv.reader(io.StringIO(content, None), skipinitialspace=True), [], 1
    for cells in reader:
        if line > 1 and "".join(cells).strip():
            expected.append((line, {"text": cells[0] or None, "b": cells[1] or None}))
        line = reader.line_num + 1
    options = {"encoding": "utf-8", "delimiter": ",", "quote": '"'}
    assert rows_read(delimited.read, content.encode(), chunk_bytes, "a.csv", **options) == expected


@given(st.lists(st.fixed_dictionaries({"text": CELLS, "n": st.integers(0, 10**9)})), CHUNKS)
def test_a_json_array_is_read_wherever_the_chunks_end(records, chunk_bytes):
    content = json.dumps(records, indent=1, ensure_ascii=False).encode()
    read = rows_read(json_files.read, content, chunk_bytes, "a.json", encoding="utf-8")
    assert read == [(2 + 4 * number, record) for number, record in enumerate(records)]


SEEDS = {
    "csv": b'id,text\n1,"a ""b""\nc"\n2,d\n',
    "json": b'[{"id": 1, "text": "a", "m": {"k": [1]}},\n{"id": "b", "text": null}]',
    "mtx": b"%%MatrixMarket matrix coordinate real general\n2 3 2\n1 1 1\n2 3 4\n",
    "svmlight": b"1,2 qid:1 1:1 3:2 # c\n-1 2:1\n",
    "lines": b"one\ntwo\n",
}
EDITS = st.tuples(
    st.integers(0, 70),
    st.integers(0, 3),
    st.binary(max_size=3)
    | st.sampled_from([*(b'"', b"\n", b",", b"{}", b"[", b"0", b"-", b"\xff")]),
)


@pytest.mark.parametrize("format_", SEEDS)
@given(edits=st.lists(EDITS, max_size=4))
def test_any_bytes_give_documents_or_a_message(tmp_path_factory, format_, edits):
    content = bytearray(SEEDS[format_])
    for start, length, new in edits:
        content[start : start + length] = new
    (path := tmp_path_factory.getbasetemp() / "fuzzed").write_bytes(content)
    (file := look_up(str(path))).format = format_
    options = ReadOptions.of()
    pieces = planning.plan([file], options)
    with suppress(InputError):
        roles = reading.roles_for(
            reading.sample_batches(pieces, reading.ignore), *[options.roles] * 2
        )
        for table in reading.read_shards(pieces, roles, 100, 2, reading.Listener(reading.ignore)):
            table.validate(full=True)
            assert 0 < len(table) <= 2
