import json
import re
import signal
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import services
from nights import HEAD, LSA, Project, ran

import semspace as ss
from semspace.storage.leases import lease
from semspace.storage.store import store_root
from semspace.workflows.runs.ledger import Ledger

COMMAND = [sys.executable, "-m", "semspace.workflows.cli", "run"]
EXPORT = '[[exports]]\nwhat = "vectors"\npath = "out/v.npy"\nspace = "lsa"\n'
CISS = '[spaces.ciss]\nwhere = { split = "train" }\n'
LABELS = '[evaluations.labels]\nspace = "ciss"\nwhere = { split = "test" }\n'


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


def test_the_manuals_example_runs(project):
    manual = (Path(__file__).parents[2] / "docs" / "workflows.md").read_text()
    project.file.write_text(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    (project.folder / "queries.txt").write_text("q1\tsky1 sky2\n")
    (project.folder / "judgements.tsv").write_text("q1\td1-0\n")
    first = ss.run(project.file)
    assert ran(first) == list(first["stages"])
    assert first["stages"]["evaluations.labels"]["figures"]["accuracy"] > 0.9
    assert len(pd.read_parquet(project.folder / "out" / "vectors.parquet")) == 240
    second = ss.run(project.file)
    assert not ran(second)
    for name, stage in second["stages"].items():
        assert stage["figures"] == first["stages"][name].get("figures")


def test_an_idle_rerun_loads_no_solver_and_starts_no_cluster(project):
    project.declare(LSA + CISS + LABELS + EXPORT)
    ss.run(project.file)
    project.declare(LSA + CISS + LABELS + EXPORT + '[cluster]\nkind = "processes"')
    script = "import semspace, sys; semspace.run(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, project.file], text=True)
    assert not {"sklearn", "numba", "distributed"} & set(modules.split())
    first, second = project.records()
    assert (second["status"], ran(second), second["cluster_started"]) == ("succeeded", [], False)
    assert second["version"] == second["version_before"] == first["version"]


def test_only_what_depends_on_a_change_runs(project):
    project.declare(LSA + CISS + LABELS + EXPORT)
    ss.run(project.file)
    project.declare(LSA + "min_df = 2\n" + CISS + LABELS + EXPORT)
    record = ss.run(project.file)
    assert ran(record) == ["spaces.lsa", "exports.out/v.npy"]
    assert record["stages"]["spaces.lsa"]["reason"] == "min_df changed"
    project.declare(LSA + CISS + LABELS + EXPORT)  # a key that is taken out is a change too
    assert ss.run(project.file)["stages"]["spaces.lsa"]["fitted"]
    assert ss.open(project.store).spaces["lsa"].entry.matrix["min_df"] == 1


def test_one_document_is_not_all_of_them(project):
    project.declare(LSA + "max_df = 1.0")
    ss.run(project.file)
    project.declare(LSA + "max_df = 1")
    assert ss.plan(project.file)["stages"]["spaces.lsa"]["reason"] == "max_df changed"


@pytest.mark.parametrize("name", ["v.npy", "v.npy.rows.parquet"])
def test_a_deleted_output_is_made_again(project, name):
    project.declare(LSA + EXPORT)
    ss.run(project.file)
    (project.folder / "out" / name).unlink()
    assert ran(ss.run(project.file)) == ["exports.out/v.npy"]
    assert (project.folder / "out" / name).exists()


def test_an_evaluation_follows_its_file(project):
    project.declare(LSA + '[evaluations.word_pairs]\npath = "pairs.tsv"')
    pairs, scores = project.folder / "pairs.tsv", []
    for near, far in ((9, 1), (1, 90)):
        pairs.write_text(f"sky0\tsky1\t{near}\nsky0\tsea0\t{far}\nsea0\tsea1\t{near}\n")
        record = ss.run(project.file)
        scores.append(record["stages"]["evaluations.word_pairs"]["figures"]["spearman"])
    assert ran(record) == ["evaluations.word_pairs"]
    assert scores[0] == -scores[1] > 0.5


@pytest.mark.parametrize(
    ("policy", "after_more_of_the_same", "after_a_new_theme"),
    [
        ("", False, True),
        ("max_drift = 0.9", False, False),
        ('refit = "always"', True, True),
        ('refit = "never"', False, False),
    ],
)
def test_refit_policies(project, policy, after_more_of_the_same, after_a_new_theme):
    project.declare(LSA + policy)
    ss.run(project.file)
    project.add(1)
    second = ss.run(project.file)["stages"]
    assert second["ingest"]["changes"]["added"] == 10
    assert second["spaces.lsa"]["fitted"] == after_more_of_the_same
    project.add(2, n_documents=80, new_theme=True)
    third = ss.run(project.file)["stages"]["spaces.lsa"]
    assert third["drift"]["unknown_share"] > 0.5
    space = ss.open(project.store).spaces["lsa"]
    assert third["fitted"] == ("oak0" in space.terms) == after_a_new_theme
    assert space.document_vectors.shape[0] == 330
    assert not ran(ss.run(project.file))


def test_a_refit_starts_warm_and_its_record_names_a_new_topic(project, monkeypatch):
    warm_starts, fit = [], ss.Corpus.fit

    def noting(*arguments, **options):
        warm_starts.append(options["warm_start"])
        return fit(*arguments, **options)

    monkeypatch.setattr(ss.Corpus, "fit", noting)
    project.declare('[spaces.topics]\nkind = "plsa"\nn_components = 5')
    ss.run(project.file)
    project.add(1, n_documents=80, new_theme=True)
    axes = ss.run(project.file)["stages"]["spaces.topics"]["changes"]["axes"]
    assert any(axis["status"] == "new" and "oak0" in axis["name"] for axis in axes)
    assert warm_starts == [False, True]


def test_a_classifier_follows_the_space_that_it_learns_in(project):
    classifier = '[spaces.ciss]\non = "lsa"\n'
    project.declare(classifier + LSA)
    assert ran(ss.run(project.file)) == ["ingest", "spaces.lsa", "spaces.ciss"]
    project.declare(classifier + "[spaces.lsa]\nn_components = 7")
    ss.run(project.file)
    assert ss.open(project.store).spaces["ciss"].entry.base.n_axes == 7


def test_a_rollback_is_noticed(project):
    project.declare(LSA + EXPORT)
    first = ss.run(project.file)
    project.add(1)
    project.declare("[spaces.lsa]\nn_components = 7\n" + EXPORT)
    ss.run(project.file)
    ss.rollback(project.store, first["version"])
    assert ran(ss.run(project.file)) == ["ingest", "spaces.lsa", "exports.out/v.npy"]
    assert ss.open(project.store).spaces["lsa"].document_vectors.shape == (250, 7)


def test_a_space_that_was_fitted_by_hand_is_kept_if_it_is_the_declared_one(project):
    corpus = ss.ingest(project.store, project.folder / "exports")
    corpus.fit(ss.LSA(6))
    assert ss.run(project.file)["version"] == corpus.store.manifest.version
    corpus.fit(ss.LSA(5))
    assert ss.run(project.file)["stages"]["spaces.lsa"]["reason"] == "n_components changed"


def test_gc_keeps_the_declared_versions(project):
    project.declare(LSA + EXPORT + "[gc]\nkeep = 2\nkeep_days = 0")
    for night in range(1, 4):
        project.add(night)
        ss.run(project.file)
    assert len(ss.versions(project.store)) == 2
    assert len(project.records()) == 3
    assert not ran(ss.run(project.file))


def test_compaction_gives_the_next_run_no_work(project):
    project.declare("[ingest]\nshard_size = 50\n" + LSA + 'refit = "always"\n' + EXPORT + "[gc]")
    ss.run(project.file)
    assert ss.versions(project.store)["note"].tolist() == ["ingest", "fit lsa", "gc"]
    assert not ran(ss.run(project.file))


def test_a_project_can_move(project, tmp_path):
    project.declare(LSA + EXPORT)
    ss.run(project.file)
    moved = project.folder.rename(tmp_path / "moved")
    assert not ran(ss.run(moved / "workflow.toml"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('store = "store"\ninput = "exports"', "no key 'input'. Did you mean 'inputs'"),
        ('inputs = "exports"', "'store' is missing"),
        (HEAD + "[space.lsa]", "Did you mean 'spaces'"),
        (HEAD + "[spaces.lsa", "not TOML"),
        (HEAD + "[spaces]\nlsa = 100", "Expected `table`"),
        (HEAD + "[ingest]\nlangauge = 'en'", "[ingest]: There is no key 'langauge'. Did you mean"),
        (HEAD + "[ingest]\nstem = 'yes'", "'stem' has the wrong type"),
        (HEAD + "[ingest]\nngrams = 9", "ngrams must be from 1"),
        (HEAD + "[spaces.lsa]\nn_component = 5", "Did you mean 'n_components'"),
        (HEAD + "[spaces.lsa]\nk = 5", "The keys are 'kind', 'refit', 'max_drift', 'n_components'"),
        (HEAD + "[spaces.lsa]\nmindf = 5", "Did you mean 'min_df'"),
        (HEAD + "[spaces.lsa]\nn_components = 0", "[spaces.lsa]: n_components must be"),
        (HEAD + "[spaces.lsa]\nrefit = 'daily'", "refit must be one of"),
        (HEAD + "[spaces.lsa]\non = 'lsa'", "Only CISS"),
        (HEAD + "[spaces.topics]", "'kind' is missing"),
        (HEAD + "[spaces.topics]\nkind = 'plsi'", "Did you mean 'plsa'"),
        (HEAD + "[spaces.ciss]\non = 'ciss'", "learns in a space itself"),
        (HEAD + LSA + "[evaluations.labels]", "a space of kind 'ciss'"),
        (HEAD + LSA + "[evaluations.search]\nqueries = 'q'", "'judgements' is missing"),
        (HEAD + LSA + "[evaluations.word_pairs]\npath = 'absent'", "There is no file"),
        (HEAD + LSA + EXPORT.replace("vectors", "vector"), "Did you mean 'vectors'"),
        (HEAD + LSA + EXPORT.replace("npy", "doc"), "names no format"),
        (HEAD + LSA + EXPORT.replace('"lsa"', '"lsaa"'), "Did you mean 'lsa'"),
        (HEAD + LSA + EXPORT.replace("out/", "store/"), "is in the store"),
        (HEAD + LSA + EXPORT.replace("out/v.npy", "exports/v.parquet"), "as an input"),
        (HEAD + LSA + EXPORT + "colums = []", "Did you mean 'columns'"),
        (HEAD + LSA + EXPORT + EXPORT, "Another table writes"),
        (HEAD + "[report]\npath = 'r.html'\ntitel = 'x'", "Did you mean 'title'"),
        (HEAD + "[report]\npath = 'r.pdf'", "End it with .html"),
        (HEAD + "[exports]\nwhat = 'vectors'", "Head each table with [[exports]]"),
        (
            HEAD + "[spaces.bm25]\n" + EXPORT.replace('space = "lsa"', ""),
            "a space of kind 'ciss' or 'lsa'",
        ),
        (HEAD + LSA + EXPORT.replace("vectors", "labels"), "a space of kind 'ciss'"),
        (HEAD + "[spaces.bm25]\nweighting = 'log'", "Leave out 'weighting'"),
        (HEAD + LSA + "[spaces.ciss]\non = 'lsa'\nmin_df = 2", "Leave out 'min_df'"),
        (HEAD + "[cluster]\nmemory = 4", 'Write it like "4GB"'),
        (HEAD + "[gc]\nkeep_day = 1", "Did you mean 'keep_days'"),
        (HEAD + "[gc]\nkeep = 0", "keep must be"),
        (HEAD + "[cluster]\nworker = 2", "Did you mean 'workers'"),
        (HEAD + "[cluster]\nmemory = 'lots'", "not an amount of memory"),
    ],
)
def test_a_mistake_is_named_before_any_work(project, run, text, message):
    project.file.write_text(text)
    result = run("run", project.file)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not project.store.exists()


@pytest.mark.parametrize(
    ("inputs", "tables", "output"),
    [
        ("exports/**/*.parquet", "", "exports/a/b/v.parquet"),
        ("exports/**/*.parquet", "", "exports/v.parquet"),
        ("exports", '[evaluations.word_pairs]\npath = "pairs.csv"\n', "pairs.csv"),
        ("exports", CISS + '[evaluations.labels]\ninputs = "pairs.csv"\n', "pairs.csv"),
    ],
)
def test_no_output_lands_on_what_the_file_reads(project, inputs, tables, output):
    (project.folder / "pairs.csv").write_text("sky0,sky1,1\n")
    head = f'store = "store"\ninputs = "{inputs}"\n'
    project.declare(LSA + tables + EXPORT.replace("out/v.npy", output), head)
    with pytest.raises(ss.SemspaceError, match="as an input"):
        ss.run(project.file)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ("[ingest]\nid = 'key'", "with 'id', or pass id = false."),
        ("[cluster]\nmemory = '401MB'", "Raise 'memory' in [cluster]."),
    ],
)
def test_a_remedy_names_keys_and_not_flags(project, run, tables, message):
    project.declare(tables)
    said = run("run", project.file).stderr
    assert "In [ingest]: " in said
    assert message in said


