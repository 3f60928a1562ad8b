"""Running a workflow: each stage that has work, while the store is held."""

import logging
import time
from contextlib import ExitStack, suppress
from typing import Any

from semspace.storage.store import PathLike, is_store
from semspace.storage.transaction import holding
from semspace.workflows.clusters import running_on
from semspace.workflows.runs.ledger import RUNS, Ledger
from semspace.workflows.runs.records import Record
from semspace.workflows.runs.stage import Stage
from semspace.workflows.runs.tables import within
from semspace.workflows.runs.upkeep import Collect
from semspace.workflows.runs.workflow import Workflow
from semspace.workflows.terminal import working

log = logging.getLogger(__name__)


def run(path: PathLike) -> dict[str, Any]:
    """Do what a workflow file asks for and is not done yet. Returns the record of the run.

    A run that fails leaves its record in the store too, and raises. See docs/workflows.md.
    """
    with working():
        workflow = Workflow.read(path)
        record = Record(workflow)
        try:
            with holding(workflow.root):
                _Run(workflow, record).all_stages()
                record.facts["status"] = "succeeded"
                saved = record.save()
        except BaseException as error:
            record.fail(error)
            with suppress(OSError):  # the first error is the one to tell
                if is_store(workflow.root):
                    record.save()
            raise
        n_ran = sum(stage["status"] == "ran" for stage in record.stages.values())
        log.info(
            f"Ran {n_ran} of {len(record.stages)} stages in {saved['seconds']:.1f} s. The store is "
            f"at version {saved['version']}; the record is {RUNS}/{saved['run']}.json."
        )
    return saved


class _Run:
    def __init__(self, workflow: Workflow, record: Record) -> None:
        self._workflow, self._record = workflow, record
        self._ledger, self._store = Ledger(workflow.root), workflow.store()
        self._cluster = ExitStack()
        record.facts["version_before"] = record.facts["version"] = self._store.manifest.version

    def all_stages(self) -> None:
        self._record.save()
        with self._cluster:
            for stage in self._workflow.stages:
                facts, started = self._record.stages[stage.name], time.perf_counter()
                facts["status"] = "running"
                try:
                    with within(f"In [{stage.name}]"):
                        self._bring_up_to_date(stage, facts)
                finally:
                    facts["seconds"] = round(time.perf_counter() - started, 3)

    def _bring_up_to_date(self, stage: Stage, facts: dict[str, Any]) -> None:
        if not (reason := stage.due(self._store, self._ledger)):
            last = self._ledger.find(stage.name, stage.table)
            facts |= {"status": "unchanged", "figures": last and last.figures}
            return
        log.info("Running [%s]: %s.", stage.name, reason)
        facts["reason"] = reason
        self._record.save()
        if isinstance(stage, Collect):  # the last stage, and too light for a cluster
            self._cluster.close()
        elif not self._record.facts["cluster_started"]:
            self._cluster.enter_context(running_on(self._workflow.cluster))
            self._record.facts["cluster_started"] = True
        facts |= stage.run(self._store)
        before, self._store = self._store.manifest.version, self._workflow.store()
        self._record.facts["version"] = self._store.manifest.version
        self._ledger.note(stage.name, stage.entry(self._store, facts.get("figures")))
        if isinstance(stage, Collect) and self._store.manifest.version != before:
            self._note_all_as_current()
        facts["status"] = "ran"

    def _note_all_as_current(self) -> None:
        """gc may have moved documents to other shards, which changes no result."""
        for stage in self._workflow.stages:
            figures = self._record.stages[stage.name].get("figures")
            self._ledger.note(stage.name, stage.entry(self._store, figures))
