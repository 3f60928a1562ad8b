"""Reading a workflow file, and checking all of it before any work. See docs/workflows.md."""

import os
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec

from semspace.storage.errors import InputError, store_failures
from semspace.storage.folders import Disk, Folder
from semspace.storage.inputs.locations import is_url
from semspace.storage.store import PathLike, Store, store_root
from semspace.workflows.clusters import Cluster
from semspace.workflows.runs.fits import Fit
from semspace.workflows.runs.ledger import Ledger
from semspace.workflows.runs.results import Evaluation, Export, Report, Result
from semspace.workflows.runs.stage import Stage, located
from semspace.workflows.runs.tables import check_name, checked, keys_of, within
from semspace.workflows.runs.upkeep import Collect, Ingest

Table = dict[str, Any]


class _File(msgspec.Struct):
    store: str
    inputs: str | list[str]
    ingest: Table = {}
    spaces: dict[str, Table] = {}
    evaluations: dict[str, Table] = {}
    exports: list[Table] = []
    report: Table | None = None
    gc: Table | None = None
    cluster: Table = {}


@dataclass(frozen=True)
class Workflow:
    path: Path
    root: Folder
    stages: list[Stage]  # in the order that they run
    cluster: Cluster

    @classmethod
    def read(cls, given: PathLike) -> Self:
        path = Path(given).expanduser().absolute()
        with within(given):
            file = _File(**checked(_parse(path), keys_of(_File)))
            root = store_root(located(path.parent, file.store))
            with store_failures(root, "read"):
                ledger = Ledger(root)
            stages = list(_stages(file, path.parent))
            for stage in stages:
                with within(f"in [{stage.name}]"):
                    last = ledger.find(stage.name, stage.table)
                    stage.settings = (last and last.settings) or stage.check()
            _check_spaces(stages)
            _check_outputs(stages, root)
            with within("in [cluster]"):
                cluster = _cluster(file.cluster, path.parent)
        return cls(path, root, _in_order(stages), cluster)

    def store(self) -> Store:
        return Store.latest(self.root)


def _parse(path: Path) -> Table:
    try:
        table: Table = msgspec.to_builtins(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise InputError(f"{error.strerror}. Name a workflow file.") from None
    except ValueError as error:
        raise InputError(f"It is not TOML in UTF-8: {error}. Put that right.") from None
    return table  # with dates as text, as the store keeps them


def _stages(file: _File, folder: Path) -> Iterator[Stage]:
    if "inputs" in file.ingest:
        raise InputError("The key 'inputs' is in [ingest]. Move it above the first table.")
    yield Ingest("ingest", file.ingest | {"inputs": file.inputs}, folder)
    for name, table in file.spaces.items():
        yield Fit(f"spaces.{name}", table, folder)
    for name, table in file.evaluations.items():
        yield Evaluation(f"evaluations.{name}", table, folder)
    for number, table in enumerate(file.exports, 1):
        yield Export(f"exports.{table.get('path', number)}", table, folder)
    if file.report is not None:
        yield Report("report", file.report, folder)
    if file.gc is not None:
        yield Collect("gc", file.gc, folder)


def _check_spaces(stages: list[Stage]) -> None:
    fits = {stage.space: stage for stage in stages if isinstance(stage, Fit)}
    for stage in stages:
        with within(f"in [{stage.name}]"):
            for name in stage.spaces:
                check_name("space", name, fits)
                if isinstance(stage, Fit) and fits[name].spaces:
                    raise InputError(f"{name!r} learns in a space itself. Name one that does not.")
            if isinstance(stage, Result):
                stage.declared = list(fits)
                offered = {fits[name].settings["kind"] for name in stage.spaces or fits}
                if stage.kinds and offered.isdisjoint(stage.kinds):
                    kinds = " or ".join(map(repr, sorted(stage.kinds)))
                    raise InputError(f"It needs a space of kind {kinds}. Add one, or name it.")


def _check_outputs(stages: list[Stage], root: Folder) -> None:
    taken: set[Path] = set()
    read = [p for s in stages for p in (*s.settings.get("inputs", ()), *s.files.values())]
    inputs = [os.path.realpath(path) for path in read if not is_url(path)]
    for stage in (stage for stage in stages if isinstance(stage, Export | Report)):
        path = Path(stage.settings["path"]).resolve()
        with within(f"in [{stage.name}]"):
            if path in taken:
                raise InputError("Another table writes to this path too. Give each its own.")
            if isinstance(root, Disk) and path.is_relative_to(root.path):
                raise InputError("The path is in the store. Choose one outside it.")
            if any(_takes(given, place) for place in (path, *path.parents) for given in inputs):
                raise InputError("The next run would take this file as an input. Move it out.")
        taken.add(path)


def _takes(given: str, path: Path) -> bool:
    """Whether an input, which may be a pattern, names this path."""
    return str(path) == given or path.full_match(given)


def _in_order(stages: list[Stage]) -> list[Stage]:
    """A space that learns in another comes after it."""
    ingest, *rest = stages
    fits = sorted((s for s in rest if isinstance(s, Fit)), key=lambda fit: bool(fit.spaces))
    return [ingest, *fits, *rest[len(fits) :]]


def _cluster(table: Table, folder: Path) -> Cluster:
    settings = checked(table, keys_of(Cluster))
    for key in ("logs", "python"):
        if key in settings and (key == "logs" or "/" in settings[key]):  # else it is on the PATH
            settings[key] = located(folder, settings[key])
    settings |= {key: tuple(value) for key, value in settings.items() if isinstance(value, list)}
    return Cluster(**settings)
