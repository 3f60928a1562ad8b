"""The same documents from every form of file, and from what programs pass."""

import bz2
import csv
import functools
import gzip
import http.server
import io
import json
import logging
import lzma
import threading

import dask.dataframe
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from corpora import shared
from files import tarred, zipped

import semspace as ss
from semspace.storage.inputs import frames
from semspace.storage.inputs.dialects import Dialect
from semspace.storage.inputs.options import ReadOptions

RECORDS = [
    {"id": "007", "text": 'Le café est déjà "très" prêt, à côté', "year": 2020},
    {"id": "7", "text": "two\nlines; of text", "year": 2021},
    {"id": "n/a", "text": "the last one", "year": 2022},
]
TABLE = pd.DataFrame(RECORDS)
CSV = TABLE.to_csv(index=False).encode()
JSONL = TABLE.to_json(orient="records", lines=True).encode()


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def arrow(new_writer):
    table = pa.Table.from_pandas(TABLE)
    with new_writer(sink := pa.BufferOutputStream(), table.schema) as writer:
        writer.write_table(table, 2)
    return sink.getvalue().to_pybytes()


HEADER, *ROWS = [list(TABLE), *(list(record.values()) for record in RECORDS)]
FILES = {
    "a.csv.gz": gzip.compress(CSV[:40]) + gzip.compress(CSV[40:]),
    "a.csv.bz2": bz2.compress(CSV),
    "a.jsonl.xz": lzma.compress(JSONL),
    "a.jsonl.zst": pa.compress(JSONL, "zstd", asbytes=True),
    "a.parquet.gz": gzip.compress(TABLE.to_parquet()),
    "a.zip": zipped({"d/a.csv": CSV, "README.md": b"about", "__MACOSX/._a.csv": b"\0"}),
    "a.tar.gz": gzip.compress(tarred({"./a.jsonl.gz": gzip.compress(JSONL)})),
    "a.tar": tarred({"a.parquet": TABLE.to_parquet()}),
    "a.feather": arrow(pa.ipc.new_file),
    "a.arrow": arrow(pa.ipc.new_stream),
    "a.xlsx": workbook(
        notes=[["about"]], a=[["Title"], [], HEADER, *ROWS[:2]], b=[HEADER, ROWS[2]]
    ),
    "array.json": json.dumps(RECORDS).encode(),
    "pretty.json": json.dumps(RECORDS, indent=2).encode("utf-16"),
    "api.json": json.dumps({"total": 3, "links": [{"a": 1}], "items": RECORDS}, indent=1).encode(),
    "columns.json": TABLE.to_json().encode(),
    "split.json": TABLE.to_json(orient="split").encode(),
    "lines.json": JSONL,
    "mac.csv": CSV.replace(b"\n", b"\r"),
    "pipes.csv": TABLE.to_csv(index=False, sep="|", quotechar="'").encode(),
    "escaped.csv": TABLE.to_csv(index=False, doublequote=False, escapechar="\\").encode(),
    "spaced.csv": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL).replace('","', '", "').encode(),
}


