"""What commands print is safe for a terminal, and a place that takes no more is no crash."""

import json
import logging
import os
import subprocess
import sys
import unicodedata
from pathlib import Path

import pandas as pd
import pytest
from corpora import themed

import semspace as ss
from semspace.workflows.cli.output import print_frames

CONTROLS = "\x1b]0;title\x07\x9b2J\x7f\x08\u202e[/bold]"
TERM, SKY, SEA = (f"{word}{CONTROLS}" for word in ("sky1", "sky", "sea"))
QUESTIONS = [
    ["info"],
    ["search", TERM],
    ["search", TERM, "--explain", "--expand", 2],
    ["search", f"unknown{CONTROLS}"],
    ["search", TERM, "--where", f"none{CONTROLS}=1"],
    ["similar", "--term", TERM],
    ["similar", "--document", f"d1{CONTROLS}"],
    *(["axes", "--space", space] for space in ("lsa", "plsa", "ciss")),
    ["typical", SKY],
    ["between", SKY, SEA],
    ["doubtful"],
    ["classify", "documents.parquet"],
    ["explain", TERM],
    ["evaluate"],
    ["cluster", "-n", 2],
    ["thesaurus", "-n", 1],
    ["senses", TERM],
    ["senses", TERM, TERM],
    ["extend", TERM],
    ["rieger", "alpha", TERM],
    ["duplicates", "--threshold", 0.5],
    ["node", 0, 0],
    ["drift"],
    ["changes", "--space", SKY],
    ["versions"],
    ["info", f"extra{CONTROLS}.csv"],
]


def is_shown(text):
    return not any(unicodedata.category(c) in ("Cc", "Cf") for c in set(text) - set("\t\n"))


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """Controls in the store's name, and in ids, labels, terms, texts and other names."""
    documents = themed(80, words_per_theme=8)
    documents["id"] += CONTROLS
    documents["labels"] = [[label + CONTROLS] for label in documents["labels"]]
    documents["tokens"] = [[w + CONTROLS for w in text.split()] for text in documents["text"]]
    documents["text"] = documents[f"note{CONTROLS}"] = CONTROLS + documents["text"]
    path = tmp_path_factory.mktemp("output") / f"store{CONTROLS.replace('/', '')}.zarr"
    documents.to_parquet(path.with_name("documents.parquet"))
    corpus = ss.ingest(path, documents, text="text", tokens="tokens")
    for model in (ss.LSA(4), ss.PLSA(4), ss.CISS(), ss.BM25(), ss.Rieger(4)):
        corpus.fit(model)
    for n_topics in (2, 4):
        corpus.fit(ss.PLSA(n_topics), name=SKY)
    corpus.fit_som(SKY, 2)
    return path


@pytest.mark.parametrize("flags", [[], ["--json"]])
@pytest.mark.parametrize("question", QUESTIONS, ids=lambda question: question[0])
def test_control_characters_do_not_reach_the_terminal(hostile, run, monkeypatch, question, flags):
    monkeypatch.chdir(hostile.parent)
    result = run(question[0], hostile, *question[1:], *flags, color=True)
    assert "0;title" in result.output
    assert is_shown(result.output)


@pytest.mark.parametrize(
    "line",
    [
        ["som", "--space", SKY, "--size", 2],
        ["som", "--json"],
        ["report", "-o", "\x1b]0;title.html"],
    ],
    ids=["som", "som as JSON", "report"],
)
def test_nor_do_they_in_the_log(hostile, run, tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("semspace"), "propagate", False)  # or pytest takes it
    result = run(line[0], hostile, *line[1:], color=True)
    assert (result.exit_code, "title" in result.output) == (0, True)
    assert is_shown(result.output)


def test_json_keeps_what_it_escapes(hostile, run):
    (hit,) = json.loads(run("search", hostile, TERM, "-n", 1, "--json").stdout)
    assert hit["id"].endswith(CONTROLS)
    assert hit[f"note{CONTROLS}"].startswith(CONTROLS)


def test_json_takes_bytes_that_are_no_text(run, store):
    ss.ingest(store, themed(40).assign(raw=b"a\xff")).fit(ss.LSA(4))
    assert json.loads(run("search", store, "sky1", "--json").stdout)[0]["raw"] == "a\ufffd"
    (sense,) = json.loads(run("senses", store, "any0", "sky1 \udcff", "--json").stdout)
    assert sense["text"] == "sky1 ?"


@pytest.mark.parametrize("lengths", [[], [0], [1, 0, 2], [0, 1]])
def test_frames_make_one_json_array(capsys, lengths):
    print_frames((pd.DataFrame({"a": range(n)}) for n in lengths), as_json=True)
    assert len(json.loads(capsys.readouterr().out)) == sum(lengths)


def command(*args, **options):
    line = [sys.executable, "-m", "semspace.workflows.cli", *map(str, args)]
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    return subprocess.run(line, stderr=subprocess.PIPE, text=True, env=buffered, **options)


@pytest.fixture(params=["info", "thesaurus"], ids=["within a buffer", "beyond it"])
def line(request, hostile):
    return [request.param, hostile]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no full device")
def test_a_full_device_is_named(line):
    with Path("/dev/full").open("w") as full:
        result = command(*line, stdout=full)
    assert result.returncode == 2
    assert result.stderr.startswith("Error: Cannot write the output: No space left")
    assert result.stderr.count("\n") == 1


def test_a_closed_pipe_ends_the_command_quietly(line):
    reading, writing = os.pipe()
    os.close(reading)
    result = command(*line, stdout=writing)
    os.close(writing)
    assert (result.returncode, result.stderr) == (1, "")


def test_a_closed_output_is_no_fault(hostile):
    result = command("info", hostile, preexec_fn=lambda: os.close(1))
    assert (result.returncode, result.stderr) == (0, "")
