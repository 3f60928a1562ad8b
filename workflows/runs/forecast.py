"""The memory, disk and passes of each stage of a workflow's next run."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from semspace.pipeline.execution.resources import BASELINE_BYTES, Resources
from semspace.pipeline.matrices.vocabulary import MatrixOptions
from semspace.pipeline.spaces.placing import placing_needs
from semspace.storage.errors import InputError
from semspace.storage.folders import Disk, Folder
from semspace.storage.objects import Writer
from semspace.storage.store import Store
from semspace.workflows.runs.fits import Fit
from semspace.workflows.runs.needs import NEEDS, Needs, Reservation
from semspace.workflows.runs.results import Export, Report
from semspace.workflows.runs.sampling import Sample
from semspace.workflows.runs.stage import Stage
from semspace.workflows.runs.tables import for_the_file
from semspace.workflows.runs.upkeep import Ingest
from semspace.workflows.runs.workflow import Workflow

_REPORT_BYTES = 250_000_000  # plotting libraries, the sample, the figures and the page


class Forecast:
    """A space that may be fitted again is taken to be."""

    def __init__(
        self, workflow: Workflow, store: Store, stages: Sequence[Stage], folder: Path
    ) -> None:
        ingest, *rest = workflow.stages
        self._store = store
        self.sample = Sample.of(ingest.settings, store, folder)
        self._writer = Writer(_existing(store.root), "")
        self._needs: dict[str, Needs] = {}
        self.unknown: dict[str, str] = {}  # stages that the sample is too thin for, and why
        for fit in (stage for stage in rest if isinstance(stage, Fit)):
            try:
                self._needs[fit.space] = self._needs_of(fit)
            except InputError as error:
                self.unknown[fit.name] = for_the_file(error)
        self.stages = [stage for stage in stages if stage.name not in self.unknown]

    @property
    def free_bytes(self) -> float:
        return self._writer.root.free_bytes()

    @property
    def n_tasks(self) -> int:
        """Of the widest pass."""
        widths = (needs.whole.n_tasks() for needs in self._needs.values())
        return max(widths, default=self.sample.n_shards)

    def memory(self, stage: Stage, resources: Resources, n_machines: int) -> int:
        """The peak on each machine. Raises the ResourceError that the stage would."""
        peak = max(asked.peak(resources, n_machines) for asked in self._asked(stage, resources))
        return peak + self._unreserved(stage)

    def least_memory(self, stage: Stage) -> int:
        asked = self._asked(stage, Resources(workers=1, memory=0))
        reserved = max(each.model_bytes + each.task_bytes for each in asked)
        return BASELINE_BYTES + reserved + self._unreserved(stage)

    def disk(self, stage: Stage) -> int | None:
        """What it adds to the store."""
        if isinstance(stage, Ingest):
            placed = (self._needs[name] for name in self._placed_by_ingest)
            whole = self.sample.stored_bytes + sum(needs.vector_bytes for needs in placed)
            return round(self.sample.new_share * whole)
        if isinstance(stage, Fit) and self._may_fit(stage):
            needs = self._needs[stage.space]
            return round(needs.model_bytes + needs.vector_bytes)
        return None

    def passes(self, stage: Stage) -> int | None:
        if isinstance(stage, Fit):
            return self._needs[stage.space].passes if self._may_fit(stage) else None
        return 1 if isinstance(stage, Ingest) else None

    @property
    def _placed_by_ingest(self) -> list[str]:
        return [name for name in self._needs if name in self._store.manifest.spaces]

    def _may_fit(self, fit: Fit) -> bool:
        return bool(fit.why_anew(self._store.manifest)) or fit.may_refit

    def _unreserved(self, stage: Stage) -> int:
        """A report reserves for one space at a time, and ends up holding the axes of all."""
        if not isinstance(stage, Report):
            return 0
        sizes = sorted(4 * needs.n_axes * needs.whole.n_columns for needs in self._needs.values())
        return _REPORT_BYTES + sum(sizes[:-1])

    def _asked(self, stage: Stage, resources: Resources) -> Iterator[Reservation]:
        if isinstance(stage, Ingest):
            yield self.sample.counting
            yield from (self._placing(self._needs[name]) for name in self._placed_by_ingest)
        elif isinstance(stage, Fit):
            needs = self._needs[stage.space]
            yield self._placing(needs)
            if self._may_fit(stage):
                yield from needs.reservations(resources)
        else:  # it goes over the vectors as placing does, and all but an export cache them
            read = [v for name, v in self._needs.items() if name in (stage.spaces or self._needs)]
            held = 0 if isinstance(stage, Export) else sum(needs.vector_bytes for needs in read)
            yield self._placing(None)
            yield from (self._placing(needs)._replace(held_bytes=held) for needs in read)

    def _placing(self, needs: Needs | None) -> Reservation:
        n_axes, n_terms = (needs.n_axes, needs.whole.n_columns) if needs else (0, 0)
        totals, n_shards = self.sample.totals, self.sample.n_shards
        mean = math.ceil(totals.documents / n_shards), math.ceil(totals.nnz / n_shards)
        return Reservation(*placing_needs([mean], n_axes, n_terms), n_tasks=n_shards)

    def _needs_of(self, fit: Fit) -> Needs:
        given = fit.settings["matrix"]
        if on := given["on"]:
            if on not in self._needs:
                raise InputError(self.unknown[f"spaces.{on}"])
            own, whole = self.sample.matrices(MatrixOptions("tfidf", where=given["where"]))
            n_axes, n_rows = self._needs[on].n_axes, whole.blocks[0].n_rows
            blocks = [whole.blocks[0]._replace(nnz=n_rows * n_axes)] * len(whole.blocks)
            whole = replace(whole, blocks=blocks, n_columns=n_axes)
        else:
            own, whole = self.sample.matrices(MatrixOptions(**given))
        of_kind = NEEDS.get(fit.settings["kind"], Needs)
        return of_kind(fit.model(), own, whole, self.sample.totals.documents, self._writer)


def _existing(root: Folder) -> Folder:
    """A folder on the store's disk."""
    if not isinstance(root, Disk):
        return root
    return Disk(next(path for path in (root.path, *root.path.parents) if path.exists()))
