"""Semantic spaces from text corpora that do not fit in memory.

Names are imported on first use, so that a command loads only the libraries that it needs.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from semspace.pipeline.bm25.model import BM25 as BM25
    from semspace.pipeline.ciss.model import CISS as CISS
    from semspace.pipeline.estimator import Model as Model
    from semspace.pipeline.execution.resources import resources as resources
    from semspace.pipeline.lsa.model import LSA as LSA
    from semspace.pipeline.plsa.model import PLSA as PLSA
    from semspace.pipeline.rieger.model import Rieger as Rieger
    from semspace.pipeline.spaces.geometry import Geometry as Geometry
    from semspace.pipeline.spaces.space import Space as Space
    from semspace.pipeline.wordspace.model import WordSpace as WordSpace
    from semspace.storage.errors import SemspaceError as SemspaceError
    from semspace.storage.errors import SemspaceWarning as SemspaceWarning
    from semspace.workflows.corpus import Corpus as Corpus
    from semspace.workflows.ingesting import ingest as ingest
    from semspace.workflows.runs.planning import plan as plan
    from semspace.workflows.runs.runner import run as run
    from semspace.workflows.stores import gc as gc
    from semspace.workflows.stores import open as open
    from semspace.workflows.stores import rollback as rollback
    from semspace.workflows.stores import versions as versions

_MODULES = {
    "BM25": "pipeline.bm25.model",
    "CISS": "pipeline.ciss.model",
    "Geometry": "pipeline.spaces.geometry",
    "LSA": "pipeline.lsa.model",
    "Model": "pipeline.estimator",
    "PLSA": "pipeline.plsa.model",
    "Rieger": "pipeline.rieger.model",
    "WordSpace": "pipeline.wordspace.model",
    "Corpus": "workflows.corpus",
    "SemspaceError": "storage.errors",
    "SemspaceWarning": "storage.errors",
    "Space": "pipeline.spaces.space",
    "ingest": "workflows.ingesting",
    "gc": "workflows.stores",
    "open": "workflows.stores",
    "rollback": "workflows.stores",
    "versions": "workflows.stores",
    "plan": "workflows.runs.planning",
    "run": "workflows.runs.runner",
    "resources": "pipeline.execution.resources",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_MODULES)
