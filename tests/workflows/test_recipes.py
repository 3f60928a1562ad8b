"""Airflow's recipe needs an environment of its own, and cron's takes a minute to fire."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import services
from nights import Project

from semspace.storage.leases import lease
from semspace.storage.store import store_root

RECIPES = Path(__file__).parents[2] / "workflows" / "recipes"
PROGRAMS = Path(sys.executable).parent


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "my project", tables="")


def test_dagster(project):
    script = (
        "import runpy, sys\n"
        "defs = runpy.run_path(sys.argv[1])['defs']\n"
        "job = defs.resolve_job_def(defs.resolve_schedule_def('semspace').job_name)\n"
        "result = job.execute_in_process()\n"
        "(made,) = result.asset_materializations_for_node('semspace_store')\n"
        "print(made.metadata['record'].data['run'])"
    )
    variables = {"SEMSPACE_WORKFLOW": str(project.file), "DAGSTER_DISABLE_TELEMETRY": "1"}
    command = [sys.executable, "-c", script, RECIPES / "dagster_definitions.py"]
    printed = subprocess.check_output(command, env=os.environ | variables, text=True)
    (record,) = project.records()
    assert (record["run"], record["status"]) == (printed.strip(), "succeeded")


def test_sbatch(project, tmp_path):
    def outcome():
        job = ask("sbatch", "--parsable", RECIPES / "run.sbatch", project.file).strip()
        services.until(lambda: not ask("squeue", "-h"), "the end of the job")
        return ask("scontrol", "show", "job", job)

    with services.slurm(tmp_path) as variables:
        variables |= {"PATH": f"{PROGRAMS}:{os.environ['PATH']}"}

        def ask(*command):
            environment = os.environ | variables
            return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

        assert " ExitCode=0:0" in outcome()
        with lease(store_root(project.store), "writer"):
            assert " ExitCode=3:0" in outcome()
    assert [record["status"] for record in project.records()] == ["succeeded", "busy"]


def test_crons_command_speaks_only_of_a_failure(project):
    command = (RECIPES / "crontab").read_text().splitlines()[-1].split(maxsplit=5)[-1]
    variables = os.environ | {"SEMSPACE": str(PROGRAMS / "semspace"), "WORKFLOW": str(project.file)}
    assert not subprocess.check_output(["sh", "-c", command], env=variables)
    assert project.records()[0]["status"] == "succeeded"
    project.declare("[spaces.bm52]")
    assert b"status 2" in subprocess.check_output(["sh", "-c", command], env=variables)
    assert "Did you mean 'bm25'" in Path(f"{project.file}.log").read_text()
