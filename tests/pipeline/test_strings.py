import numpy as np
import pyarrow as pa
import pytest

from semspace.pipeline.text.strings import Index, distinct
from semspace.storage.tables import TEXT


def strings(n, seed, others=()):
    """Of all lengths around a machine word's, with shared heads and tails, and with NULs."""
    rng = np.random.default_rng(seed)
    parts = rng.choice(["a", "\0", "é", "headheadhead", "b", "cd"], (n, 9)).tolist()
    parts = [[part or "\0" for part in row] for row in parts]  # NumPy drops a NUL at the end
    return ["".join(row[: rng.integers(1, 10)]) for row in parts] + list(others)


@pytest.mark.parametrize(("n", "others"), [(50, ()), (60_000, ()), (60_000, ["", "a", ""])])
def test_strings_are_numbered_and_found_as_by_a_dict(n, others):
    listed = strings(n, 0, others)
    numbers = {string: number for number, string in enumerate(dict.fromkeys(listed))}
    found, places = distinct(pa.array(["before", *listed], TEXT)[1:])
    assert (found.to_pylist(), places.tolist()) == (list(numbers), list(map(numbers.get, listed)))

    index = Index(found)
    for seed in (1, 2, 1):  # a search leaves the index as it was
        wanted = list(dict.fromkeys(strings(n, seed, others)))
        expected = [numbers.get(string, -1) for string in wanted]
        assert index.positions(pa.array(["before", *wanted], TEXT)[1:]).tolist() == expected
    assert list(map(index.position, wanted[:200])) == expected[:200]
