import json
import subprocess
import sys

import pytest
from corpora import shared
from nights import HEAD, LSA, Project, ran

import semspace as ss
from semspace.workflows.runs import sampling

EXPORT = '[[exports]]\nwhat = "vectors"\npath = "v.npy"\nspace = "lsa"\n'
EVERY_KIND = (
    LSA + "[spaces.bm25]\n[spaces.ciss]\n[spaces.plsa]\nn_components = 4\n"
    "[spaces.rieger]\nn_components = 6\n[spaces.wordspace]\nn_components = 6\n"
    '[spaces.latent]\nkind = "ciss"\non = "lsa"\n'
)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


def due(plan):
    return [name for name, stage in plan["stages"].items() if stage["runs"]]


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_every_kind_is_planned_and_nothing_is_written(project):
    project.declare(EVERY_KIND + EXPORT)
    before = files(project.folder)
    plan = ss.plan(project.file)
    assert files(project.folder) == before
    record = ss.run(project.file)
    assert due(plan) == ran(record)
    totals = record["stages"]["ingest"]["figures"]
    for count in ("documents", "terms", "nnz"):
        assert plan["corpus"][count] == totals[count]
    for name in ("spaces.lsa", "spaces.plsa", "spaces.wordspace"):
        assert plan["stages"][name]["passes"] == record["stages"][name]["figures"]["n_passes"]


def test_a_plan_follows_the_store(project, run):
    project.declare(LSA + '[spaces.bm25]\nrefit = "never"\n' + EXPORT)
    ss.run(project.file)
    assert not due(ss.plan(project.file))
    project.declare(LSA + 'min_df = 2\n[spaces.bm25]\nrefit = "never"\n' + EXPORT)
    assert due(ss.plan(project.file)) == ["spaces.lsa", "exports.v.npy"]
    project.add(1)
    before = files(project.folder)
    printed = run("plan", project.file).stdout
    assert files(project.folder) == before
    assert "min_df changed" in printed
    assert "[ingest] runs; it is kept" in printed
    assert "About 250 documents" in printed


def test_the_least_memory_is_enough_and_less_is_foreseen_to_fail(project):
    head = f'store = "store"\ninputs = "{shared("reuters21578_modapte.parquet")}"\n'
    tables = "[spaces.plsa]\nn_components = 800\nmax_passes = 1\ntol = 0\n"
    project.declare(tables + '[cluster]\nmemory = "600MB"', head)
    plan = ss.plan(project.file)
    with pytest.raises(ss.SemspaceError) as refused:
        ss.run(project.file)
    cause = str(refused.value).removeprefix("In [spaces.plsa]: ")
    assert cause.split("needs")[0] in (problem := plan["stages"]["spaces.plsa"]["problem"])
    assert "lower 'n_components'" in problem
    needed = float(str(refused.value).split("needs ")[1].split(" MB")[0]) * 1e6
    assert needed <= plan["job"]["least_memory"] <= needed + 1.5e8


def test_a_space_that_the_sample_cannot_show_is_named(project):
    project.declare(LSA + 'where = { split = "rare" }\n[spaces.bm25]', HEAD)
    stages = ss.plan(project.file)["stages"]
    assert "No document matches" in stages["spaces.lsa"]["problem"]
    assert stages["spaces.bm25"]["memory"]


def test_a_quarter_of_a_corpus_predicts_its_run(project, monkeypatch):
    inputs = shared("20newsgroups.parquet")
    project.declare("[spaces.lsa]", f'store = "store"\ninputs = "{inputs}"\n')
    monkeypatch.setattr(sampling, "SAMPLE_BYTES", 8 << 20)
    plan = ss.plan(project.file)
    # Through a small process, since a child's peak memory starts from its parent's.
    relay = "import subprocess, sys; subprocess.run(sys.argv[1:], check=True)"
    command = [sys.executable, "-m", "semspace.workflows.cli", "run", project.file, "--json"]
    record = json.loads(subprocess.check_output([sys.executable, "-c", relay, *command]))
    stored = sum(path.stat().st_size for path in project.store.rglob("*") if path.is_file())
    assert plan["corpus"]["sampled_documents"] < 18_846 / 2
    assert plan["corpus"]["documents"] == pytest.approx(18_846, rel=0.3)
    assert plan["memory"] == pytest.approx(record["peak_memory"], rel=0.3)
    assert plan["disk"] == pytest.approx(stored, rel=0.3)


def test_a_report_is_planned_with_the_memory_that_drawing_takes(project):
    project.declare(LSA + '[report]\npath = "report.html"')
    plan = ss.plan(project.file)
    assert plan["stages"]["report"]["memory"] == pytest.approx(650e6, rel=0.1)  # docs/report.md
    assert plan["job"]["least_memory"] >= 650e6
