"""The analyser: texts in, counts of terms out.

Everything after scanning is done once for each distinct token, not once for each occurrence.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import Stemmer
from msgspec.structs import replace

from semspace.pipeline.text import counting
from semspace.pipeline.text.characters import is_unspaced, normalise
from semspace.pipeline.text.phrases import find_phrases, with_phrases
from semspace.pipeline.text.scanning import Tokens, scan
from semspace.pipeline.text.strings import distinct
from semspace.storage.errors import InputError
from semspace.storage.inputs.columns import COUNTS, TOKENS
from semspace.storage.inputs.labels import token_lists
from semspace.storage.manifest import AnalyserEntry
from semspace.storage.rows import Array, Rows
from semspace.storage.tables import TEXT, column_from_values, contiguous, join

AnalyserFunction = Callable[[str], Iterable[str]]
Text = str | Sequence[str]
"""A text, or for a corpus of ready tokens also a list of tokens."""


class Counted(NamedTuple):
    counts: Rows
    terms: pa.Array
    forms: pa.Table | None  # with stems: how often each term was spelt each way


class Sequences(NamedTuple):
    """Token i is `terms[term_of[ids[i]]]`, or is dropped if that index is -1."""

    terms: pa.Array
    term_of: Array
    ids: Array
    indptr: Array


@dataclass(frozen=True)
class Analyser:
    settings: AnalyserEntry
    function: AnalyserFunction | None = None

    def column(self, texts: Sequence[Text]) -> pa.Array:
        """Texts from a caller, in the form that `count` takes."""
        if self.settings.kind == "tokens":
            lists = [text.split() if isinstance(text, str) else text for text in texts]
            return token_lists(column_from_values(lists))
        column = column_from_values(texts)
        if pa.types.is_nested(column.type):
            raise InputError("This corpus was made from text. Pass strings, not lists of tokens.")
        return column.cast(TEXT).fill_null("")

    def column_of(self, documents: pa.Table) -> pa.Array:
        """The column of an input that `count` takes."""
        if self.settings.kind != "tokens":
            return contiguous(documents["text"])
        if TOKENS not in documents.column_names or documents[TOKENS].null_count:
            raise InputError(
                "This corpus is made of ready tokens. Name their column with --tokens."
            )
        return contiguous(documents[TOKENS])

    def count_documents(self, documents: pa.Table) -> Counted:
        """Those of an input, which may bring their counts."""
        has_counts = COUNTS in documents.column_names
        if has_counts != self.settings.is_bag or (has_counts and documents[COUNTS].null_count):
            raise InputError("A store holds ready matrices or texts, not both. Use two stores.")
        if not has_counts:
            return self.count(self.column_of(documents))
        terms, columns, indptr = self._tokens(self.column_of(documents))
        counts = contiguous(documents[COUNTS]).flatten().to_numpy()
        rows = Rows(indptr.astype(np.int32), columns, counts, len(terms)).to_scipy()
        rows.sum_duplicates()  # a list may have a term twice
        return Counted(Rows(rows.indptr, rows.indices, rows.data, len(terms)), terms, None)

    def count(self, documents: pa.Array) -> Counted:
        forms, form_of, ids, indptr = self._forms(documents)
        terms = self._stems(forms) if self.settings.stemmer else forms
        if self.settings.ngrams > 1:
            ids, indptr = counting.without_dropped(form_of[ids], indptr)
            is_word = self.settings.kind == "words"
            joinable = ~is_unspaced(forms) if is_word else np.ones(len(forms), bool)
            ids, indptr, parts = counting.with_ngrams(ids, indptr, joinable, self.settings.ngrams)
            terms = _spell_ngrams(terms, parts)
            forms = _spell_ngrams(forms, parts) if self.settings.stemmer else terms
            form_of = np.arange(len(forms), dtype=np.int32)

        spellings, columns = None, form_of
        if self.settings.stemmer:
            uses = np.bincount(form_of + 1, np.bincount(ids, minlength=len(form_of)))[1:]
            spellings = pa.table({"term": terms, "form": forms, "count": uses.astype(np.int64)})
        if self.settings.stemmer or self.settings.ngrams > 1:  # two forms may be one term
            terms, term_of = distinct(terms)
            columns = np.append(term_of, np.int32(-1))[form_of]
        return Counted(counting.count(ids, indptr, columns, len(terms)), terms, spellings)

    def whole_term(self, name: str) -> str | None:
        """The one term that stands for all of a word or phrase, if there is one."""
        counts, terms, _ = self.count(self.column([name]))
        whole = max(terms.take(counts.indices).to_pylist(), key=len, default=None)
        if whole is None or is_unspaced(pa.array([whole]))[0]:
            return whole if whole and len(whole) >= len(name.strip()) else None
        # Only n-grams pass over stop words.
        forms, ids, _ = self._tokens(self.column([name]))
        words = forms.take(ids).to_pylist()
        n_words = sum(" " not in whole or word not in self.settings.stop_words for word in words)
        return whole if len(whole.split()) >= n_words else None

    def sequence(self, documents: pa.Array) -> Sequences:
        """The terms in their order, without n-grams."""
        found = self._forms(documents)
        if not self.settings.stemmer:
            return found
        terms, term_of = distinct(self._stems(found.terms))
        return found._replace(terms=terms, term_of=np.append(term_of, np.int32(-1))[found.term_of])

    def with_phrases_of(self, sample: pa.Array) -> Analyser:
        forms, form_of, ids, indptr = self._forms(sample)
        phrases = find_phrases(forms, form_of[ids], indptr)
        return Analyser(replace(self.settings, phrases=phrases), self.function)

    def _forms(self, documents: pa.Array) -> Sequences:
        forms, ids, indptr = self._tokens(documents)
        listed = pa.array(["", *self.settings.stop_words], TEXT)
        is_kept = ~np.asarray(pc.is_in(forms, listed))
        forms, numbers = distinct(forms.filter(is_kept))
        form_of = np.full(len(is_kept), -1, np.int32)
        form_of[is_kept] = numbers
        if self.settings.phrases:
            forms, ids = with_phrases(forms, form_of[ids], indptr, self.settings.phrases)
            forms, form_of = distinct(forms)  # a ready token may be spelt like a phrase
            ids += 1
            form_of = np.append(np.int32(-1), form_of)
        return Sequences(forms, form_of, ids, indptr)

    def _tokens(self, documents: pa.Array) -> Tokens:
        if self.settings.kind == "words":
            tokens = scan(documents)
            return tokens._replace(types=normalise(tokens.types))
        if self.settings.kind == "custom":
            documents = token_lists(self._apply_function(documents))
        offsets = documents.offsets.to_numpy()
        return Tokens(*distinct(documents.flatten()), offsets - offsets[0])

    def _apply_function(self, texts: pa.Array) -> pa.Array:
        if self.function is None:
            raise InputError(
                f"This corpus was made with the analyser {self.settings.function}, and a store "
                "never imports code. In Python, pass it again: ss.open(path, analyser=...)."
            )
        results = [self.function(text) for text in texts.to_pylist()]
        try:
            if not any(isinstance(result, str) for result in results):
                return pa.array([list(result) for result in results], pa.large_list(TEXT))
        except TypeError:
            pass
        raise InputError(f"The analyser {self.settings.function} must return a list of strings.")

    def _stems(self, forms: pa.Array) -> pa.Array:
        stemmer = Stemmer.Stemmer(self.settings.stemmer, 0)  # no cache: the forms are distinct
        words = forms.to_pylist()
        stems = stemmer.stemWords(words)
        return pa.array([stem or word for stem, word in zip(stems, words, strict=True)], TEXT)


def _spell_ngrams(words: pa.Array, parts: list[tuple[Array, Array]]) -> pa.Array:
    for heads, lasts in parts:
        words = pa.concat_arrays([words, join([words.take(heads), words.take(lasts)], " ")])
    return words
