"""A word's senses, as groups of the documents that it occurs in (Schütze 1998)."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.pipeline import kmeans
from semspace.pipeline.execution import cache, graphs
from semspace.pipeline.execution.resources import current
from semspace.pipeline.lexicon.clusters import count_terms, telling_terms
from semspace.pipeline.matrices.corpus_matrix import WeightedShards
from semspace.pipeline.matrices.vocabulary import Vocabulary
from semspace.pipeline.neighbours import top
from semspace.pipeline.spaces.geometry import Geometry
from semspace.pipeline.spaces.latent import Latent, unit_rows
from semspace.pipeline.text.analyser import Text
from semspace.storage.errors import InputError, check_count
from semspace.storage.rows import Array, Rows, stacked
from semspace.storage.shards import Shard
from semspace.storage.tables import to_frame

if TYPE_CHECKING:
    import pandas as pd

_MOST_CONTEXTS = 20_000
_EXAMPLES = 3


@dataclass(frozen=True)
class Contexts:
    """Where a word's contexts lie in a space: each is a text without the word."""

    column: int
    own_columns: Array  # the word, its parts, and the n-grams that hold it
    latent: Latent
    weigh: Callable[[Iterable[Text]], Rows]

    @classmethod
    def of(cls, geometry: Geometry, word: str) -> Self:
        column, terms = geometry.column_of(word), geometry.vocabulary.table["term"]
        held = f" {terms[column].as_py()} "
        holders = [place for place, term in enumerate(terms.to_pylist()) if held in f" {term} "]
        own = np.r_[holders, geometry.rows_of([word]).indices]
        return cls(column, own, geometry.latent(), geometry.rows_of)

    def without_word(self, rows: Rows) -> Rows:
        return rows._replace(
            data=rows.data * ~np.isin(rows.indices, self.own_columns)
        ).without_zeros()

    def points(self, texts: Iterable[Text]) -> Array:
        return self.latent.points(self.without_word(self.weigh(texts)))


@dataclass(frozen=True, repr=False)
class Senses:
    table: "pd.DataFrame"  # sense, share, terms, examples
    occurrences: "pd.DataFrame"  # id, sense, preview
    _contexts: Contexts
    _scores: Callable[[Array], Array]

    def disambiguate(self, texts: Iterable[Text]) -> list[int | str | None]:
        """The sense of the word in each text, or None if the text has no other known term."""
        senses = [*self.table["sense"].tolist(), None]
        return [senses[number] for number in _choose(self._scores, self._contexts.points(texts))]

    def __repr__(self) -> str:
        return repr(self.table)


def find_senses(
    geometry: Geometry,
    word: str,
    n: int,
    examples: Mapping[str, Iterable[Text]] | None,
    seed: int,
) -> Senses:
    check_count("n", n)
    contexts, vocabulary = Contexts.of(geometry, word), geometry.vocabulary
    rows, documents = _occurrences(contexts.column, geometry.store.shards(), vocabulary, seed)
    rows = contexts.without_word(rows)
    points = contexts.latent.points(rows)
    names, scores = _learn(contexts, examples) if examples else _discriminate(points, n, seed)
    chosen, leads = _choose(scores, points), scores(points).max(axis=1)
    sizes, previews = kmeans.sizes(chosen, len(names)), documents["preview"]
    groups = (np.flatnonzero(chosen == sense) for sense in range(len(names)))
    table = {
        "sense": names,
        "share": sizes / max(sizes.sum(), 1),
        "terms": telling_terms(count_terms(rows, chosen, len(names)), sizes, vocabulary),
        "examples": [previews.take(g[top(leads[g], _EXAMPLES)]).to_pylist() for g in groups],
    }
    senses = pa.array(names).take(pa.array(chosen, mask=chosen < 0))
    occurrences = to_frame(documents.add_column(1, "sense", senses))
    return Senses(to_frame(pa.table(table)), occurrences, contexts, scores)


def _discriminate(points: Array, n: int, seed: int) -> tuple[list[int], Callable[[Array], Array]]:
    """What all the contexts share tells no sense from another, so it is taken out."""
    placed = points[points.any(axis=1)]
    if len(placed) < 2 * n:
        raise InputError(f"The word has {len(placed)} contexts, too few for {n} senses.")
    mean = placed.mean(axis=0)
    centres = kmeans.centres(
        np.asarray, [unit_rows(placed - mean)], len(placed), n, seed, current()
    )
    return list(range(len(centres))), partial(_linear, centres, -centres @ mean)


def _learn(
    contexts: Contexts, examples: Mapping[str, Iterable[Text]]
) -> tuple[list[str], Callable[[Array], Array]]:
    """SVMs with the latent kernel."""
    from semspace.pipeline.ciss.model import CISS

    if not isinstance(examples, Mapping) or len(examples) < 2:
        raise InputError("Give examples of at least two senses, each under the name of its sense.")
    points = [contexts.points(texts) for texts in examples.values()]
    for name, own in zip(examples, points, strict=True):
        if not own.any():
            raise InputError(f"No example of {name!r} has a known term besides the word. Add some.")
    labels = np.repeat(list(map(str, examples)), list(map(len, points)))
    model = CISS(class_weight="balanced", n_folds=0).fit(np.concatenate(points), labels)
    return model.classes_.tolist(), partial(_linear, model.components_, model.intercept_)


def _linear(weights: Array, biases: Array, points: Array) -> Array:
    scores: Array = points @ weights.T + biases
    return scores


def _choose(scores: Callable[[Array], Array], points: Array) -> Array:
    return np.where(points.any(axis=1), scores(points).argmax(axis=1), -1)


def _occurrences(
    column: int, shards: Sequence[Shard], vocabulary: Vocabulary, seed: int
) -> tuple[Rows, pa.Table]:
    """The documents that hold a term, or an even sample of them."""
    resources = current()
    load = WeightedShards(vocabulary, cache.new_owner(vocabulary))
    term = vocabulary.table["term"][column].as_py()
    holders = graphs.map_items(partial(_rows_with, term), shards, resources)
    share = _MOST_CONTEXTS / max(sum(map(len, holders)), 1)
    rng = np.random.default_rng(seed)
    work = [
        (shard, rows[rng.random(len(rows)) < share])
        for shard, rows in zip(shards, holders, strict=True)
    ]
    work = [item for item in work if len(item[1])] or work[:1]
    rows, tables = zip(*graphs.map_items(partial(_take, load), work, resources), strict=True)
    return stacked(rows), pa.concat_tables(tables)


def _rows_with(term: str, shard: Shard) -> Array:
    column = pc.index(shard.terms(), term).as_py()
    if column < 0:
        return np.empty(0, np.int32)
    counts = shard.counts()
    entries = np.flatnonzero(counts.indices == column)
    return (np.searchsorted(counts.indptr, entries, side="right") - 1).astype(np.int32)


def _take(load: WeightedShards, work: tuple[Shard, Array]) -> tuple[Rows, pa.Table]:
    shard, rows = work
    return load(shard).take(rows), shard.documents(["id", "preview"]).take(rows)
