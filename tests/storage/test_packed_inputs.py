"""Archives that misstate their sizes, and what web servers and their URLs do to a file."""

import gzip
import http.server
import io
import struct
import tarfile
import threading
import tracemalloc
import zipfile

import pytest
from files import tarred

import semspace as ss
from semspace.storage.inputs import limits
from semspace.storage.inputs.locations import redacted

CSV = b"id,text\n" + b"".join(b"%d,some words\n" % n for n in range(2000))
METHODS = pytest.mark.parametrize(
    "method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD]
)


def zip_of(name, content, method):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        archive.writestr(name, content)
    return bytearray(buffer.getvalue())


def extension(kind, size):
    header = tarfile.TarInfo("more")
    header.type, header.size = kind, size
    return header.tobuf(tarfile.GNU_FORMAT) + bytes(size)


@METHODS
def test_a_zip_may_use_any_method_and_damage_is_noticed(store, tmp_path, method):
    content = zip_of("a.csv", CSV, method)
    (path := tmp_path / "a.zip").write_bytes(content)
    assert len(ss.ingest(store, path).documents()) == 2000
    start = content.index(b"a.csv") + len("a.csv")
    for place, bits in ((start + 2, 0xFF), (len(content) // 2, 1)):
        damaged = content.copy()
        damaged[place] ^= bits
        (path := tmp_path / f"{place}.zip").write_bytes(damaged)
        with pytest.raises(ss.SemspaceError, match="Cannot read"):
            ss.ingest(store, path)


@METHODS
def test_a_zip_that_understates_a_size_is_refused_in_little_memory(
    store, tmp_path, monkeypatch, method
):
    content = zip_of("a.txt", bytes(128 << 20), method)
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, 1000)
    (tmp_path / "a.zip").write_bytes(content)
    ss.ingest(store, ["so that imports do not count"])
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 1 << 20)
    tracemalloc.start()
    with pytest.raises(ss.SemspaceError, match=r"Cannot read|200 times"):
        ss.ingest(store, tmp_path / "a.zip")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120 << 20


@pytest.mark.parametrize(
    ("kind", "size", "times", "message"),
    [
        (tarfile.XHDTYPE, 17 << 20, 1, "larger than 16 MiB"),
        (tarfile.GNUTYPE_LONGNAME, 17 << 20, 1, "larger than 16 MiB"),
        (tarfile.GNUTYPE_LONGNAME, 512, 5000, "too many headers"),
    ],
)
def test_an_endless_tar_header_is_refused(store, tmp_path, kind, size, times, message):
    (tmp_path / "a.tar").write_bytes(extension(kind, size) * times + tarred({"a.txt": b"one"}))
    with pytest.raises(ss.SemspaceError, match=message):
        ss.ingest(store, tmp_path / "a.tar")


def test_members_may_be_longer_than_a_header(store, tmp_path):
    long = b"frog " * (4 << 20)
    (tmp_path / "a.tar").write_bytes(tarred({"a.png": long, "b.txt": long, "c.txt": b"newt"}))
    assert len(ss.ingest(store, tmp_path / "a.tar").documents()) == 2


@pytest.mark.parametrize("end", ["?hush", "?a='b'&key=hush", "#hush", "?key=hush/x@y"])
def test_a_url_loses_any_query(end):
    url = f"https://ann:hush@host/a.csv{end}"
    assert redacted(url) == "https://host/a.csv"
    assert redacted(f"403, url='{url}'") == "403, url='https://host/a.csv'"


def test_a_pattern_is_no_query():
    assert redacted("s3://bucket/part-?.csv") == "s3://bucket/part-?.csv"


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_a_file_that_is_served_as_gzip_is_unpacked_once(store, name):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(gzip.compress(CSV))

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            corpus = ss.ingest(store, f"http://127.0.0.1:{server.server_port}/{name}")
        finally:
            server.shutdown()
    assert len(corpus.documents()) == 2000
