"""The corpus's side of search: which spaces answer, batches of queries, and evaluation."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from semspace.pipeline.search.fusion import FUSED, Search
from semspace.pipeline.text.analyser import Text
from semspace.storage.errors import InputError, listing
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.store import PathLike
from semspace.storage.tables import TEXT
from semspace.workflows.spaces import Spaces

if TYPE_CHECKING:
    import pandas as pd

_QUERIES_AT_ONCE = 10_000


def searcher(spaces: Spaces, names: str | Sequence[str] | None) -> Search:
    """The named spaces; or else all that are worth fusing; or else the first."""
    chosen = [spaces[name] for name in ([names] if isinstance(names, str) else names or ())]
    chosen = chosen or [space for space in spaces.values() if space.kind in FUSED]
    thesauri = (s for kind in ("wordspace", "lsa") for s in spaces.values() if s.kind == kind)
    geometries = [space.geometry for space in chosen or [spaces.default()]]
    return Search(geometries, next((space.geometry for space in thesauri), None))


def named_queries(queries: Any, reading: dict[str, Any]) -> dict[str, Text]:
    """From a dict, a list of texts (numbered from 1), or a file or table of id and text."""
    from semspace.storage.inputs.pairs import read_queries

    if isinstance(queries, Mapping) or getattr(queries, "ndim", 0) == 1:  # or a Series
        pairs: Iterable[tuple[object, Text]] = queries.items()
    elif isinstance(queries, list | tuple):
        pairs = enumerate(queries, 1)
    else:
        pairs = read_queries(queries, ReadOptions.of(**reading))
    named: dict[str, Text] = {}
    for name, text in pairs:
        if str(name) in named:
            raise InputError(f"More than one query has the id {listing([name])}. Make them unique.")
        named[str(name)] = text
    if not named:
        raise InputError("No query was given. Pass at least one.")
    return named


def run(search: Search, queries: Mapping[str, Text], n: int, **options: Any) -> "pd.DataFrame":
    texts, where, rankings = list(queries.values()), options.pop("where", None), []
    for first in range(0, len(texts), _QUERIES_AT_ONCE):
        rankings += search.rankings(texts[first : first + _QUERIES_AT_ONCE], n, where, **options)
    return search.table(list(queries), rankings)


def evaluate(
    spaces: Spaces,
    names: str | Sequence[str] | None,
    queries: Mapping[str, Text],
    path: PathLike,
    **options: Any,
) -> "pd.DataFrame":

    import pandas as pd

    from semspace.pipeline.search import measures
    from semspace.storage.inputs.pairs import read_judgements

    fused, judgements = searcher(spaces, names), read_judgements(path)
    judged = pa.array(sorted({id_ for graded in judgements.values() for id_ in graded}), TEXT)
    scored = measures.judged_queries(judgements, queries, fused.spaces[0].documents.among(judged))
    alone = [space.name for space in fused.spaces] if names else spaces
    searches = {name: searcher(spaces, name) for name in alone}
    if len(fused.spaces) > 1:
        searches[" + ".join(space.name for space in fused.spaces)] = fused
    rows = []
    for name, search in searches.items():
        own = options if search.can_expand or not fused.can_expand else options | {"expand": 0}
        ranked = run(search, {query: queries[query] for query in scored}, measures.DEPTH, **own)
        rows.append(
            {"space": name, "queries": len(scored)} | measures.measure(ranked, judgements, scored)
        )
    return pd.DataFrame(rows)
