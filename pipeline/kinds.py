"""The kinds of space."""

import importlib

from semspace.pipeline import base_space
from semspace.pipeline.space import Space
from semspace.pipeline.text.analyser import Analyser, AnalyserFunction
from semspace.storage.errors import InputError, StoreError
from semspace.storage.store import Store

for _kind in ("lsa", "plsa", "ciss", "rieger", "wordspace", "bm25"):
    importlib.import_module(f"semspace.pipeline.{_kind}.space")

KINDS: dict[str, type[Space]] = base_space.KINDS


def kind_of(model: object) -> type[Space]:
    if isinstance(model, type) or (kind := KINDS.get(getattr(model, "kind", ""))) is None:
        raise InputError(f"{model!r} is not a semspace model. Pass one such as ss.LSA(100).")
    return kind


def open_space(store: Store, name: str, function: AnalyserFunction | None = None) -> Space:
    kind = store.manifest.spaces[name].kind
    if kind not in KINDS:
        raise StoreError(
            f"The space {name!r} is of the unknown kind {kind!r}. Import the module that defines "
            "it, or upgrade semspace."
        )
    return KINDS[kind](store, name, Analyser(store.manifest.analyser, function))
