import json
import uuid

import pandas as pd
import pyarrow as pa
import pytest

import semspace as ss
from semspace.storage.inputs import limits

RECORDS = [
    {"id": "007", "text": 'Le café est déjà "très" prêt, à côté', "year": 2020},
    {"id": "7", "text": "two\nlines; of text", "year": 2021},
    {"id": "NA", "text": "the last one", "year": 2022},
]
TABLE = pd.DataFrame(RECORDS)
CSV = TABLE.to_csv(index=False)
JSONL = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def read(store, path, content, **options):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return ss.ingest(store, path, keep_text=True, **options).documents()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", CSV),
        ("bom.csv", CSV.encode("utf-8-sig")),
        ("utf16.csv", CSV.encode("utf-16")),
        ("windows.csv", CSV.replace("\n", "\r\n").encode("cp1252")),
        ("semicolons.csv", TABLE.to_csv(index=False, sep=";")),
        ("title.csv", "Export of Monday,,\n\n" + CSV + ",,\n\n"),
        ("capitals.CSV", CSV.replace("id,text", " ID ,Text")),
        ("tabs.tsv", TABLE.to_csv(index=False, sep="\t")),
        ("clean.jsonl", JSONL),
        ("windows.jsonl", ("\n" + JSONL).replace("\n", "\r\n").encode("utf-8-sig")),
        ("clean.parquet", TABLE.to_parquet(row_group_size=2)),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_table_reads_the_same_however_it_was_saved(store, tmp_path, name, content):
    documents = read(store, tmp_path / name, content)
    assert documents[["id", "text", "year"]].to_dict("records") == RECORDS


def test_a_csv_without_a_header_loses_no_row(store, tmp_path):
    content = "sport;'the match was won by the visiting side'\nart;'a show of prints; it opens'\n"
    texts = read(store, tmp_path / "a.csv", content)["text"].tolist()
    assert texts == ["the match was won by the visiting side", "a show of prints; it opens"]


def test_json_fields_may_come_late_and_change_type(store, tmp_path):
    content = '{"id": 1, "body": "a"}\n{"id": "x", "body": null, "tags": ["p", "q"]}\n'
    documents = read(store, tmp_path / "a.jsonl", content, labels="tags")
    assert documents[["id", "labels"]].to_dict("list") == {
        "id": ["1", "x"],
        "labels": [[], ["p", "q"]],
    }


def test_each_text_file_of_a_folder_is_a_document(store, tmp_path):
    (folder := tmp_path / "texts" / "sub").mkdir(parents=True)
    (folder / "b.txt").write_bytes("déjà vu\r\n".encode("utf-16"))
    (folder.parent / "a.md").write_text("first")
    (folder / ".hidden.txt").write_text("no")
    (folder / "photo.png").write_bytes(b"\x89PNG")
    documents = ss.ingest(store, folder.parent).documents()
    assert documents.to_dict("list") == {
        "id": ["a.md", "sub/b.txt"],
        "preview": ["first", "déjà vu\n"],
    }


def test_patterns_and_lists_name_each_file_once(store, tmp_path):
    for number, record in enumerate(RECORDS):
        pd.DataFrame([record]).to_parquet(tmp_path / f"{number}.parquet")
    assert len(ss.ingest(store, [tmp_path / "*.parquet", tmp_path / "0.parquet"])) == 3


