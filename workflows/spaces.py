"""A corpus's spaces, and choosing the one that suits a question."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any

from semspace.pipeline.spaces.kinds import KINDS, open_space
from semspace.pipeline.spaces.space import Space
from semspace.pipeline.text.analyser import AnalyserFunction
from semspace.storage.errors import InputError, NotFoundError, listing
from semspace.storage.store import Store

if TYPE_CHECKING:
    from semspace.pipeline.maps.som import SOM


class Spaces(Mapping[str, Space]):
    """A corpus's spaces by name. One of a kind whose module is not imported is not listed."""

    def __init__(self, store: Store, analyser: AnalyserFunction | None) -> None:
        self._store, self._analyser, self._opened = store, analyser, dict[str, Space]()

    def __getitem__(self, name: str) -> Space:
        if name not in self._store.manifest.spaces:
            remedy = f"It has {listing(self)}." if self else "Fit one with `semspace fit`."
            raise NotFoundError(f"The store has no space {name!r}. {remedy}")
        if name not in self._opened:
            self._opened[name] = open_space(self._store, name, self._analyser)
        return self._opened[name]

    def __iter__(self) -> Iterator[str]:
        for name, entry in self._store.manifest.spaces.items():
            if entry.kind in KINDS and (entry.base or entry).kind in KINDS:
                yield name

    def __contains__(self, name: object) -> bool:
        return any(name == own for own in self)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))

    def choose(self, name: str | None, *kinds: str) -> Space:
        return self[name] if name else self.default(*kinds)

    def default(self, *kinds: str) -> Space:
        """A space of the first kind that there is, or else any with axes."""
        for kind in kinds or ["lsa"]:
            of_kind = (space for space in self.values() if space.kind == kind)
            space: Space | None = self.get(kind) or next(of_kind, None)
            if space:
                return space
        with_axes = (name for name, space in self.items() if space.entry.n_axes)
        return self[next(chain(with_axes, self, kinds), "lsa")]


def of_kind[Kind: Space](spaces: Spaces, name: str | None, kind: type[Kind], work: str) -> Kind:
    space = spaces.choose(name, kind.kind)
    if not isinstance(space, kind):
        cause = f"{name!r} is of the kind {space.kind}" if name else "the store has none"
        raise InputError(
            f"{work} needs a space of the kind {kind.kind}, and {cause}. "
            f"Fit one with `semspace fit STORE {kind.kind}`."
        )
    return space


def map_of(spaces: Spaces, name: str | None) -> "SOM":
    """That of the named space, or else the first that there is."""
    mapped = (own for own, space in spaces.items() if space.entry.som)
    return spaces.choose(name or next(mapped, None), "ciss").som
