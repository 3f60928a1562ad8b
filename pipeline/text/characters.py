"""What Unicode says about characters: which make words, and which spellings are one."""

import functools
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from semspace.storage.rows import Array
from semspace.storage.tables import TEXT

# The scanner relies on these values: SEPARATOR and LETTER must be 0 and 1.
SEPARATOR, LETTER, UNSPACED, MARK = range(4)

_N_CODE_POINTS = 0x110000
_ASSIGNED_PLANES = (range(0x40000), range(0xE0000, 0xE1000))

UNSPACED_PATTERN = r"[[\p{L}&&[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Line_Break=SA}]]\p{sc=Han}]"
# The zero-width space is invisible too, but it separates words.
_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}--\u200b]"
_PATTERNS = {  # a later class wins
    LETTER: r"[\p{L}\p{N}_]",
    UNSPACED: UNSPACED_PATTERN,
    MARK: rf"[\p{{M}}\p{{Grapheme_Extend}}{_INVISIBLE}]",
}
_DROPPED = regex.compile(rf"{_INVISIBLE}|\u0640|(?<=i)\u0307", regex.V1)  # tatweel; the dot of İ


@functools.cache
def character_classes() -> Array:
    """The class of every code point."""
    classes = np.zeros(_N_CODE_POINTS, np.uint8)
    for plane in _ASSIGNED_PLANES:
        code_points = np.arange(plane.start, plane.stop, dtype="<u4")
        characters = code_points.tobytes().decode("utf-32-le", "surrogatepass")
        for class_, pattern in _PATTERNS.items():
            for run in regex.finditer(f"{pattern}+", characters, regex.V1):
                classes[plane.start + run.start() : plane.start + run.end()] = class_
    return classes


def normalise(tokens: pa.Array) -> pa.Array:
    """Fold case, composition and compatibility forms, and drop what is invisible."""
    forms = pc.ascii_lower(tokens)
    is_other = pc.invert(pc.string_is_ascii(tokens))
    if others := tokens.filter(is_other).to_pylist():
        # One call for them all. No token holds a line break, or gains one.
        folded = unicodedata.normalize("NFKC", "\n".join(others)).casefold()
        folded = unicodedata.normalize("NFKC", _DROPPED.sub("", folded))
        forms = pc.replace_with_mask(forms, is_other, pa.array(folded.split("\n"), TEXT))
    return pc.ascii_trim(forms, "_ ")


def is_unspaced(forms: pa.Array) -> Array:
    """Which forms are characters of a script without spaces, not words."""
    first = "".join(pc.utf8_slice_codeunits(forms, 0, 1).to_pylist())
    result: Array = character_classes()[np.frombuffer(first.encode("utf-32-le"), "<u4")] == UNSPACED
    return result