def test_a_table_in_memory_keeps_its_text(store):
    documents = ss.ingest(store, pa.table({"body": ["word " * 100], "score": [3]})).documents()
    assert (len(documents["text"][0]), len(documents["preview"][0])) == (500, 300)
    assert documents["score_"][0] == 3


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", CSV, {"text": "bdy"}, "no column 'bdy'. Name one of 'id', 'text', 'year'"),
        ("a.csv", "one,two\nsome words,other words\n", {}, "which column.*--text"),
        ("a.csv", "id,text\n1,a\n,b\n", {}, "Line 3 .* has no 'id'"),
        ("a.csv", 'id,text\n1,"open\n2,b\n', {}, "Line 2 .* malformed"),
        ("a.csv", "id,text\n1,a\n2,b\n3,c,d\n", {}, "Line 4 .* 3 cells"),
        ("a.csv", "id,text,label\n1,a,x\n2,broken\nline,y\n3,b,z\n", {}, "Line 4 .* line break"),
        ("a.csv", "id,text\n", {}, "no documents"),
        ("a.csv", "id,text\n1,!!!\n", {}, "None of the 1 documents holds a term"),
        ("a.csv", CSV.encode("cp1252"), {"encoding": "utf-8"}, "--encoding"),
        ("a.jsonl", JSONL + '{"id": "cut', {}, "Line 4 .* not valid JSON"),
        ("a.jsonl", "", {}, "no documents"),
        ("a.parquet", TABLE.to_parquet()[:-20], {}, r"Cannot read .*a\.parquet"),
        ("a.docx", "PK", {}, "format .* is not known"),
    ],
    ids=lambda _: "",
)
def test_bad_input_gets_its_cause_and_leaves_no_store(
    store, tmp_path, name, content, options, message
):
    with pytest.raises(ss.SemspaceError, match=message):
        read(store, tmp_path / name, content, **options)
    assert not store.exists()


def test_a_missing_input_is_named(store, tmp_path):
    with pytest.raises(ss.SemspaceError, match=r"absent\.csv matches no file"):
        ss.ingest(store, tmp_path / "absent.csv")


def test_a_document_past_the_limit_is_refused(store, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 100)
    with pytest.raises(ss.SemspaceError, match=r"Line 1 .* the limit for one document"):
        read(store, tmp_path / "a.jsonl", json.dumps({"text": "a" * 200}))


def test_a_nul_in_a_csv_cell_is_kept(store, tmp_path):
    documents = read(store, tmp_path / "a.csv", "id,text\n1,one\0two\n2,three\n")
    assert documents["text"].tolist() == ["one\0two", "three"]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (",id,abstract\n0,a,first words here\n1,b,second words here\n", {}),
        (",kind,text\n0,text,first words here\n1,other,second words here\n", {}),
        ("doc_id,comment,2023\na,first words here,1\nb,second words here,2\n", {}),
        ("who,What did you like most?\na,first words here\nb,second words here\n", {}),
        ("ham,first words here\nham,second words here\n", {}),
        ("1,first words here\n2,second words here\n", {}),
        ("a,first words here\nb,second words here\n", {"header": False}),
        ("id,text,a,b\n1,first words here\n2,second words here,x,y\n3,,x,y\n", {}),
    ],
)
def test_the_header_is_told_from_the_rows(store, tmp_path, content, options):
    texts = read(store, tmp_path / "a.csv", content, **options)["text"]
    assert list(filter(None, texts)) == ["first words here", "second words here"]


def test_ascii_with_escape_codes_is_not_taken_for_japanese(store, tmp_path):
    text = "a path\\to \x1b$B$3$s\x1b(J\\ file"
    assert read(store, tmp_path / "a.txt", text)["text"].tolist() == [text]


def test_ids_of_any_type_are_their_text(store):
    ids = [uuid.UUID(int=1), uuid.UUID(int=2)]
    corpus = ss.ingest(store, pd.DataFrame({"id": ids, "text": ["a", "b"]}))
    assert corpus.documents()["id"].tolist() == list(map(str, ids))


def test_a_file_that_cannot_be_reached_is_not_taken_for_moved(store, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "x.txt").write_text(f"text of {name}")
    ss.ingest(store, tmp_path / "a")
    (tmp_path / "a").rename(tmp_path / "aside")
    (tmp_path / "a").symlink_to("a")  # unlike a lack of rights, this stops root too
    for given in ("b", "a/x.txt"):
        with pytest.raises(ss.SemspaceError, match=r"^Cannot read \S+/a/x\.txt: "):
            ss.ingest(store, tmp_path / given)
    assert ss.open(store).documents()["preview"].tolist() == ["text of a"]