@pytest.fixture
def read(store, tmp_path):
    def read(name, content, **options):
        (path := tmp_path / "in" / name).parent.mkdir(exist_ok=True, parents=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return ss.ingest(store, tmp_path / "in", keep_text=True, **options).documents()

    return read


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_documents(read, name):
    assert read(name, FILES[name])[HEADER].to_dict("records") == RECORDS


@pytest.mark.parametrize(
    "make",
    [
        lambda: dask.dataframe.from_pandas(TABLE, 2),
        lambda: pa.Table.from_pandas(TABLE).to_reader(2),
        lambda: iter(RECORDS),
        lambda: (TABLE[:1], TABLE[1:]),
    ],
)
@pytest.mark.parametrize("held_bytes", [1, 10**6])
def test_programs_pass_tables_and_iterables(store, monkeypatch, make, held_bytes):
    monkeypatch.setattr(frames, "_HELD_BYTES", held_bytes)
    assert ss.ingest(store, make()).documents()[HEADER].to_dict("records") == RECORDS


def test_strings_are_texts_unless_they_look_like_paths(store):
    texts = ["one text", "", "北京", "data.csv"]
    assert ss.ingest(store, (text for text in texts)).documents()["text"].tolist() == texts
    with pytest.raises(ss.SemspaceError, match="matches no file"):
        ss.ingest(store, ["my exports/absent.csv"])


def test_a_code_page_that_shows_late_is_found(read):
    late = "Die Größe der Tür ändert sich für Käufer überhaupt nicht"
    content = "id,text\n" + "".join(f"{n},{'plain ' * 50}\n" for n in range(16_000)) + f"x,{late}\n"
    assert read("a.csv", content.encode("cp1252"))["text"].iloc[-1] == late


def test_nested_fields_are_named_with_dots(read):
    records = [
        {"meta": {"id": 1}, "post": {"title": "Frogs", "body": "<p>t<b>oa</b>ds &amp;</p>newts"}},
        {"meta": {"id": "x"}, "post": {"body": "<script>no()</script>a < b"}},
    ]
    options = {"id": "meta.id", "text": ["post.title", "post.body"], "strip_html": True}
    documents = read("a.json", json.dumps(records), **options)
    assert documents["id"].tolist() == ["1", "x"]
    assert [text.split() for text in documents["text"]] == [
        ["Frogs", "toads", "&", "newts"],
        ["a", "<", "b"],
    ]


def test_files_may_have_other_columns(read):
    read("a.csv", "ID,text,year\n1,first,2020\n")
    documents = read("b.csv", "Body,doc_id,who\nsecond,2,ann\n")
    assert documents[["id", "text"]].values.tolist() == [["1", "first"], ["2", "second"]]
    assert documents["who"].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["a; b", "a|c", ""], {}, [["a", "b"], ["a", "c"], []]),
        (["a, b", "b"], {}, [["a", "b"], ["b"]]),
        (["Salem, OR", "Bend, OR"], {}, [["Salem, OR"], ["Bend, OR"]]),
        (["['a', 'b;c']", '["d"]', "['e' 'f']", "[]"], {}, [["a", "b;c"], ["d"], ["e", "f"], []]),
        (["a;b"], {"label_separators": "none"}, [["a;b"]]),
        (["a b"], {"label_separators": " "}, [["a", "b"]]),
        ([{"a": 1.0, "b": 0.0}, {"a": 0.0, "b": 1.0}], {}, [["a"], ["b"]]),
    ],
)
def test_labels_come_in_many_shapes(store, cells, options, expected):
    corpus = ss.ingest(store, pd.DataFrame({"text": "words", "labels": cells}), **options)
    assert corpus.documents()["labels"].tolist() == expected


def test_folders_give_labels_and_partitions_give_columns(read, store):
    read("sport/1.txt", "goal", labels_from_folders=True)
    documents = read("more.zip", zipped({"art/1.txt": "paint"}), labels_from_folders=True)
    assert documents[["id", "labels"]].values.tolist() == [
        ["sport/1.txt", ["sport"]],
        ["more.zip/art/1.txt", ["art"]],
    ]
    read("year=2024/a.csv", "id,text\nnew,words\n", labels_from_folders=True)
    assert ss.open(store).documents(where={"year": 2024})["id"].tolist() == ["new"]


def test_each_line_can_be_a_document(read):
    documents = read("a.txt.gz", gzip.compress(b"one\r\n\r\ntwo\r\none"), format="lines")
    assert documents["text"].tolist() == ["one", "two", "one"]


def test_pages_lose_their_markup(read):
    page = "<title>Frogs</title><style>p {}</style><p>in ponds</p>"
    assert read("a.html", page)["text"].tolist() == ["Frogs\nin ponds"]


def test_what_is_left_out_is_named(read, caplog):
    read("a.xlsx", FILES["a.xlsx"])
    read("b.zip", zipped({"photo.png": b"", "b.csv": "id,text\nb,words\n"}))
    assert "the sheet 'notes'" in caplog.text
    assert "'photo.png'" in caplog.text


def test_no_member_is_written_anywhere(read, tmp_path):
    documents = read("a.tar", tarred({"../../out.txt": b"one", f"{tmp_path}/abs.txt": b"two"}))
    assert documents["id"][0] == "a.tar/out.txt"
    assert not list(tmp_path.parent.glob("**/out.txt")) + list(tmp_path.glob("**/abs.txt"))


