"""Planning a workflow: which stages would run, what they would need, and a job that suits them."""

import logging
import math
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from semspace.pipeline.execution.resources import BASELINE_BYTES, Resources, current, parse_size
from semspace.storage.errors import InputError, ResourceError, SemspaceWarning
from semspace.storage.store import PathLike, Store
from semspace.workflows.clusters import Cluster
from semspace.workflows.runs.fits import Fit
from semspace.workflows.runs.ledger import Ledger
from semspace.workflows.runs.records import without_secrets
from semspace.workflows.runs.results import Report
from semspace.workflows.runs.tables import for_the_file
from semspace.workflows.runs.upkeep import Collect, Ingest
from semspace.workflows.runs.workflow import Workflow
from semspace.workflows.terminal import working

if TYPE_CHECKING:
    from semspace.workflows.runs.forecast import Forecast

_MOST_CORES = 16  # of a job; larger ones wait long in a queue
_MARGIN = 1.3  # the predictions are meant to be within 30%
_LEAST_MARGIN = 1.05  # a run leaves a little of its cap to the allocators


def plan(path: PathLike) -> dict[str, Any]:
    """Predict the next run of a workflow file from a sample. It writes nothing to the store.

    Sizes are in bytes, and memory is for each machine. See docs/workflows.md.
    """
    with working():
        workflow = Workflow.read(path)
        store = workflow.store()
        reasons = _reasons(workflow, store)
        stages = {name: {"runs": bool(why), "reason": why} for name, why in reasons.items()}
        planned: dict[str, Any] = {"stages": stages, "memory": 0, "disk": 0}
        planned |= dict.fromkeys(["corpus", "free_disk", "job"])
        due = [s for s in workflow.stages if reasons[s.name] and not isinstance(s, Collect)]
        if due:
            from semspace.workflows.runs.forecast import Forecast

            with TemporaryDirectory(prefix="semspace-") as folder, _quietly():
                forecast = Forecast(workflow, store, due, Path(folder))
                planned |= _predicted(forecast, stages, workflow.cluster)
    result: dict[str, Any] = without_secrets(planned)
    return result


def _reasons(workflow: Workflow, store: Store) -> dict[str, str | None]:
    """Why each stage would run. One that is up to date now may not be after those before it."""
    ledger, reasons = Ledger(workflow.root), dict[str, str | None]()
    for stage in workflow.stages:
        reason = stage.due(store, ledger)
        read = [f"spaces.{name}" for name in stage.spaces]
        if isinstance(stage, Report) or not (read or isinstance(stage, Ingest | Fit)):
            read = [name for name in reasons if name.startswith("spaces.")]
        if not reason and (earlier := [name for name in ("ingest", *read) if reasons.get(name)]):
            reason = f"[{earlier[0]}] runs"
        if reason and isinstance(stage, Fit):
            reason = stage.why_anew(store.manifest) or f"{reason}; {stage.outlook}"
        reasons[stage.name] = reason
    return reasons


def _predicted(
    forecast: "Forecast", stages: dict[str, dict[str, Any]], cluster: Cluster
) -> dict[str, Any]:
    resources, n_machines, n_processes = _machine(cluster)
    for stage in forecast.stages:
        facts = stages[stage.name]
        try:
            peak = forecast.memory(stage, resources, n_machines)
            facts["memory"] = peak + (n_processes - 1) * BASELINE_BYTES
            facts |= {"disk": forecast.disk(stage), "passes": forecast.passes(stage)}
        except ResourceError as error:
            facts["problem"] = f"It would be refused. {for_the_file(error)}"
        except InputError as error:
            forecast.unknown[stage.name] = for_the_file(error)
    for name, cause in forecast.unknown.items():
        stages[name]["problem"] = f"It fails on the sample, and so is not counted. {cause}"
    sample = forecast.sample
    return {
        "corpus": {
            "documents": sample.totals.documents,
            "terms": sample.totals.terms,
            "nnz": sample.totals.nnz,
            "shards": sample.n_shards,
            "sampled_documents": len(sample.corpus),
        },
        "memory": max(facts.get("memory", 0) for facts in stages.values()),
        "disk": sum(facts.get("disk") or 0 for facts in stages.values()),
        "free_disk": forecast.free_bytes if math.isfinite(forecast.free_bytes) else None,
        "job": _job(forecast),
    }


def _machine(cluster: Cluster) -> tuple[Resources, int, int]:
    """What one machine may use, how many share the work, and the processes on each."""
    usual = current()
    memory = parse_size(cluster.memory or usual.memory)
    if cluster.kind == "processes":
        n_threads = cluster.n_processes * (cluster.cores or 1)
        return Resources(n_threads, memory), 1, 1 + cluster.n_processes
    n_threads = cluster.cores or cluster.workers or usual.workers
    return Resources(n_threads, memory), cluster.jobs or 1, 1


def _job(forecast: "Forecast") -> dict[str, int]:
    """A core for each task of a pass, and the memory to keep every shard in the cache."""
    n_jobs = math.ceil(forecast.n_tasks / _MOST_CORES)
    cores = math.ceil(forecast.n_tasks / n_jobs)
    ample, least = [BASELINE_BYTES], [BASELINE_BYTES]
    for stage in forecast.stages:
        with suppress(ResourceError, InputError):  # no memory would help, and the plan says why
            ample.append(forecast.memory(stage, Resources(cores, sys.maxsize), n_jobs))
            least.append(forecast.least_memory(stage))
    return {
        "jobs": n_jobs,
        "cores": cores,
        "memory": math.ceil(_MARGIN * max(ample) / 1e9) * 10**9,
        "least_memory": math.ceil(_LEAST_MARGIN * max(least) / 1e8) * 10**8,
    }


@contextmanager
def _quietly() -> Iterator[None]:
    """What is said about the sample would be taken for facts about the corpus."""
    logger = logging.getLogger("semspace")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore", category=SemspaceWarning):
            yield
    finally:
        logger.setLevel(level)
