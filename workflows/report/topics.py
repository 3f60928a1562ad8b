"""The topic browser: each axis with its terms and its typical documents."""

from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from semspace.pipeline.spaces.space import Space
from semspace.storage.rows import Array
from semspace.storage.shards import Shard
from semspace.workflows.corpus import Corpus
from semspace.workflows.views.documents import excerpt

N_TERMS = 12

_MOST_TOPICS, _N_DOCUMENTS = 200, 3
_SIZES = {"plsa": "share", "ciss": "documents", "lsa": "share"}
_NOUNS = {"plsa": "topics", "ciss": "classes"}


class Topic(NamedTuple):
    axis: int
    name: str
    share: float
    terms: list[tuple[str, float]]  # with their weights, as shares of the first's
    documents: list[tuple[str, str]]  # id and preview


def browsers(corpus: Corpus, axes: dict[str, pd.DataFrame]) -> list[dict[str, Any]]:
    """Of the topic models and classifiers; without any, of the LSA spaces."""
    spaces = [space for space in corpus.spaces.values() if space.kind in _NOUNS]
    spaces = spaces or [space for space in corpus.spaces.values() if space.kind == "lsa"]
    return [
        {
            "space": space,
            "noun": _NOUNS.get(space.kind, "axes"),
            "topics": _topics(corpus, space, axes[space.name]),
        }
        for space in spaces
    ]


def _topics(corpus: Corpus, space: Space, table: pd.DataFrame) -> list[Topic]:
    sizes = table[_SIZES[space.kind]]
    table = table.assign(share=sizes / (sizes.sum() or 1)).nlargest(_MOST_TOPICS, "share")
    if "typical_documents" in table:
        typical = table["typical_documents"].tolist()
    else:
        scoring = partial(_along, table["axis"].to_numpy())
        placed = space.geometry.documents
        typical = placed.ids(placed.highest(scoring, _N_DOCUMENTS, len(table)))
    found = corpus.documents(["preview"], {"id": sorted({id_ for ids in typical for id_ in ids})})
    previews = dict(zip(found["id"], map(excerpt, found["preview"].fillna("")), strict=True))
    loadings = space.geometry.loadings()
    topics = []
    for row, ids in zip(table.itertuples(), typical, strict=True):
        weights = loadings[list(map(space.geometry.column_of, row.terms)), row.axis]
        shares = weights / (weights.max(initial=0) or 1)
        terms = list(zip(row.terms, shares.tolist(), strict=True))
        topics.append(Topic(row.axis, row.name, row.share, terms, [(i, previews[i]) for i in ids]))
    return topics


def _along(axes: Array, _: Shard, vectors: Array) -> Array:
    return vectors[:, axes]
