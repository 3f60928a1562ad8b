"""The kinds of space."""

from semspace.pipeline.bm25.space import BM25Space
from semspace.pipeline.ciss.space import CISSSpace
from semspace.pipeline.lsa.space import LSASpace
from semspace.pipeline.plsa.space import PLSASpace
from semspace.pipeline.rieger.space import RiegerSpace
from semspace.pipeline.space import Space
from semspace.pipeline.text.analyser import Analyser, AnalyserFunction
from semspace.pipeline.wordspace.space import WordSpaceSpace
from semspace.storage.errors import InputError, StoreError
from semspace.storage.store import Store

KINDS: dict[str, type[Space]] = {
    space.kind: space
    for space in (LSASpace, PLSASpace, CISSSpace, RiegerSpace, WordSpaceSpace, BM25Space)
}


def kind_of(model: object) -> type[Space]:
    for ancestor in type(model).__mro__:  # by name, so that the other kinds' models stay unloaded
        if ancestor.__module__.startswith("semspace.") and ancestor.__name__.lower() in KINDS:
            return KINDS[ancestor.__name__.lower()]
    raise InputError(f"{model!r} is not a semspace model. Pass one such as ss.LSA(100).")


def open_space(store: Store, name: str, function: AnalyserFunction | None = None) -> Space:
    kind = store.manifest.spaces[name].kind
    if kind not in KINDS:
        raise StoreError(f"The space {name!r} is of the unknown kind {kind!r}. Upgrade semspace.")
    return KINDS[kind](store, name, Analyser(store.manifest.analyser, function))