def test_a_space_that_is_taken_out_gives_no_more_results(project):
    export = '[[exports]]\nwhat = "vectors"\npath = "v.npy"\n'
    project.declare(LSA + export)
    ss.run(project.file)
    project.declare('[spaces.wider]\nkind = "lsa"\nn_components = 7\n' + export)
    ss.run(project.file)
    assert np.load(project.folder / "v.npy").shape == (240, 7)
    assert list(ss.open(project.store).spaces) == ["lsa", "wider"]


def test_none_stands_for_no_limit(project):
    project.declare(LSA + 'max_terms = "none"')
    ss.run(project.file)
    assert ss.open(project.store).spaces["lsa"].entry.matrix["max_terms"] is None


def test_an_analyser_that_the_store_lacks_is_refused(project, run):
    ss.run(project.file)
    project.declare("[ingest]\nngrams = 2\n" + LSA)
    assert "was made with ngrams 1" in run("run", project.file).stderr


def test_a_failed_run_leaves_a_record_and_the_next_goes_on(project, run):
    project.declare(LSA + CISS.replace("train", "absent") + EXPORT)
    assert run("run", project.file).exit_code == 2
    (record,) = project.records()
    assert record["status"] == "failed"
    assert "[spaces.ciss]: No document matches" in record["error"]
    statuses = [stage["status"] for stage in record["stages"].values()]
    assert statuses == ["ran", "ran", "failed", "not reached"]
    project.declare(LSA + CISS + EXPORT)
    printed = json.loads(run("run", project.file, "--json").stdout)
    assert ran(printed) == ["spaces.ciss", "exports.out/v.npy"]
    assert printed == project.records()[-1]


