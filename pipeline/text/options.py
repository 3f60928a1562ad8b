"""From what the user asked for to an analyser."""

import logging
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from semspace.pipeline.text.analyser import Analyser, AnalyserFunction
from semspace.pipeline.text.languages import detect_language, language_name, stop_words
from semspace.pipeline.text.passages import Split, check_split
from semspace.storage.errors import InputError
from semspace.storage.manifest import AnalyserEntry

log = logging.getLogger(__name__)

MAX_NGRAMS = 5


@dataclass(frozen=True)
class TextOptions:
    """None, or "auto" as the language, takes what the store has, or else the default."""

    language: str = "auto"
    stem: bool | None = None
    ngrams: int | None = None
    function: AnalyserFunction | None = None
    phrases: bool | None = None
    split: Split | None = None

    def __post_init__(self) -> None:
        if self.split is not None:
            check_split(self.split)
        if self.ngrams not in (None, *range(1, MAX_NGRAMS + 1)):
            raise InputError(f"ngrams must be from 1 to {MAX_NGRAMS}, not {self.ngrams!r}.")

    def choose(self, sample: pa.Array | None) -> Analyser:
        """The analyser for a new corpus with texts like `sample`, or for ready tokens if None."""
        ngrams = self.ngrams or 1
        if self.function or sample is None:
            if self.stem or self._named_language():
                raise InputError(
                    "Ready tokens, and those of your own analyser, are taken as they are. "
                    "Leave out --language and --stem."
                )
            kind = "custom" if self.function else "tokens"
            settings = AnalyserEntry(
                kind, ngrams=ngrams, function=self._function_name(), split=self.split
            )
            return Analyser(settings, self.function)

        keeps_all = self.language == "none"
        language = self._named_language()
        if not language and (self.stem or not keeps_all):
            language = _detect(sample)
        if self.stem and not language:
            raise InputError(
                "Stemming needs a language, and no one language is clear from the text. "
                "Name it, such as --language english."
            )
        listed = sorted(stop_words(language)) if language and not keeps_all else []
        if language and not keeps_all:
            how = " (detected)" if self.language == "auto" else ""
            what = f"dropping {len(listed)} stop words" if listed else "it has no stop list"
            log.info("Language: %s%s; %s", language, how, what)
        elif not keeps_all:
            log.info("Language: no one is clear; keeping every word")
        stemmer = language if self.stem else None
        return Analyser(
            AnalyserEntry(
                "words", None if keeps_all else language, listed, stemmer, ngrams, split=self.split
            )
        )

    def for_matrices(self) -> Analyser:
        if self != TextOptions(self.language) or self._named_language():
            raise InputError(
                "A matrix has its terms already. Leave out --language, --stem, --ngrams, "
                "--phrases and --split."
            )
        return Analyser(AnalyserEntry("tokens", is_bag=True))

    def check_against(self, stored: AnalyserEntry) -> None:
        """Refuse options that contradict the analyser of an existing store."""
        differences = {
            f"language {stored.language or 'none'}": (
                self.language != "auto" and self._named_language() != stored.language
            ),
            "stems" if stored.stemmer else "no stems": self.stem
            not in (None, bool(stored.stemmer)),
            "no phrases" if stored.phrases is None else "phrases": (
                self.phrases not in (None, stored.phrases is not None)
            ),
            f"split {stored.split or 'none'}": self.split not in (None, stored.split),
            f"ngrams {stored.ngrams}": self.ngrams not in (None, stored.ngrams),
            f"the analyser {stored.function or 'of semspace'}": (
                self._function_name() not in (None, stored.function)
            ),
        }
        if differing := [setting for setting, differs in differences.items() if differs]:
            raise InputError(
                f"This store was made with {' and '.join(differing)}, and all its texts must be "
                "analysed alike. Leave out the option, or ingest into a new store."
            )

    def _named_language(self) -> str | None:
        return None if self.language in ("auto", "none") else language_name(self.language)

    def _function_name(self) -> str | None:
        inner = getattr(self.function, "func", self.function)  # of a partial
        return None if inner is None else getattr(inner, "__qualname__", type(inner).__qualname__)


def _detect(sample: pa.Array) -> str | None:
    counts, terms, _ = Analyser(AnalyserEntry()).count(sample)
    totals = np.bincount(counts.indices, counts.data).astype(int).tolist()
    return detect_language(Counter(dict(zip(terms.to_pylist(), totals, strict=True))))
