"""A dense table that is too large for memory, in named parts."""

from dataclasses import dataclass

from semspace.storage.manifest import Stored
from semspace.storage.objects import Reader
from semspace.storage.rows import Array

Tile = Stored | Array


@dataclass(frozen=True, repr=False)
class Tiles:
    """The parts are in a store, or in memory if there is no `reader`."""

    reader: Reader | None
    parts: dict[str, Tile]

    def __getitem__(self, name: str) -> Array:
        part = self.parts[name]
        if isinstance(part, Stored):
            assert self.reader
            return self.reader.array(part)
        return part
