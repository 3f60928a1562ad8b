"""Stop lists and stemmers, and telling the language of a sample."""

import functools
import importlib.metadata
import runpy
import string
from collections import Counter
from typing import Any

import Stemmer

from semspace.storage.errors import InputError

_CODES = {
    "ar": "arabic", "ca": "catalan", "cs": "czech", "da": "danish", "de": "german", "el": "greek",
    "en": "english", "eo": "esperanto", "es": "spanish", "et": "estonian", "eu": "basque",
    "fa": "persian", "fi": "finnish", "fr": "french", "ga": "irish", "hi": "hindi",
    "hu": "hungarian", "hy": "armenian", "id": "indonesian", "it": "italian", "lt": "lithuanian",
    "ne": "nepali", "nl": "dutch", "no": "norwegian", "pl": "polish", "pt": "portuguese",
    "ro": "romanian", "ru": "russian", "sr": "serbian", "sv": "swedish", "ta": "tamil",
    "tr": "turkish", "yi": "yiddish",
}  # fmt: skip
_WITH_STOP_LIST = (
    "danish", "dutch", "english", "french", "german", "italian", "norwegian", "portuguese",
    "russian", "spanish", "swedish", "turkish",
)  # fmt: skip
# The English lists hold these too, but they are content words, names or numbers.
_NOT_FUNCTION_WORDS = """
    amount back bill bottom call co con cry de describe detail due empty fill find fire found front
    full give go haven inc interest keep ltd ma made may mill mine move name part put see serious
    show side sincere system take thick thin top un us well whole won
    one two three four five six eight nine ten eleven twelve fifteen twenty forty fifty sixty
    hundred first third
"""

_MIN_STOP_WORDS = 12
_MIN_STOP_SHARE = 0.15
_MAX_RIVAL_SHARE = 0.25


def language_name(language: str) -> str:
    """The English name of a language that has a stemmer, from its name or ISO 639-1 code."""
    name = _CODES.get(language.lower(), language.lower())
    if name not in Stemmer.algorithms():
        known = ", ".join(sorted(set(_CODES.values()) & set(Stemmer.algorithms())))
        raise InputError(
            f"There is no stop list or stemmer for {language!r}. Use auto or none, which suit "
            f"every language, or one of: {known}."
        )
    return name


def stop_words(language: str) -> frozenset[str]:
    """The function words of a language, or nothing if there is no list.

    Lone digits go with them: most are list markers, or pieces of numbers such as 3.5 and 1,000.
    """
    if language not in _WITH_STOP_LIST:
        return frozenset()
    words = _snowball_words(language)
    if language == "english":  # Snowball lacks most modals, and many conjunctions and prepositions
        others = _module_of("scikit-learn", "sklearn/feature_extraction/_stop_words.py")
        words = (words | others["ENGLISH_STOP_WORDS"]).difference(_NOT_FUNCTION_WORDS.split())
    return words.union(string.digits)


@functools.cache
def _snowball_words(language: str) -> frozenset[str]:
    lists = _module_of("bm25s", "bm25s/stopwords.py")
    words = lists[f"STOPWORDS_{'EN_PLUS' if language == 'english' else language.upper()}"]
    return frozenset(word.casefold() for word in words)


@functools.cache
def _module_of(package: str, file: str) -> dict[str, Any]:
    """A module of lists alone. Importing its package would take a second, or start JAX."""
    return runpy.run_path(str(importlib.metadata.distribution(package).locate_file(file)))


def detect_language(words: Counter[str]) -> str | None:
    """The language whose stop list covers much of the sample, if no other comes near."""

    def hits(listed: frozenset[str]) -> int:
        return sum(words[word] for word in listed)

    lists = {language: _snowball_words(language) for language in _WITH_STOP_LIST}
    best = max(lists, key=lambda language: hits(lists[language]))
    covered = hits(lists[best])
    rival = max(hits(listed - lists[best]) for listed in lists.values())
    n_words = sum(n for word, n in words.items() if not word.isdigit())
    is_clear = (
        covered >= max(_MIN_STOP_WORDS, _MIN_STOP_SHARE * n_words)
        and rival <= _MAX_RIVAL_SHARE * covered
    )
    return best if is_clear else None
