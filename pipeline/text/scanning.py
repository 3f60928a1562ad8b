"""Finding the tokens in Arrow's UTF-8 buffer, without making a Python string for any."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.text.characters import LETTER, MARK, SEPARATOR, UNSPACED, character_classes
from semspace.storage.rows import Array
from semspace.storage.tables import TEXT, distinct, string_buffers

_FEW_TOKENS = 5000  # for these a dictionary is quicker than loading the compiled table


class Tokens(NamedTuple):
    """Documents as sequences of tokens: token i is `types[ids[i]]`.

    Document d has the tokens from `indptr[d]` up to `indptr[d + 1]`.
    """

    types: pa.Array
    ids: Array
    indptr: Array


def scan(texts: pa.Array) -> Tokens:
    """The tokens of each text, as they are spelt there."""
    content, bounds = string_buffers(texts)
    content, bounds = content[bounds[0] : bounds[-1]], bounds - bounds[0]
    # At most two tokens in three bytes, which is a run of Chinese characters.
    edges = np.empty(4 * len(content) // 3 + 2 * len(bounds) + 4, np.uint32)
    indptr = np.zeros(len(bounds), np.int64)
    _find_tokens.sized(len(content))(content, bounds, character_classes(), edges, indptr)
    edges = edges[: 2 * indptr[-1]]
    if indptr[-1] <= _FEW_TOKENS:
        tokens = [content[start:end].tobytes() for start, end in edges.reshape(-1, 2).tolist()]
        return Tokens(*distinct(pa.array(tokens, TEXT)), indptr)

    from semspace.pipeline.text.interning import intern

    return Tokens(*intern(content, edges), indptr)


@kernel
def _find_tokens(
    content: Array, bounds: Array, classes: Array, edges: Array, indptr: Array
) -> None:
    """Write each token's start and end to `edges`, and the running count of tokens to `indptr`.

    A token is a run of letters, or one or two neighbouring characters of an unspaced script.
    Marks extend what they follow. A byte that is not valid UTF-8 separates.
    """
    one = np.uint64(1)  # unsigned indices spare numba's check for negative ones
    n = np.uint64(0)
    for document in range(len(bounds) - 1):
        i, end = np.uint64(bounds[document]), np.uint64(bounds[document + 1])
        state = np.uint64(SEPARATOR)
        character, previous = i, end  # where the last two unspaced characters start
        while True:
            if state != UNSPACED:
                # ASCII, with no branch at word edges, where it could not be predicted.
                while i < end and content[i] < 0x80:
                    class_ = np.uint64(classes[content[i]])
                    edges[n] = i
                    n += class_ ^ state
                    state = class_
                    i += one

            class_, length = np.uint64(SEPARATOR), 1
            if i < end:
                code = np.int64(content[i])
                if code >= 0xC2:
                    length = 2 if code < 0xE0 else 3 if code < 0xF0 else 4
                    code &= 0x7F >> length
                    for k in range(1, length):
                        at = i + np.uint64(k)
                        if at >= end or content[at] & 0xC0 != 0x80:
                            code, length = np.int64(0), k
                            break
                        code = code << 6 | np.int64(content[at] & 0x3F)
                elif code >= 0x80:
                    code = np.int64(0)
                if code < len(classes):
                    class_ = np.uint64(classes[code])

            if class_ != MARK:
                if state == UNSPACED:
                    for start in (character, previous):
                        if start != end:
                            edges[n], edges[n + one] = start, i
                            n += one + one
                    previous = character if class_ == UNSPACED else end
                if (state == LETTER) != (class_ == LETTER):
                    edges[n] = i
                    n += one
                state, character = class_, i
            if i >= end:
                break
            i += np.uint64(length)
        indptr[document + 1] = n >> one
