"""How a corpus and its spaces were made, in sentences for a paper."""

from importlib.metadata import version
from typing import Any

from semspace.pipeline.spaces.space import Space
from semspace.pipeline.spaces.succession import shards_since
from semspace.storage.manifest import AnalyserEntry
from semspace.workflows.corpus import Corpus

_MODELS = {
    "lsa": "latent semantic analysis with {} axes",
    "plsa": "probabilistic latent semantic analysis with {} topics, fitted by EM",
    "ciss": "a classifier-induced semantic space of {} linear support vector machines",
    "rieger": "Rieger's space of meaning points, with {} axes",
    "wordspace": "a word space with {} axes, from the SVD of positive mutual information",
    "bm25": "a BM25 index",
}


def paragraph(corpus: Corpus) -> str:
    manifest, totals = corpus.store.manifest, corpus.store.manifest.totals
    sentences = [
        f"We analysed {totals.documents:,} documents with semspace {version('semspace')}.",
        f"{_analysis(manifest.analyser)}, which left {totals.tokens:,} tokens of "
        f"{totals.terms:,} terms.",
        *map(_fit, corpus.spaces.values()),
    ]
    return " ".join(sentences)


def settings(space: Space) -> dict[str, Any]:
    """All that a fit was given."""
    entry = space.entry
    of_map = {f"som.{k}": v for k, v in entry.som.parameters.items()} if entry.som else {}
    return entry.parameters | entry.matrix | of_map


def _analysis(analyser: AnalyserEntry) -> str:
    if analyser.kind == "tokens":
        return "Ready tokens were counted"
    if analyser.kind == "custom":
        return f"Terms came from the function {analyser.function}"
    steps = ["Text was normalised, case-folded and split into words"]
    if analyser.stop_words:
        steps.append(f"{len(analyser.stop_words):,} stop words were removed")
    if analyser.stemmer:
        steps.append(f"words were reduced to {analyser.stemmer.title()} Snowball stems")
    if analyser.phrases:
        steps.append(f"{len(analyser.phrases):,} frequent pairs were joined")
    if analyser.ngrams > 1:
        steps.append(f"n-grams of up to {analyser.ngrams} words were added")
    return "; ".join(steps)


def _fit(space: Space) -> str:
    entry, matrix = space.entry, space.entry.matrix
    model = _MODELS.get(space.kind, "a space of the kind {kind}, with {} axes")
    text = f"“{space.name}” is {model.format(f'{entry.n_axes:,}', kind=space.kind)}"
    if matrix.get("on"):
        text += f", learnt in “{matrix['on']}”"
    elif entry.n_axes:
        weighting = (
            "raw counts" if matrix["weighting"] == "counts" else f"{matrix['weighting']} weights"
        )
        text += f", over {entry.facts['n_features_in']:,} terms with {weighting}"
    if matrix["where"]:
        conditions = (f"{name} is {_either(value)}" for name, value in matrix["where"].items())
        text += f", from the documents whose {' and '.join(conditions)}"
    later = shards_since(entry, space.geometry.documents.shards) if entry.n_axes else []
    if n_later := sum(shard.entry.n_live for shard in later):
        text += f"; {n_later:,} documents came after its fit, and were folded in"
    if entry.som:
        text += f". Its batch self-organising map has {space.som.summary()}"
    return f"{text}."


def _either(values: Any) -> str:
    return " or ".join(map(str, values)) if isinstance(values, list) else str(values)
