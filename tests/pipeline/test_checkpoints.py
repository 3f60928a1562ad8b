"""A fit that is stopped resumes, and ends as if it had not been."""

import contextlib
import errno
import itertools
import subprocess
import sys

import numpy as np
import pytest
from corpora import themed

import semspace as ss
from semspace.pipeline.ciss import solver, tasks
from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.pipeline.rieger import alpha, delta
from semspace.pipeline.wordspace import windows
from semspace.storage.checkpoints import Checkpoints
from semspace.storage.folders import Disk

DOCUMENTS = themed(words_per_theme=200)
MODELS = {
    "lsa": ss.LSA(8),
    "stepwise": ss.PLSA(12),
    "starts": ss.PLSA(12, n_starts=3, tol=0, max_passes=2),
    "batch": ss.PLSA(6, schedule="batch"),
    "ciss": ss.CISS(C="auto"),
    "wordspace": ss.WordSpace(8),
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


@pytest.fixture
def interrupt(monkeypatch):
    """Count the calls of some functions, and stop the run before the call with a number."""

    def watch(*functions):
        calls = {"made": 0, "stop_at": None}

        def watched(original):
            def call(*args):
                if calls["stop_at"] is not None and calls["made"] >= calls["stop_at"]:
                    raise KeyboardInterrupt
                calls["made"] += 1
                return original(*args)

            return call

        for owner, name in functions:
            monkeypatch.setattr(owner, name, watched(getattr(owner, name)))

        def run(corpus, model, stop_at=None, **options):
            calls.update(made=0, stop_at=stop_at)
            with contextlib.suppress(KeyboardInterrupt), ss.resources(workers=1):
                return corpus.fit(model, **options).model, calls["made"]
            return None, calls["made"]

        return run

    return watch


def resumes_within(run, corpus, model, n_repeated, **options):
    expected, n_calls = run(corpus, model, name="whole", **options)
    for stop_at in (n_calls // 3, 2 * n_calls // 3, n_calls - 1):
        assert run(corpus, model, stop_at, name=str(stop_at), **options)[0] is None
        resumed, n_left = run(corpus, model, name=str(stop_at), **options)
        np.testing.assert_array_equal(resumed.components_, expected.components_)
        assert n_left <= n_calls - stop_at + n_repeated


@pytest.mark.parametrize("n_parts", [1, 2])
@pytest.mark.parametrize("in_memory", [[True], [False], [True, False, True]], ids=str)
def test_ciss_repeats_at_most_one_pass(corpus_of, interrupt, monkeypatch, in_memory, n_parts):
    places, scratch = itertools.cycle(in_memory), ShardedMatrix.scratch
    monkeypatch.setattr(ShardedMatrix, "scratch", lambda self, _: scratch(self, next(places)))
    corpus, run = corpus_of(DOCUMENTS), interrupt((tasks.Tasks, "_sweep"))
    unbroken, _ = run(corpus, ss.CISS(), partitions=n_parts)
    monkeypatch.setattr(solver, "_NNZ_PER_CHECKPOINT", 1)
    resumes_within(run, corpus, ss.CISS(), n_parts - 1, partitions=n_parts)
    whole = corpus.spaces["whole"].model
    np.testing.assert_array_equal(whole.components_, unbroken.components_)


def test_rieger_repeats_no_tile(corpus_of, interrupt, monkeypatch):
    monkeypatch.setattr(alpha, "_LARGEST_BAND", 40)
    steps = (alpha.Correlations, "band"), (delta._Distances, "_make"), (delta, "_band_product")
    corpus = corpus_of(DOCUMENTS)
    resumes_within(interrupt(*steps), corpus, ss.Rieger(5), 2, max_terms=120)
    assert corpus.verify()


def test_a_word_space_counts_nothing_twice(corpus_of, interrupt):
    run = interrupt((windows, "_fill_stream"), (windows._Counter, "_counted"))
    resumes_within(run, corpus_of(DOCUMENTS, shard_size=60), ss.WordSpace(8), 0)


def test_the_checkpoint_of_a_warm_start_serves_no_cold_one(fit):
    expected = fit(ss.PLSA(5), name="whole")[0]
    fit(ss.PLSA(5, random_state=1))
    assert fit(ss.PLSA(5), 3, warm_start=True)[0] is None
    cold = fit(ss.PLSA(5))[0]
    assert cold.history_ == expected.history_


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