def test_a_busy_store_has_a_status_of_its_own(project, run):
    ss.run(project.file)
    with lease(store_root(project.store), "writer"):
        assert run("run", project.file).exit_code == 3
    assert project.records()[-1]["status"] == "busy"


def test_one_lease_holds_the_store_between_stages(project, monkeypatch):
    seen, note = [], Ledger.note

    def look(*arguments):
        seen.append([path.name for path in project.store.glob("leases/*")])
        note(*arguments)

    monkeypatch.setattr(Ledger, "note", look)
    ss.run(project.file)
    after_ingest, after_fit = seen
    assert after_ingest == after_fit != []


def test_sigterm_frees_the_store_and_is_recorded(project):
    project.declare("[spaces.plsa]\nn_components = 4\ntol = 0\nmax_passes = 1000000")
    with services.process([*COMMAND, project.file], project.folder / "driver") as child:
        services.until(lambda: list(project.store.glob("checkpoints/*/*")), "a checkpoint")
        assert project.records()[0]["stages"]["spaces.plsa"]["status"] == "running"
        child.send_signal(signal.SIGTERM)
        assert child.wait(60) == 130
    assert project.records()[0]["status"] == "interrupted"
    assert not list(project.store.glob("leases/*"))


def test_a_run_on_a_cluster(project, scheduler):
    project.declare(LSA + EXPORT + f'[cluster]\nkind = "scheduler"\naddress = "{scheduler}"')
    assert ss.run(project.file)["cluster_started"]
    assert (project.folder / "out" / "v.npy").exists()


def test_no_credential_reaches_the_store_or_the_log(project, run):
    class Silent(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    handler = partial(Silent, directory=project.folder / "exports")
    with ThreadingHTTPServer((services.HOST, 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://reader:sesame@{services.HOST}:{server.server_port}"
        said = ""
        for name, status in (("0.parquet", 0), ("absent.parquet", 2)):
            project.declare(LSA, f'store = "store"\ninputs = "{site}/{name}?token=sesame"\n')
            result = run("run", project.file, "--json")
            assert result.exit_code == status
            said += result.output
        server.shutdown()
    assert "absent.parquet" in project.records()[-1]["error"]
    assert "sesame" not in said
    assert not [p for p in project.store.rglob("*") if p.is_file() and b"sesame" in p.read_bytes()]
