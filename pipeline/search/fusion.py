"""Search by several spaces at once."""

import warnings
from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.pipeline.bm25.geometry import BM25Geometry
from semspace.pipeline.execution import cache, graphs
from semspace.pipeline.search.explaining import explanations
from semspace.pipeline.search.feedback import Marks, neighbours
from semspace.pipeline.search.queries import Part, Queries, Terms
from semspace.pipeline.spaces.geometry import Geometry
from semspace.pipeline.spaces.latent import unit_rows
from semspace.pipeline.spaces.ranking import Cosines, Hits, Scorer, joined
from semspace.pipeline.text.analyser import Text
from semspace.storage.errors import InputError, SemspaceWarning, check_count, listing
from semspace.storage.manifest import Stored
from semspace.storage.objects import Reader
from semspace.storage.rows import Array, Rows
from semspace.storage.shards import Shard, Where
from semspace.storage.tables import TEXT, distinct

if TYPE_CHECKING:
    import pandas as pd

FUSED = ("bm25", "lsa", "plsa")
"""The kinds that are fused by default. Each weighs the same, and its spaces share that."""

ANCHORS = 3


@dataclass(frozen=True)
class _Sum:
    """A scorer. A space that has no score for a document adds nothing."""

    scorers: list[tuple[Scorer, Array]]

    def __call__(self, shard: Shard, batches: Sequence[slice]) -> Iterator[Array]:
        streams = [(scorer(shard, batches), weights) for scorer, weights in self.scorers]
        for batch in batches:
            total = np.zeros((batch.stop - batch.start, shard.entry.n_rows), np.float32)
            for stream, weights in streams:
                scores = next(stream)
                scores *= weights[batch, None]
                total += np.fmax(scores, 0, out=scores)
            yield total


