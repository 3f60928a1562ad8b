"""The text kernels stay within their buffers, on any bytes.

numba checks indices only in kernels that are compiled so, and so this runs in a process of its own.
It does not check our eight-byte loads. For those, the text ends at a page that cannot be read.
"""

import ctypes
import mmap
import os
import subprocess
import sys

import numpy as np

PIECES = [
    *(
        text.encode()
        for text in ("a", "word", "longerthansixteenbytes", " ", "é", "北", "ก", "\u0301")
    ),
    *("😀".encode(), "\U000e0100".encode(), b"\0", b"\x80", b"\xc2", b"\xe4\xb8", b"\xf0\x9f\x98"),
    *(b"\xf7\xbf\xbf\xbf", b"\xff", b"\xc0\x80", b"\xed\xa0\x80", b"\xe0\x80\x80"),
]
PAGES = 64


def test_no_bytes_make_the_tokeniser_leave_its_buffers(tmp_path):
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, __file__], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) > 100_000


def fuzz():
    import pyarrow as pa

    from semspace.pipeline.execution import jit
    from semspace.pipeline.text import counting, scanning

    jit._INTERPRETED_STEPS = scanning._FEW_TOKENS = -1
    memory = np.frombuffer(mmap.mmap(-1, (PAGES + 1) * mmap.PAGESIZE), np.uint8)
    room, guard = np.split(memory, [PAGES * mmap.PAGESIZE])
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), len(guard), 0) == 0
    rng, n_tokens = np.random.default_rng(0), 0
    for _ in range(3000):
        kinds = rng.choice(len(PIECES), rng.integers(1, 6))
        content = b"".join(PIECES[k] for k in rng.choice(kinds, int(2 ** rng.uniform(0, 12))))
        content = rng.bytes(len(content)) if rng.random() < 0.1 else content
        (text := room[-len(content) :])[:] = np.frombuffer(content, np.uint8)
        bounds = np.sort([0, *rng.integers(len(text) + 1, size=rng.integers(40)), len(text)])
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(text)]
        types, ids, indptr = scanning.scan(
            pa.Array.from_buffers(pa.large_string(), len(bounds) - 1, buffers)
        )
        counts = counting.count(ids, indptr, np.arange(len(types), dtype=np.int32), len(types))
        assert counts.data.sum() == len(ids)
        assert all(token in content for token in types.view(pa.large_binary())[:20].to_pylist())
        n_tokens += len(ids)
    return n_tokens


if __name__ == "__main__":
    print(fuzz())