@pytest.fixture
def served(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.feather"])
def test_a_url_is_read_and_its_secrets_are_not_kept(store, tmp_path, served, caplog, name):
    (tmp_path / name).write_bytes(FILES[name])
    with caplog.at_level(logging.INFO, "semspace"):
        corpus = ss.ingest(store, f"http://ann:hush@{served}/{name}?token=hush")
    assert corpus.documents()[HEADER].to_dict("records") == RECORDS
    with pytest.raises(ss.SemspaceError, match=r"absent\.csv") as raised:
        ss.ingest(store, f"http://ann:hush@{served}/absent.csv?token=hush")
    assert "hush" not in caplog.text + str(raised.value)
    assert "hush" not in str(corpus.store.reader.table(corpus.store.manifest.sources).to_pylist())


@pytest.mark.parametrize(
    ("delimiter", "columns"), [(",", ["id", "text"]), (";", ["id", "text"]), (",", ["text"])]
)
def test_long_texts_do_not_mislead_the_detection_of_a_dialect(delimiter, columns):
    posts = pd.read_parquet(shared("20newsgroups.parquet"), columns=columns).sample(
        600, random_state=0
    )
    for start in range(0, len(posts), 20):
        content = posts[start : start + 20].to_csv(index=False, sep=delimiter).encode()
        found = Dialect.of(content, "posts.csv", ReadOptions.of())
        assert found[1:] == ('"', None)
        assert found.delimiter == delimiter or len(columns) == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps({"meta": {"n": 3}, "data": {"items": RECORDS}})),
        ("a.json", json.dumps({"columns": 3, "data": RECORDS, "status": "all is well"})),
        ("a.csv", b"Report of 2024, by me, in May\n\n" + CSV),
        ("a.xlsx", workbook(a=[HEADER, *ROWS], sums=[["x", "y"], *[[1, 2]] * 9])),
        ("a.xlsx", workbook(a=[HEADER, *ROWS[:2]], b=[HEADER[::-1], ROWS[2][::-1]])),
    ],
    ids=["wrapped", "counted", "wide title", "longer sheet", "other order"],
)
def test_records_are_found_among_other_things(read, name, content):
    assert read(name, content)[HEADER].to_dict("records") == RECORDS


def test_an_article_is_not_taken_for_its_authors(read):
    article = {"story": "a long tale of frogs " * 9, "authors": [{"name": "Ann"}, {"name": "Bob"}]}
    assert read("a.json", json.dumps(article))["text"].tolist() == [article["story"]]


def test_the_delimiter_is_taken_as_typed_or_refused(read):
    assert read("a.csv", "id\ttext\n1\ta, b\n", delimiter=r"\t")["text"].tolist() == ["a, b"]
    with pytest.raises(ss.SemspaceError, match="cannot be a line end"):
        read("a.csv", CSV, delimiter="\n")


@pytest.mark.parametrize("terms", [{"c": 2, "a": 0, "b": 1}, {2: "c", 0: "a", 1: "b"}])
def test_a_dict_of_terms_is_ordered_by_its_numbers(store, terms):
    counts = scipy.sparse.csr_array([[1, 0, 2], [0, 3, 0]])
    assert ss.ingest(store, counts, terms=terms).documents()["preview"].tolist() == ["a c", "b"]


def test_a_vector_is_no_matrix(store):
    with pytest.raises(ss.SemspaceError, match="has the shape"):
        ss.ingest(store, scipy.sparse.coo_array([1, 2]))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.tsv", 'id\ttext\n1\t"open\n2\tmid\n3\tsix feet"\n', ['"open', "mid", 'six feet"']),
        ("a.tsv", 'id\ttext\n1\t"So" it is\n2\tmid\n', ['"So" it is', "mid"]),
        ("a.tsv", 'id\ttext\n1\t"a ""b"""\n2\t"c\td\ne"\n', ['a "b"', "c\td\ne"]),
        ("a.csv", 'text\none, two; three\n"four\nfive"\n', ["one, two; three", "four\nfive"]),
        ("a.jsonl", '{"text": "one"}\n{"Text": "two"}\n', ["one", "two"]),
    ],
)
def test_no_row_is_lost_to_a_quote_a_comma_or_a_spelling(read, name, content, expected):
    assert read(name, content)["text"].tolist() == expected


def test_bare_quotes_that_come_late_stop_the_run(read):
    content = "id\ttext\n" + "".join(f"{n}\tsome plain words\n" for n in range(2000))
    with pytest.raises(ss.SemspaceError, match=r"Line 2,002 .* joins 2 whole rows"):
        read("a.tsv", content + 'x\t"open\ny\tsix feet"\n')


@pytest.mark.parametrize("is_filled", [True, False])
def test_a_far_cell_counts_only_if_it_holds_something(read, is_filled):
    (book := openpyxl.Workbook()).active.append(["text"])
    book.active.append(["words"])
    book.active.cell(1_000_000, 16_000, "stray" if is_filled else None).number_format = "0.00"
    book.save(buffer := io.BytesIO())
    if is_filled:
        with pytest.raises(ss.SemspaceError, match="reaches to WQJ1000000"):
            read("a.xlsx", buffer.getvalue())
    else:
        assert read("a.xlsx", buffer.getvalue())["text"].tolist() == ["words"]


def test_a_download_without_a_suffix_needs_its_format(store, tmp_path, served):
    (tmp_path / "download").write_bytes(CSV)
    with pytest.raises(ss.SemspaceError, match="--format"):
        ss.ingest(store, f"http://{served}/download?id=1")
    assert len(ss.ingest(store, f"http://{served}/download?id=1", format="csv")) == 3