class Search:
    """BM25 as a share of the query's best, plus cosines. One space alone keeps its own scores."""

    def __init__(self, spaces: Sequence[Geometry], thesaurus: Geometry | None = None) -> None:
        self.spaces, self._thesaurus = list(spaces), thesaurus
        self._indexes = [space for space in spaces if isinstance(space, BM25Geometry)]
        self._latent = [space for space in spaces if not isinstance(space, BM25Geometry)]
        self._documents = [*self._latent, *spaces][0].documents
        self.can_expand = bool(thesaurus and self._indexes)

    def search(
        self,
        query: Text,
        n: int = 10,
        where: Where | None = None,
        *,
        relevant: Iterable[str] = (),
        irrelevant: Iterable[str] = (),
        feedback: int = 0,
        expand: int = 0,
        explain: bool = False,
    ) -> "pd.DataFrame":
        queries = self._analyse([query])
        asked = set(queries.terms[0])
        marked = [self._locate(ids) for ids in (relevant, irrelevant)]
        self._revise(queries, where, feedback, expand, *marked)
        parts = self._parts(queries, where)
        (hits,) = self._rank(parts, 1, n, where)
        (terms,) = queries.terms
        explained = self._explain(query, queries, parts, hits) if explain else None
        added = self._shown([term for term in terms if term not in asked])
        frame = self._documents.frame(hits)
        frame.attrs = {"spaces": [space.name for space in self.spaces], "added_terms": added}
        if explain:
            frame.insert(2, "explanation", explained)
        if frame.empty:
            self._say_why(list(map(queries.forms.get, sorted(asked))), where)
        return frame

    def rankings(
        self, texts: Sequence[Text], n: int, where: Where | None, feedback: int = 0, expand: int = 0
    ) -> list[Hits]:
        queries = self._analyse(texts)
        self._revise(queries, where, feedback, expand, [], [])
        return self._rank(self._parts(queries, where), len(texts), n, where)

    def table(self, names: Sequence[str], rankings: list[Hits]) -> "pd.DataFrame":
        """query, rank, id and score."""
        sizes = [len(hits.rows) for hits in rankings]
        if blank := [name for name, size in zip(names, sizes, strict=True) if not size]:
            warnings.warn(
                f"No hits for the queries {listing(blank)}.", SemspaceWarning, stacklevel=3
            )
        frame = self._documents.frame(joined(rankings), ["id"])
        frame.insert(0, "query", np.repeat(np.array(names, object), sizes))
        frame.insert(1, "rank", np.concatenate([np.arange(1, size + 1) for size in sizes]))
        return frame

    def like(self, id: str, n: int) -> "pd.DataFrame":
        hits = self.search("", n + 1, relevant=[id])
        return hits[hits["id"] != str(id)].head(n).reset_index(drop=True)

    def _locate(self, ids: Iterable[str]) -> list[Hits]:
        return [
            self._documents.locate(str(id_))
            for id_ in ([ids] if isinstance(ids, str | int) else ids)
        ]

    def _analyse(self, texts: Sequence[Text]) -> Queries:
        return Queries.of(texts, self.spaces[0].analyser, self._latent)

    def _revise(
        self,
        queries: Queries,
        where: Where | None,
        feedback: int,
        expand: int,
        relevant: list[Hits],
        irrelevant: list[Hits],
    ) -> None:
        check_count("feedback", feedback, least=0)
        check_count("expand", expand, least=0)
        if expand:
            if not (self._thesaurus and self._indexes):
                raise InputError(
                    "Expanding takes a BM25 index among the spaces that are searched, and an LSA "
                    "or word space in the store. Fit them, or leave out --space."
                )
            queries.terms = [q | neighbours(self._thesaurus, q, expand) for q in queries.terms]
        if not (feedback or relevant or irrelevant):
            return
        tops: list[list[Hits]] = [[] for _ in queries.terms]
        if feedback:
            parts = self._parts(queries, where)
            tops = [[hits] for hits in self._rank(parts, len(tops), feedback, where)]
        for number, best in enumerate(tops):
            marks = Marks.of([*relevant, *best], irrelevant)
            for space in self._latent:
                points = queries.points[space.name]
                is_asked = points[number].any() or (marks.hits.scores > 0).any()
                if is_asked:  # "unlike" alone asks nothing
                    points[number] = marks.move_point(space, points[number])
            if self._indexes:
                shards, idf = self._documents.shards, self._indexes[0].idf
                queries.terms[number] = marks.move_terms(shards, idf, queries.terms[number])

    def _parts(self, queries: Queries, where: Where | None) -> list[Part]:
        """In a fusion the best lexical hits also draw the query towards them in the latent spaces.

        A short query says little about its topic, and the documents that match it say more.
        """
        n_queries, sizes = len(queries.terms), Counter(space.entry.kind for space in self.spaces)
        parts, anchors, matches = [], None, None
        for space in [*self._indexes, *self._latent]:
            weights = np.full(n_queries, 1 / (len(sizes) * sizes[space.entry.kind]), np.float32)
            scorer: Scorer
            if isinstance(space, BM25Geometry):
                scorer = matches = space.scorer(queries.terms)
                if len(self.spaces) > 1:
                    anchors = self._documents.rank(scorer, n_queries, ANCHORS, where, floor=0)
                    weights /= [hits.scores[0] if len(hits.rows) else 1 for hits in anchors]
            else:
                points = unit_rows(queries.points[space.name])
                if anchors and matches:
                    weights *= _known_shares(space, queries.terms, matches.queries)
                    points += space.documents.centres(anchors)
                scorer = Cosines(space.documents.vectors, points)
            parts.append(Part(space, scorer, weights))
        return parts

    def _rank(self, parts: list[Part], n_queries: int, n: int, where: Where | None) -> list[Hits]:
        is_fused = len(parts) > 1
        scorer = _Sum([part[1:] for part in parts]) if is_fused else parts[0].scorer
        floor = 0 if is_fused or self._indexes else -np.inf
        return self._documents.rank(scorer, n_queries, n, where, floor)

    def _explain(
        self, query: Text, queries: Queries, parts: list[Part], hits: Hits
    ) -> list[list[dict[str, Any]]]:
        (terms,) = queries.terms
        added = [term for term in terms if term not in queries.forms]
        forms = queries.forms | dict(zip(added, self._shown(added), strict=True))
        return explanations(query, terms, [forms[term] for term in terms], parts, hits)

    def _shown(self, terms: list[str]) -> list[str]:
        """Stems as their commonest forms."""
        if not (terms and self.spaces[0].analyser.settings.stemmer):
            return terms
        wanted, store = pa.array(terms, TEXT), self.spaces[0].store
        forms = _forms_of(wanted, self._latent[0].vocabulary.table) if self._latent else {}
        if not forms.keys() >= set(terms):  # an index's terms may not fit in memory at once
            owner, resources = self._documents.owner, self._documents.resources
            read = partial(_stored_forms_of, wanted, store.reader, owner, resources.cache_bytes)
            parts = graphs.map_items(read, store.manifest.terms, resources)
            forms = dict(ChainMap(forms, *parts))
        return [forms.get(term, term) for term in terms]

    def _say_why(self, words: list[str | None], where: Where | None) -> None:
        cause = "what was asked for is empty, or holds only stop words"
        if words:
            cause = (
                f"nothing {'that the filter lets through ' * bool(where)}matches {listing(words)}"
            )
        warnings.warn(f"No hits: {cause}.", SemspaceWarning, stacklevel=4)


def _known_shares(space: Geometry, queries: list[Terms], weighted: Rows) -> Array:
    """How much of each query's BM25 weight is on terms of a space. It cannot judge the rest."""
    terms, numbers = distinct(pa.array([term for query in queries for term in query], TEXT))
    is_known = (space.vocabulary.columns_of(terms) >= 0)[numbers]
    known, totals = weighted._replace(data=weighted.data * is_known).row_sums(), weighted.row_sums()
    shares: Array = np.divide(known, totals, out=np.ones_like(totals), where=totals > 0)
    return shares


def _stored_forms_of(
    terms: pa.Array, reader: Reader, owner: str, cache_bytes: int, part: Stored
) -> dict[str, str]:
    read = partial(reader.table, part, ["term", "form"])
    return _forms_of(terms, cache.cached(owner, part.path, read, cache_bytes))


def _forms_of(terms: pa.Array, table: pa.Table) -> dict[str, str]:
    found = table.filter(pc.is_in(table["term"], terms))
    return {row["term"]: row["form"] for row in found.to_pylist()}
