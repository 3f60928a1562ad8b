"""Numbering the distinct tokens of a buffer, with an open-addressing hash table."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from semspace.pipeline.execution.intrinsics import load_word, prefetch
from semspace.pipeline.execution.jit import kernel
from semspace.storage.rows import Array
from semspace.storage.tables import TEXT

_BATCH = 256  # tokens whose slots are fetched from memory before the first one is looked up
_TOKENS_PER_TYPE = 8  # in a shard of text there are more
_IN_SLOT = np.uint64(11)  # bytes of a token
_SEED = np.uint64(0x9E3779B97F4A7C15)


class Table(NamedTuple):
    """The distinct tokens of a buffer. `edges` has the start and the end of every token."""

    content: Array
    edges: Array
    slots: Array
    bits: int  # of a slot's number
    first: Array  # the first token that has each number

    def find(self, content: Array, edges: Array) -> Array:
        """The number of each token of another buffer, or -1."""
        ids = np.empty(len(edges) // 2, np.int32)
        _number_tokens(self, content, edges, ids, False)
        return ids


def intern(content: Array, edges: Array) -> tuple[pa.Array, Array]:
    """The distinct tokens in order of appearance, and each token's number among them."""
    ids, table = number_tokens(content, edges, len(edges) // 2 // _TOKENS_PER_TYPE)
    first = table.first
    starts, ends = edges.reshape(-1, 2)[first].T
    offsets = np.concatenate([[0], np.cumsum(ends - starts, dtype=np.int64)])
    spellings = np.empty(offsets[-1], np.uint8)
    _gather(content, np.ascontiguousarray(starts), offsets, spellings)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(spellings)]
    return pa.Array.from_buffers(TEXT, len(first), buffers), ids


def number_tokens(content: Array, edges: Array, n_slots: int) -> tuple[Array, Table]:
    """Each token's number, in order of appearance."""
    ids, first = (np.empty(len(edges) // 2, np.int32) for _ in range(2))
    bits = max(10, n_slots.bit_length())
    while True:
        table = Table(content, edges, np.zeros(2 << bits, np.uint64), bits, first)
        if (n_types := _number_tokens(table, content, edges, ids, True)) >= 0:
            return ids, table._replace(first=first[:n_types])
        bits += 2


@kernel
def _number_tokens(known: Table, content: Array, edges: Array, ids: Array, adds: bool) -> int:
    """Fill `ids`. Returns how many types it has added to the table, or -1 if that is too small.

    Unless it `adds`, a token that the table lacks gets -1.

    A slot is two words. One is a token's head, its first eight bytes. The other is its neck above
    its number: the next three bytes, and the length up to 12. So most tokens are compared in full
    without a branch or a look at the text.
    """
    zero, one, two = np.uint64(0), np.uint64(1), np.uint64(2)
    eight, half = np.uint64(8), np.uint64(32)
    table, first, known_content, known_edges = known.slots, known.first, known.content, known.edges
    shift, last_slot = np.uint64(64 - known.bits), np.uint64(len(table) - 1)
    heads, necks, slots = np.empty((3, _BATCH), np.uint64)
    n_types = 0
    for batch in range(0, len(ids), _BATCH):
        n = np.uint64(min(_BATCH, len(ids) - batch))
        if n_types + _BATCH > len(table) * 3 // 8:
            return -1
        for k in range(n):
            token = np.uint64(batch) + k
            start, end = np.uint64(edges[two * token]), np.uint64(edges[two * token + one])
            head, rest = load_word(content, start, end), load_word(content, start + eight, end)
            length = min(end - start, _IN_SLOT + one)
            heads[k], necks[k] = head, np.uint32(rest << eight | length)
            mixed = (head ^ length) * _SEED
            mixed = (mixed ^ (mixed >> half) ^ rest) * _SEED
            if end - start > eight + eight:
                for further in range(start + eight + eight, end, eight):
                    word = load_word(content, np.uint64(further), end)
                    mixed = (mixed ^ (mixed >> half) ^ word) * _SEED
            slots[k] = two * (mixed >> shift)
            prefetch(table, slots[k])
        for k in range(n):
            token, slot, head, neck = np.uint64(batch) + k, slots[k], heads[k], necks[k]
            while True:
                entry = table[slot + one]
                if (table[slot] ^ head) | ((entry >> half) ^ neck) == zero:
                    if np.uint8(neck) <= _IN_SLOT:
                        break
                    other = two * np.uint64(first[np.uint32(entry)])
                    at, end = np.uint64(edges[two * token]), np.uint64(edges[two * token + one])
                    there = np.uint64(known_edges[other])
                    limit = np.uint64(known_edges[other + one])
                    differs = (end - at) ^ (limit - there)
                    while at < end and not differs:
                        word = load_word(known_content, there, limit)
                        differs = word ^ load_word(content, at, end)
                        at, there = at + eight, there + eight
                    if not differs:
                        break
                elif entry == zero:
                    entry = ~zero
                    if adds:
                        entry = neck << half | np.uint64(n_types)
                        table[slot], table[slot + one] = head, entry
                        first[n_types] = token
                        n_types += 1
                    break
                slot = (slot + two) & last_slot
            ids[token] = np.uint32(entry)
    return n_types


@kernel
def _gather(content: Array, starts: Array, offsets: Array, out: Array) -> None:
    for token in range(len(starts)):
        for k in range(offsets[token + 1] - offsets[token]):
            out[offsets[token] + k] = content[starts[token] + k]
