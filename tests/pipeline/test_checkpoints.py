"""A fit that is stopped resumes, and ends as if it had not been."""

import errno
import itertools
import subprocess
import sys

import numpy as np
import pytest
from corpora import themed

import semspace as ss
from semspace.storage.checkpoints import Checkpoints
from semspace.storage.folders import Disk

DOCUMENTS = themed(words_per_theme=200)
MODELS = {
    "lsa": ss.LSA(8),
    "stepwise": ss.PLSA(12),
    "starts": ss.PLSA(12, n_starts=3, tol=0, max_passes=2),
    "batch": ss.PLSA(6, schedule="batch"),
}


@pytest.fixture
def fit(corpus_of, monkeypatch):
    """Fit on one store. Returns the model, or None if it was stopped, and the saves it made."""
    corpus, save = corpus_of(DOCUMENTS, shard_size=60), Checkpoints.save

    def run(model, stop_at=None, name="space", **options):
        saves = itertools.count()

        def counted(*args):
            if next(saves) == stop_at:
                raise KeyboardInterrupt
            save(*args)

        monkeypatch.setattr(Checkpoints, "save", counted)
        try:
            with ss.resources(workers=1):
                return corpus.fit(model, name=name, **options).model, next(saves)
        except KeyboardInterrupt:
            return None, stop_at

    return run


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_stopped_fit_resumes_to_the_same_result(fit, tmp_path, model):
    expected, n_saves = fit(model, name="whole")
    for stop_at in (n_saves // 2, n_saves - 1):
        assert fit(model, stop_at, str(stop_at))[0] is None
        resumed, n_left = fit(model, name=str(stop_at))
        np.testing.assert_array_equal(resumed.components_, expected.components_)
        assert resumed.n_passes_ == expected.n_passes_
        assert n_left < n_saves - stop_at // 2
    assert not any(tmp_path.glob("*/checkpoints/*"))


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_damaged_checkpoint_is_not_used(fit, tmp_path, model):
    expected, n_saves = fit(model, name="whole")
    fit(model, n_saves - 1)
    for number, path in enumerate(sorted(tmp_path.glob("*/checkpoints/*/*"))[::2]):
        content = bytearray(path.read_bytes())
        content[-1 - 7 * number] ^= 64
        path.write_bytes(content)
    np.testing.assert_array_equal(fit(model)[0].components_, expected.components_)


def test_no_flipped_bit_gets_past_the_seal(tmp_path):
    checkpoints = Checkpoints(Disk(tmp_path))
    checkpoints.save("key", np.eye(2), {"pass": 3})
    assert checkpoints.load("key").facts == {"pass": 3}
    whole = (tmp_path / "key").read_bytes()
    for byte, bit in itertools.product(range(len(whole)), range(8)):
        damaged = bytearray(whole)
        damaged[byte] ^= 1 << bit
        (tmp_path / "key").write_bytes(damaged)
        assert checkpoints.load("key") is None


@pytest.mark.parametrize("change", ["model", "matrix", "documents"])
def test_the_checkpoint_of_another_fit_is_dropped(fit, tmp_path, change):
    fit(ss.PLSA(5), 3)
    model = ss.PLSA(5, beta=0.8 if change == "model" else None)
    options = {"weighting": "binary"} if change == "matrix" else {}
    if change == "documents":
        ss.ingest(next(tmp_path.glob("*.zarr")), DOCUMENTS[:9].assign(text="sky1"))
    later, expected = (fit(model, name=name, **options)[0] for name in ("space", "whole"))
    np.testing.assert_array_equal(later.components_, expected.components_)
    assert not any(tmp_path.glob("*/checkpoints/*"))


def test_a_killed_command_resumes(store):
    expected = ss.ingest(store, DOCUMENTS).fit(ss.PLSA(6, tol=0, max_passes=150), name="whole")
    command = [sys.executable, "-m", "semspace.workflows.cli", "fit", store, "plsa", "-k", "6"]
    command += ["--tol", "0", "--max-passes", "150"]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not any(store.glob("checkpoints/*/topics-*")):
            pass
        process.kill()
    assert "Resuming" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    resumed = ss.open(store).spaces["plsa"].model
    np.testing.assert_array_equal(resumed.components_, expected.model.components_)


def test_checkpoints_that_fill_the_disk_are_removed(corpus_of, monkeypatch, tmp_path):
    corpus, save = corpus_of(DOCUMENTS), Checkpoints.save

    def fill(*args):
        save(*args)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Checkpoints, "save", fill)
    with pytest.raises(ss.SemspaceError, match="Free some disk space"):
        corpus.fit(ss.LSA(4))
    assert not any(tmp_path.glob("*/checkpoints/*"))
