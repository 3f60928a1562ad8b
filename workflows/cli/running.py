"""Commands for workflow files."""

import signal
from typing import Any

import click

import semspace as ss
from semspace.workflows.cli import options
from semspace.workflows.cli.output import print_json, print_table
from semspace.workflows.terminal import printable

_workflow = click.argument("workflow", metavar="WORKFLOW.toml")


@click.command()
@_workflow
@options.as_json
def run(workflow: str, as_json: bool) -> None:
    """Do what a workflow file asks for and is not done yet."""
    # Schedulers stop a job with SIGTERM. As an interrupt, it frees the store and the cluster.
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        record = ss.run(workflow)
    finally:
        signal.signal(signal.SIGTERM, usual)
    if as_json:
        print_json(record)


@click.command()
@_workflow
@options.as_json
def plan(workflow: str, as_json: bool) -> None:
    """Predict a run's stages, memory, disk and passes from a sample. Nothing is stored."""
    planned = ss.plan(workflow)
    if as_json:
        print_json(planned)
    else:
        _print_plan(planned)


def _print_plan(planned: dict[str, Any]) -> None:
    from semspace.pipeline.execution.resources import format_size

    stages = planned["stages"].values()
    print_table(
        {
            "stage": list(planned["stages"]),
            "memory": [format_size(s["memory"]) if s.get("memory") else "" for s in stages],
            "disk": [format_size(s["disk"]) if s.get("disk") else "" for s in stages],
            "passes": [s.get("passes") or "" for s in stages],
            "runs": [f"yes: {s['reason']}" if s["runs"] else "no" for s in stages],
        }
    )
    if not (job := planned["job"]):
        return
    corpus, free = planned["corpus"], planned["free_disk"]
    room = "" if free is None else f", and {format_size(free)} is free"
    print(
        f"\nAbout {corpus['documents']:,} documents and {corpus['terms']:,} terms, "
        f"from a sample of {corpus['sampled_documents']:,}.\n"
        f"Peak memory {format_size(planned['memory'])}; "
        f"the store grows by {format_size(planned['disk'])}{room}.\n"
        f"Suggested size: jobs = {job['jobs']}, cores = {job['cores']}, "
        f"memory = {format_size(job['memory'])}. "
        f"The least that works is one core and {format_size(job['least_memory'])}."
    )
    for name, stage in planned["stages"].items():
        if "problem" in stage:
            print(printable(f"[{name}] {stage['problem']}"))


COMMANDS = [run, plan]
