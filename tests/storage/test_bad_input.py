"""Bad records are named or set aside, and input past a limit is refused."""

import gzip
import lzma
import re
import tracemalloc

import pandas as pd
import pytest
from files import tarred, zipped

import semspace as ss
from semspace.storage.inputs import limits

BAD_CSV = b'id,text\n1,"two\nlines"\n\n2,a,b\n3,fine\n,no id\n4,"stray" quote\n'
BAD_CSV += b'5,caf\xe9\n6,"open\n7,last\n'
BAD_JSONL = b"\n".join(
    [
        b'{"id": 1, "text": "two lines"}',
        b'{"id": 2, "text": "cut',
        b"[3]",
        b'{"id": 3, "text": "fine", "x": NaN}',
        b'{"text": "no id"}',
        b'{"id": 5, "text": "caf\xe9"}',
        b'{"id": 6, "text": "deep", "x": ' + b"[" * 200 + b"]" * 200 + b"}",
        b"[" * 100_000,
        b'{"id": 7, "text": "last"}',
    ]
)


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [("a.csv", BAD_CSV, [5, 7, 8, 9, 10]), ("a.jsonl", BAD_JSONL, [2, 3, 5, 6, 7, 8])],
    ids=["csv", "jsonl"],
)
def test_bad_records_stop_the_run_or_go_to_a_file(
    store, tmp_path, run, caplog, name, content, lines
):
    (path := tmp_path / name).write_bytes(content)
    options = ("ingest", store, path, "--encoding", "utf-8")
    stopped = run(*options)
    assert stopped.exit_code == 2
    assert f"Line {lines[0]} of {path}" in stopped.stderr
    assert not store.exists()

    run(*options, "--skip-bad")
    count, file = re.search(r"skipped: (\d+)\. See (.*)", caplog.text).groups()
    rejects = pd.read_json(file, lines=True)
    assert (int(count), sorted(rejects["line"])) == (len(lines), lines)
    assert rejects["record"].str.contains("no id").any()
    assert ss.open(store).documents()["id"].tolist() == ["1", "3", "7"]


@pytest.mark.parametrize(("keep", "text"), [("first", ["a", "b", "c"]), ("last", ["c", "d"])])
def test_a_repeated_id_is_named_and_can_be_resolved(store, keep, text):
    table = pd.DataFrame({"id": ["x", "y", "x"], "text": ["a\nb", "c", "d"]})
    with pytest.raises(ss.SemspaceError, match=r"id 'x'.*--repeated-ids"):
        ss.ingest(store, table)
    assert (
        ss.ingest(store, table, split="line", repeated_ids=keep).documents()["text"].tolist()
        == text
    )


CSV = b"id,text\n" + b"".join(b"%d,some words\n" % n for n in range(2000))
TAR = tarred({"a.txt": b"one", "b.txt": b"two"})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv.gz", gzip.compress(CSV)[:-20], "Cannot read"),
        ("a.csv.xz", lzma.compress(CSV)[:-20], "Cannot read"),
        ("a.csv.gz", CSV, "Cannot read"),
        ("a.csv", gzip.compress(CSV), "is compressed"),
        ("a.zip", zipped({"a.csv": CSV})[:-20], "Cannot read"),
        ("a.tar", TAR[:1024], "Cannot read"),
        ("a.tar", TAR[:1024] + b"x" + TAR[1025:], "Cannot read"),
        ("a.xlsx", b"not a workbook", "Cannot read"),
        ("a.arrow", b"not a table", "Cannot read"),
        ("a.npz", zipped({"a": b""}), "Cannot read"),
        ("a.json", b'[{"text": "a"},\n{"text": "b"}', "Line 2 .* not valid JSON"),
        ("a.json", b'[{"text": "a"},\n{"text" "b"}]', "Line 2 .* not valid JSON"),
        ("a.json", b"[" * 100_000, "100 levels"),
        ("a.txt", b"x" * (2**20 + 1), "a word of more than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_never_read_in_part(store, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ss.SemspaceError, match=message):
        ss.ingest(store, tmp_path / name)
    assert not store.exists()


@pytest.mark.parametrize("name", ["a.csv.xz", "a.zip", "a.tar.xz", "a.xlsx"])
def test_a_bomb_is_refused(store, tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 1 << 20)
    content = b"text\n" + b"\n" * (6 << 20)
    packed = tarred({"a.csv": content}) if ".tar" in name else content
    (tmp_path / name).write_bytes(
        lzma.compress(packed, preset=1) if name.endswith("xz") else zipped({"a.csv": content})
    )
    with pytest.raises(ss.SemspaceError, match="more than 200 times its size"):
        ss.ingest(store, tmp_path / name)


@pytest.mark.parametrize(
    ("name", "start", "filler"),
    [("a.csv", 'text\n"', "a b\n"), ("a.jsonl", '{"text": "', "a b "), ("a.json", '["', "a b\n")],
)
def test_an_endless_record_is_refused_at_the_limit(
    store, tmp_path, monkeypatch, name, start, filler
):
    (tmp_path / name).write_text(start + filler * (16 << 20))
    ss.ingest(store, ["so that imports do not count"])
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 1 << 20)
    tracemalloc.start()
    with pytest.raises(ss.SemspaceError, match="the limit for one document"):
        ss.ingest(store, tmp_path / name, delimiter=",")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 48 << 20
