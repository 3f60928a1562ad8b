import json
import os
import pty
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from corpora import themed

import semspace as ss
from semspace.pipeline.spaces.space import KINDS


@pytest.fixture
def csv(tmp_path):
    themed().to_csv(path := tmp_path / "documents.csv", index=False)
    return path


def test_build_then_ask(run, store, csv):
    built = run("build", store, csv, "--space", "lsa", "-k", 5, "--weighting", "tfidf")
    assert (built.exit_code, built.stdout) == (0, "")
    space = ss.open(store).spaces["lsa"]
    assert (space.entry.n_axes, space.geometry.vocabulary.weighting) == (5, "tfidf")

    def answer(command, *args, **options):
        return json.loads(run(command, store, *args, "--json", **options).stdout)

    hits = answer("search", "sky1", "sky2", "-n", 3)
    assert [hit["id"] for hit in hits] == space.search("sky1 sky2", 3)["id"].tolist()
    assert answer("similar", "--term", "sea1")[0]["term"] == space.similar_terms("sea1")["term"][0]
    assert answer("similar", "--document", "d1")[0]["id"] == space.similar_documents("d1")["id"][0]
    assert len(answer("axes")) == 5
    vectors = answer("transform", input="sky1\nlaw2\n")
    np.testing.assert_allclose(vectors, space.transform(["sky1", "law2"]))
    assert answer("info")["documents"] == 240
    assert answer("verify")["ok"]
    assert hits[0]["id"] in run("search", store, "sky1 sky2").stdout
    assert "LSA, 5 axes" in run("info", store).stdout


def test_fit_passes_its_options_on(run, store, csv, scheduler):
    run("ingest", store, csv, "--scheduler", scheduler)
    options = "--name part -k 2 --min-df 2 --max-df 0.9 --max-terms 50 --where split=test --seed 3"
    assert run("fit", store, "lsa", *options.split(), "--scheduler", scheduler).exit_code == 0
    expected = {"min_df": 2, "max_df": 0.9, "max_terms": 50, "where": {"split": ["test"]}}
    facts = ss.open(store).info()["spaces"]["part"]
    assert (expected | {"random_state": 3, "n_axes": 2}).items() <= facts.items()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("search {store}x sky1", "There is no store"),
        ("search {store} sky1 --space nope", "It has 'lsa'"),
        ("similar {store}", "either --term or --document"),
        ("similar {store} --term nope", "no term 'nope'"),
        ("fit {store} lsa --where nope=1", "no column 'nope'"),
        ("fit {store} lsa --where split=nope", "No document matches"),
        ("fit {store} lsa --memory 100MB", "Raise --memory"),
        ("fit {store} plsa -k 1000000 --memory 1GB", "lower -k"),
        ("fit {store} lsa --beta 0.8", "--beta does not apply to lsa"),
        ("typical {store} 0", "cannot answer that"),
        ("build {store} {csv} --weighting nope", "no weighting 'nope'"),
        ("ingest {store} {csv} --language klingon", "klingon"),
        ("ingest {csv} {store}", "the store comes first"),
    ],
)
def test_a_mistake_gets_a_message_and_status_2(run, store, built, csv, command, message):
    result = run(*command.format(store=store, csv=csv).split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert ss.open(store).info() == built.info()


def test_text_stays_text_on_a_terminal(run, store):
    texts = pd.DataFrame({"id": ["\x1b[2J", "b"], "text": ["[bold]word \x1b]0;x\x07", "other"]})
    ss.ingest(store, texts).fit(ss.LSA(2))
    shown = run("search", store, "word").stdout
    assert "[bold]word" in shown
    assert not {"\x1b", "\x07"} & set(shown)


def test_bars_on_a_terminal_and_lines_otherwise(tmp_path, csv):
    def command(name):
        return [sys.executable, "-m", "semspace.workflows.cli", "ingest", tmp_path / name, csv]

    piped = subprocess.run(command("a"), capture_output=True, check=True).stderr
    assert b"240 documents added" in piped
    assert b"\x1b" not in piped

    reading, writing = pty.openpty()
    subprocess.run(command("b"), stderr=writing, check=True, env=os.environ | {"TERM": "xterm"})
    assert b"Counting terms" in os.read(reading, 1 << 16)
    os.close(reading)
    os.close(writing)


@pytest.mark.parametrize(
    ("args", "unwanted"),
    [(["--help"], {"numpy", "dask"}), (["search", "sky1"], {"numba", "sklearn", "distributed"})],
)
def test_quick_commands_load_no_heavy_library(store, built, args, unwanted):
    command = ["-X", "importtime", "-m", "semspace.workflows.cli", args[0], store, *args[1:]]
    log = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in log.stderr.splitlines()}
    assert "click" in imported
    assert not imported & unwanted


