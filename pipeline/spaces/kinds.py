"""The kinds of space."""

import importlib

from semspace.pipeline.spaces.space import KINDS as KINDS
from semspace.pipeline.spaces.space import Space, kind_named
from semspace.pipeline.text.analyser import Analyser, AnalyserFunction
from semspace.storage.errors import InputError
from semspace.storage.store import Store

for _kind in ("lsa", "plsa", "ciss", "rieger", "wordspace", "bm25"):
    importlib.import_module(f"semspace.pipeline.{_kind}.space")


def kind_of(model: object) -> type[Space]:
    if isinstance(model, type) or (kind := KINDS.get(getattr(model, "kind", ""))) is None:
        raise InputError(f"{model!r} is not a semspace model. Pass one such as ss.LSA(100).")
    return kind


def open_space(store: Store, name: str, function: AnalyserFunction | None = None) -> Space:
    kind = kind_named(store.manifest.spaces[name].kind, name)
    return kind(store, name, Analyser(store.manifest.analyser, function))
