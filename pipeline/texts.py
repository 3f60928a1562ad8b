"""The text of a store's documents: what it has kept, or else what its input files still hold."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from semspace.pipeline.ingest.identity import text_digests, with_made_ids
from semspace.pipeline.text.analyser import Analyser
from semspace.pipeline.text.passages import passages
from semspace.storage.errors import InputError
from semspace.storage.inputs import planning, reading
from semspace.storage.inputs.labels import token_lists
from semspace.storage.inputs.pieces import BATCH_BYTES, BATCH_ROWS
from semspace.storage.inputs.sources import Origin, Sources
from semspace.storage.rows import Array
from semspace.storage.shards import Shard
from semspace.storage.store import Store
from semspace.storage.tables import contiguous

_BATCHES_AT_ONCE = 4
_REMEDY = (
    "Ingest the documents again, from where they are now. If they are gone, leave them out with "
    "--where, or build a new store."
)


class _Run(NamedTuple):
    """Shards that keep their text, or that one task of an ingest made from the same pieces."""

    shards: list[Shard]
    origins: list[Origin] | None


@dataclass(frozen=True)
class Texts:
    store: Store
    analyser: Analyser

    def runs(self, shards: Sequence[Shard]) -> list[_Run]:
        """The work for each task. It refuses at once if some text is nowhere."""
        if self.analyser.settings.is_bag:
            raise InputError("This needs the order of words, which a ready matrix does not have.")
        is_text_enough = (
            self.analyser.settings.kind != "tokens" or not self.store.manifest.roles.text
        )
        kept = [is_text_enough and "text" in shard.entry.columns for shard in shards]
        runs = [_Run([shard], None) for shard in itertools.compress(shards, kept)]
        others = [shard for shard, is_kept in zip(shards, kept, strict=True) if not is_kept]
        origins = Sources(self.store).origins() if others else {}
        for _, group in itertools.groupby(others, lambda s: s.entry.name.rpartition("-")[0]):
            members = list(group)
            sources = [
                origins.get(source) for source in np.unique(_live(members, "source")).tolist()
            ]
            for origin in sources:
                if not (origin and origin.file()):
                    where = (
                        f"{origin.path} is gone"
                        if origin
                        else "they came from a table or a file that is gone"
                    )
                    raise InputError(
                        f"This needs the order of words. The store has not kept the text of some "
                        f"documents, and {where}. {_REMEDY}"
                    )
            runs.append(_Run(members, list(filter(None, sources))))
        return runs

    def read(self, run: _Run) -> Iterator[pa.Array]:
        """Each document of a run once, as the analyser takes it, in batches."""
        if run.origins is None:
            texts = contiguous(run.shards[0].documents(["text"])["text"])
            yield token_lists(texts) if self.analyser.settings.kind == "tokens" else texts
            return
        wanted, missing = np.unique(_live(run.shards, "text_digest"), return_counts=True)
        for documents in self._read_again(run.origins, run.shards[0].entry.first_rows, missing):
            digests, rows = np.unique(text_digests(documents), return_index=True)
            places = np.minimum(np.searchsorted(wanted, digests), len(wanted) - 1)
            is_wanted = wanted[places] == digests
            taken = np.sort(np.repeat(rows[is_wanted], missing[places[is_wanted]]))
            missing[places[is_wanted]] = 0
            yield self.analyser.column_of(documents).take(taken)
        if missing.any():
            raise InputError(
                f"This needs the order of words. The store has not kept the text, and "
                f"{run.origins[0].path} or a file beside it no longer holds "
                f"{missing.sum():,} of its documents. {_REMEDY}"
            )

    def _read_again(
        self, origins: list[Origin], first_rows: list[int], missing: Array
    ) -> Iterator[pa.Table]:
        by_options: dict[str, list[Origin]] = {}
        for origin in origins:  # they differ only in a shard that gc has merged
            by_options.setdefault(repr(origin[1:]), []).append(origin)
        plans = [
            (
                planning.plan(list(filter(None, map(Origin.file, alike))), alike[0].options),
                alike[0].roles,
            )
            for alike in by_options.values()
        ]
        limits = (_BATCHES_AT_ONCE * BATCH_BYTES, _BATCHES_AT_ONCE * BATCH_ROWS)
        split, listener = self.analyser.settings.split, reading.Listener(reading.ignore)
        # The other pieces matter only if a file was saved again with other row groups.
        for is_likely, (pieces, roles) in itertools.product((True, False), plans):
            chosen = [piece for piece in pieces if (piece.first_row in first_rows) == is_likely]
            for documents in reading.read_shards(chosen, roles, *limits, listener):
                yield passages(with_made_ids(documents), split) if split else documents
                if not missing.any():
                    return


def _live(shards: Sequence[Shard], column: str) -> Array:
    tables = (shard.live(shard.reader.table(shard.entry.ids, [column])) for shard in shards)
    return np.concatenate([table[column].to_numpy() for table in tables])
