"""Corpora for tests: generated ones, and the public ones in ../shared if they are there."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
THEMES = ("sky", "sea", "law", "art")


def themed(n_documents=240, seed=0, words_per_theme=60, length=40):
    """Documents that each draw on one theme's words (sky0, sky1, ...) and on common ones."""
    rng = np.random.default_rng(seed)
    zipf = 1 / np.arange(1, words_per_theme + 1)
    rows = []
    for number in range(n_documents):
        theme = THEMES[rng.integers(len(THEMES))]
        n = rng.integers(length // 2, 2 * length)
        stems = np.where(rng.random(n) < 0.7, theme, "any")
        ranks = rng.choice(words_per_theme, n, p=zipf / zipf.sum())
        text = " ".join(f"{stem}{rank}" for stem, rank in zip(stems, ranks, strict=True))
        split = "test" if number % 4 == 0 else "train"
        rows.append({"id": f"d{number}", "text": text, "labels": theme, "split": split})
    return pd.DataFrame(rows)


def shared(name):
    """The path of a public data set. Without it the test is skipped, except in CI."""
    if not (SHARED / name).exists() and not os.environ.get("CI"):
        pytest.skip(f"../shared/data/{name} is not there")
    return SHARED / name
