"""The record that each run leaves in the store."""

import platform
import resource
import socket
import sys
import time
import uuid
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import msgspec

from semspace.storage.errors import SemspaceError, StoreBusyError
from semspace.storage.inputs.locations import redacted
from semspace.workflows.runs.ledger import RUNS, as_json
from semspace.workflows.runs.stage import Facts
from semspace.workflows.runs.workflow import Workflow

_LIBRARIES = ("semspace", "dask", "numba", "numpy", "pyarrow", "scikit-learn", "scipy", "zarr")
_SHELL_TEXT = ("prologue", "directives")  # of a cluster; they may set secrets
_BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Record:
    """It is saved as the run goes, so that a run that is killed says how far it came."""

    def __init__(self, workflow: Workflow) -> None:
        now, self._clock = datetime.now(UTC), time.perf_counter()
        self._folder = workflow.root / RUNS
        cluster = msgspec.structs.asdict(workflow.cluster)
        self.stages: dict[str, Facts] = {
            stage.name: {"status": "not reached", "settings": stage.settings}
            for stage in workflow.stages
        }
        self.facts: Facts = {
            "run": f"{now:%Y%m%dT%H%M%S.%fZ}-{uuid.uuid4().hex[:6]}",  # names sort by time
            "status": "running",
            "error": None,
            "workflow": str(workflow.path),
            "store": str(workflow.root),
            "version_before": None,
            "version": None,
            "started": now.isoformat(timespec="seconds"),
            "seconds": 0,
            "peak_memory": 0,
            "host": socket.gethostname(),
            "software": {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
            "cluster": {k: v for k, v in cluster.items() if v is not None and k not in _SHELL_TEXT},
            "cluster_started": False,
        }

    def fail(self, error: BaseException) -> None:
        if isinstance(error, StoreBusyError):
            status = "busy"
        else:
            status = "failed" if isinstance(error, Exception) else "interrupted"
        cause = str(error) if isinstance(error, SemspaceError) else repr(error)
        self.facts |= {"status": status, "error": cause}
        for stage in self.stages.values():
            if stage["status"] == "running":
                stage["status"] = status

    def save(self) -> dict[str, Any]:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _BYTES_PER_RSS_UNIT
        self.facts |= {"seconds": round(time.perf_counter() - self._clock, 3), "peak_memory": peak}
        plain: dict[str, Any] = without_secrets(self.facts | {"stages": self.stages})
        content = msgspec.json.format(as_json(plain))
        self._folder.make().write(f"{self.facts['run']}.json", content, b"\n")
        return plain


def without_secrets(value: object) -> Any:
    """As plain data, with the passwords and tokens taken out of every URL."""

    def clean(node: Any) -> Any:
        match node:
            case str():
                return redacted(node)
            case dict():
                return {clean(key): clean(item) for key, item in node.items()}
            case list():
                return list(map(clean, node))
        return node

    return clean(msgspec.json.decode(as_json(value)))
