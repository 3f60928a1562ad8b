"""Numbering the distinct tokens of a buffer, with an open-addressing hash table."""

import numpy as np
import pyarrow as pa

from semspace.pipeline.execution.intrinsics import load_word, prefetch
from semspace.pipeline.execution.jit import kernel
from semspace.storage.rows import Array
from semspace.storage.tables import TEXT

_BATCH = 256  # tokens whose slots are fetched from memory before the first one is looked up
_TOKENS_PER_TYPE = 8  # in a shard of text there are more
_SEED = np.uint64(0x9E3779B97F4A7C15)


def intern(content: Array, edges: Array) -> tuple[pa.Array, Array]:
    """The distinct tokens in order of appearance, and each token's number among them."""
    ids, first = number_tokens(content, edges, len(edges) // 2 // _TOKENS_PER_TYPE)
    starts, ends = edges.reshape(-1, 2)[first].T
    offsets = np.concatenate([[0], np.cumsum(ends - starts, dtype=np.int64)])
    spellings = np.empty(offsets[-1], np.uint8)
    _gather(content, np.ascontiguousarray(starts), offsets, spellings)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(spellings)]
    return pa.Array.from_buffers(TEXT, len(first), buffers), ids


def number_tokens(content: Array, edges: Array, n_slots: int) -> tuple[Array, Array]:
    """Each token's number, and the first token that has each number."""
    ids, first = (np.empty(len(edges) // 2, np.int32) for _ in range(2))
    bits, n_types = max(10, n_slots.bit_length()) - 2, -1
    while n_types < 0:  # with too few slots the kernel gives up, and the table grows
        bits += 2
        n_types = _number_tokens(content, edges, np.zeros(2 << bits, np.uint64), bits, ids, first)
    return ids, first[:n_types]


@kernel
def _number_tokens(
    content: Array, edges: Array, table: Array, bits: int, ids: Array, first: Array
) -> int:
    """Fill `ids`, and `first` with each type's first token. Returns the number of types, or -1.

    A slot is two words: the token's first eight bytes, and its length above its number.
    So most tokens are compared in full without a look at the text.
    """
    zero, one, two = np.uint64(0), np.uint64(1), np.uint64(2)
    eight, half = np.uint64(8), np.uint64(32)
    size, all_bits, shift = np.uint64(len(content)), ~zero, np.uint64(64 - bits)
    last_slot = np.uint64(len(table) - 1)

    def word(start: np.uint64, end: np.uint64) -> np.uint64:
        """Up to eight bytes of a token, padded with zeros."""
        length = min(end - start, eight)
        value = zero
        if start + eight <= size:
            value = load_word(content, start) & (all_bits >> (np.uint64(64) - eight * length))
        else:
            for at in range(length):
                value |= np.uint64(content[start + at]) << (eight * at)
        return value

    heads, slots = np.empty(_BATCH, np.uint64), np.empty(_BATCH, np.uint64)
    n_types = 0
    for batch in range(0, len(ids), _BATCH):
        n = np.uint64(min(_BATCH, len(ids) - batch))
        if n_types + _BATCH > len(table) * 3 // 8:
            return -1
        for k in range(n):
            token = np.uint64(batch) + k
            start, end = np.uint64(edges[two * token]), np.uint64(edges[two * token + one])
            heads[k] = word(start, end)
            # The last eight bytes, or the first again: up to 16 bytes are hashed without a branch.
            mixed = heads[k] * _SEED
            mixed = (mixed ^ (mixed >> half) ^ word(end - min(end - start, eight), end)) * _SEED
            if end - start > eight + eight:
                for middle in range(start + eight, end - eight, eight):
                    mixed = (mixed ^ (mixed >> half) ^ word(np.uint64(middle), end)) * _SEED
            slots[k] = two * (mixed >> shift)
            prefetch(table, slots[k])
        for k in range(n):
            token = np.uint64(batch) + k
            start, end = np.uint64(edges[two * token]), np.uint64(edges[two * token + one])
            length, slot = end - start, slots[k]
            while True:
                entry = table[slot + one]
                if entry == zero:
                    entry = length << half | np.uint64(n_types)
                    table[slot], table[slot + one] = heads[k], entry
                    first[n_types] = token
                    n_types += 1
                    break
                if table[slot] == heads[k] and entry >> half == length:
                    if length <= eight:
                        break
                    other = np.uint64(edges[two * np.uint64(first[np.uint32(entry)])])
                    at = eight
                    while at < length and word(start + at, end) == word(other + at, other + length):
                        at += eight
                    if at >= length:
                        break
                slot = (slot + two) & last_slot
            ids[token] = np.uint32(entry)
    return n_types


@kernel
def _gather(content: Array, starts: Array, offsets: Array, out: Array) -> None:
    for token in range(len(starts)):
        for k in range(offsets[token + 1] - offsets[token]):
            out[offsets[token] + k] = content[starts[token] + k]