def test_the_demo_fits_every_kind_and_writes_a_report(run, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("demo", store, "-o", "no/folder.html").exit_code == 2
    assert not store.exists()
    result = run("demo", store)
    assert result.exit_code == 0
    assert "smtplib" in result.stdout
    assert "threading" in result.stdout
    spaces = ss.open(store).spaces
    assert set(spaces) == {"bm25", "lsa", "plsa", "ciss", "rieger", "wordspace"}
    assert spaces["ciss"].som.size == 100
    assert "tkinter" in (tmp_path / "semspace-demo.html").read_text()


def test_output_survives_an_encoding_that_lacks_a_character(store):
    ss.ingest(store, pd.DataFrame({"text": ["word 北京", "other"]})).fit(ss.LSA(2))
    command = [sys.executable, "-m", "semspace.workflows.cli", "search", store, "word"]
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert b"word ??" in subprocess.run(command, capture_output=True, check=True, env=env).stdout


def test_each_kind_takes_the_options_that_are_its_own(run, store, csv):
    options = "--space lsa --space plsa -k 4 --exponent 1 --starts 2 --weighting tfidf"
    assert run("build", store, csv, *options.split()).exit_code == 0
    lsa, plsa = ss.open(store).info()["spaces"].values()
    assert (lsa["exponent"], lsa["weighting"]) == (1, "tfidf")
    assert (plsa["n_starts"], plsa["weighting"]) == (2, "counts")
    assert "relevant_terms" in run("axes", store, "--space", "plsa", "--relevance", 0.3).stdout
    assert len(json.loads(run("typical", store, 0, "--space", "plsa", "--json").stdout)) == 10
    assert [row["k"] for row in json.loads(run("compare", store, 2, 4, "--json").stdout)] == [2, 4]
    assert "does not apply" in run("search", store, "a", "--space", "plsa", "--exponent", 1).stderr


def test_train_then_classify(run, store, csv, tmp_path, caplog):
    options = "--space lsa --space ciss --on lsa -k 6 -C auto --loss hinge --where split=train"
    assert run("build", store, csv, *options.split(), "--class-weight", '{"sky": 2}').exit_code == 0

    def answer(command, *args, **options):
        return json.loads(run(command, store, *args, "--json", **options).stdout)

    (new := tmp_path / "new.csv").write_text("ID;Text;label\n007;sky1 sky2;sky\nb;law1;sea\n")
    labelled = answer("classify", new, "--probabilities")
    assert [(row["id"], row["labels"]) for row in labelled] == [("007", ["sky"]), ("b", ["law"])]
    assert 0.5 < labelled[0]["probabilities"][0] <= 1
    assert answer("classify", "art1 art2") == answer("classify", input="art1 art2\n")
    assert run("classify", store, "art1").stdout.startswith("id\tlabels\tscores\n1\tart\t")
    assert run("classify", store, "absent.csv").exit_code == 2

    assert answer("evaluate", new)["accuracy"] == 0.5
    assert answer("evaluate", "--where", "split=test")["macro_f1"] == 1
    assert "flatters" not in caplog.text
    run("evaluate", store)
    assert "flatters" in caplog.text
    assert answer("explain", "sea1 any1")[0]["term"] == "sea1"
    assert answer("typical", "sea")[0]["labels"] == ["sea"]
    assert len(answer("between", "sea", "sky")) == len(answer("doubtful")) == 10
    assert "Leave out 'min_df'" in run("fit", store, "ciss", "--on", "lsa", "--min-df", 2).stderr


def test_questions_about_words_and_groups(run, store, csv, tmp_path):
    options = "--space wordspace --space rieger --unreduced -k 5 --window 3 --split 60 --phrases"
    assert run("build", store, csv, *options.split()).exit_code == 0

    def answer(command, *args):
        assert run(command, store, *args).stdout
        return json.loads(run(command, store, *args, "--json").stdout)

    assert len(answer("cluster", "-n", 4, "-o", tmp_path / "out.parquet")) == 4
    assert len(pd.read_parquet(tmp_path / "out.parquet")) == len(ss.open(store))
    assert len(answer("cluster", "--terms", "-n", 3)) == 3
    assert answer("thesaurus", "-n", 2)[1]["rank"] == 2
    assert len(answer("senses", "any3", "-n", 4)) == 4
    examples = ["--example", "up=sky1 any3", "--example", "down=sea1"]
    assert answer("senses", "any3", "any3 sea2", *examples)[0]["sense"] == "down"
    assert answer("extend", "sky1", "sky2")[0]["term"][:3] == "sky"
    assert answer("similarity", "sky1 sea1", "sea1")["matching"] == 1
    assert answer("rieger", "alpha", "sky1", "sea1")[0]["sky1"] == 1
    assert answer("rieger", "gamma", "sky1")[0]["gamma"] != 0
    assert answer("similar", "--term", "sky0", "--by", "alpha")[0]["alpha"] > 0
    (pairs := tmp_path / "pairs.txt").write_text("sky1 sky2 9\nsky1 sea2 1\nlaw1 law2 8\n")
    assert answer("evaluate", "--word-pairs", pairs)["pearson"] > 0.9


def test_an_exported_id_is_no_formula(run, store, tmp_path):
    ss.ingest(store, pd.DataFrame({"id": ["=1+1", "b"], "text": ["x", "y"]})).fit(ss.LSA(2))
    run("cluster", store, "-n", 2, "-o", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["id"].tolist() == ["'=1+1", "b"]


def test_the_default_build_searches_with_two_spaces(run, store, csv, tmp_path, caplog):
    assert run("build", store, csv, "-k", 5, "--max-terms", 50).exit_code == 0
    assert [len(space.terms) for space in ss.open(store).spaces.values()] == [300, 50]
    options = ["--where", "split=test", "--feedback", 2, "--explain"]
    with caplog.at_level("INFO", "semspace"):
        assert " in bm25" in run("search", store, "sky59", *options).stdout
    assert "Searched bm25, lsa" in caplog.text
    assert "Added the terms" in caplog.text

    (queries := tmp_path / "queries.txt").write_text("sky1\n\nlaw2 law3\n")
    lines = run("search", store, "--queries", queries, "--trec", "-n", 2).stdout.splitlines()
    assert [line.split()[::3] for line in lines] == [["1", "1"], ["1", "2"], ["3", "1"], ["3", "2"]]
    (judged := tmp_path / "judged.csv").write_text(f"query_id,doc_id\n1,{lines[0].split()[2]}\n")
    figures = run("evaluate", store, "--queries", queries, "--judgements", judged, "--json").stdout
    assert json.loads(figures)[-1]["map"] == 1
    assert json.loads(run("duplicates", store, "--json").stdout) == []
    assert "has no vectors" in run("axes", store, "--space", "bm25").stderr
    (pairs := tmp_path / "pairs.tsv").write_text("a\tb\t1\n")
    refusal = run("evaluate", store, "--document-pairs", pairs, "--space", "bm25").stderr
    assert "has no vectors" in refusal


def test_a_space_of_an_unknown_kind_leaves_the_others_at_work(built, store, monkeypatch, run):
    built.fit(ss.PLSA(3))
    monkeypatch.delitem(KINDS, "plsa")
    spaces = ss.open(store).spaces
    assert (list(spaces), "plsa" in spaces, spaces.get("plsa")) == (["lsa"], False, None)
    assert "of the unknown kind plsa" in run("info", store).stdout
    assert run("search", store, "sky1").exit_code == run("verify", store).exit_code == 0
    assert "Import the module" in run("axes", store, "--space", "plsa").stderr
