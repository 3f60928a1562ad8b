"""PLSA beside its peers: python tests/benchmarks/plsa.py compare WIKIPEDIA NEWSGROUPS ARTM_PYTHON

ARTM_PYTHON is the interpreter of an environment with BigARTM; docs/benchmarks.md sets one up.
"""

import itertools
import tempfile
import warnings
from pathlib import Path

import bigartm
from harness import SEMSPACE, dispatch, measure, row, step, timed

K, REPEATS, SEEDS = 64, 3, range(5)
SCORER_STEPS, SCORER_FLOOR = 50, 1e-10


def compare(wikipedia, newsgroups, artm_python):
    with tempfile.TemporaryDirectory() as folder:
        to_perplexity(wikipedia, Path(folder), artm_python)
        on_newsgroups(newsgroups, Path(folder), artm_python)


def to_perplexity(inputs, folder, artm_python):
    store, train, test, out = (folder / n for n in ("w.zarr", "train.npz", "test.npz", "out.npy"))
    measure(step(split, inputs, store, train, test))

    def scored(result):
        result |= {"scores": measure(step(perplexities, test, out))["scores"]}
        return result, "fold-in {:,.0f}, completion {:,.0f}".format(*result["scores"])

    peer, peer_note = scored(
        measure(step(bigartm.fit, train, K, "online", 3, out, python=artm_python))
    )
    measure(step(fit, store, 1, out))  # fills the cache of kernels
    for n_passes in range(1, 20):
        ours, note = scored(measure(step(fit, store, n_passes, out), REPEATS))
        if all(a <= b for a, b in zip(ours["scores"], peer["scores"], strict=True)):
            break
    row(f"`ss.PLSA(64, max_passes={n_passes})`", ours, note=note)
    row("BigARTM, 3 online passes", peer, ours, peer_note)
    ours, note = scored(measure(step(fit, store, 0, out), REPEATS))
    row("`ss.PLSA(64)`", ours, note=note)
    row("BigARTM, 3 online passes", peer, ours, peer_note)
    row("`semspace fit STORE plsa`", measure([SEMSPACE, "fit", store, "plsa"]))
    capped = [SEMSPACE, "fit", store, "plsa", "-k", 256, "--memory", "1GB", "--name", "wide"]
    row("The same, `-k 256 --memory 1GB`", measure(capped))


def on_newsgroups(inputs, folder, artm_python):
    matrix, out = folder / "news.npz", folder / "out.npy"
    measure(step(save_counts, inputs, folder / "news.zarr", matrix))
    ours = measure(step(batch_pass, matrix, "semspace"), REPEATS)
    row("One batch pass", ours)
    for peer in ("enstop", "nmf"):
        row(peer, measure(step(batch_pass, matrix, peer)), ours)
    for k in (20, 64):
        ours = measure(step(coherences, folder / "news.zarr", matrix, k))
        note = "NPMI {:.3f}; {:.3f} to {:.3f} over seeds".format(*ours["npmi"])
        row(f"`ss.PLSA({k})`", ours, note=note)
        for schedule, n_passes in (("online", 10), ("offline", 30)):
            peer = measure(
                step(bigartm.fit, matrix, k, schedule, n_passes, out, python=artm_python)
            )
            note = f"NPMI {measure(step(stored_coherence, matrix, out))['npmi']:.3f}"
            row(f"BigARTM, K={k}, {n_passes} {schedule} passes", peer, ours, note)


def split(inputs, store, train, test):
    """Every tenth document is for testing. Terms come from the others."""
    import numpy as np
    import pyarrow.parquet as pq
    import scipy.sparse

    import semspace as ss

    table = pq.read_table(inputs)
    is_test = np.arange(len(table)) % 10 == 0
    corpus = ss.ingest(store, table.filter(~is_test), keep_text=False)
    X = corpus.matrix("counts")
    scipy.sparse.save_npz(train, X.to_scipy().astype(np.float32), compressed=False)
    held_out = ss.ingest(f"{store}-test", table.filter(is_test)).matrix("counts", max_terms=None)
    columns = {term: column for column, term in enumerate(held_out.terms)}
    padded = scipy.sparse.hstack([held_out.to_scipy(), np.zeros((held_out.shape[0], 1))], "csr")
    scipy.sparse.save_npz(test, padded[:, [columns.get(term, -1) for term in X.terms]])


def fit(store, max_passes, out):
    """From the store, with the start and the topics' coherence. BigARTM places no documents."""
    import numpy as np

    import semspace as ss

    warnings.simplefilter("ignore", ss.SemspaceWarning)
    corpus = ss.open(store)
    model = ss.PLSA(K, max_passes=int(max_passes)) if int(max_passes) else ss.PLSA(K)
    seconds, _ = timed(lambda: model.fit(corpus.matrix("counts")))
    np.save(out, model.components_)
    return {"seconds": seconds}


def perplexities(test, topics):
    """Plain EM fold-in in NumPy, on all tokens and by completion. It shares no code with ours."""
    import numpy as np
    import scipy.sparse

    X, topics = scipy.sparse.load_npz(test), np.load(topics).T + np.float32(SCORER_FLOOR)
    rng, totals = np.random.default_rng(0), np.zeros((2, 2))
    for start, end in itertools.pairwise(X.indptr):
        counts, table = X.data[start:end], topics[X.indices[start:end]]
        half = rng.binomial(counts.astype(int), 0.5)
        if half.any():
            known, mixtures = np.array([counts, half], np.float32), np.ones((2, K), np.float32)
            for _ in range(SCORER_STEPS):
                mixtures *= known / (mixtures @ table.T) @ table / known.sum(1, keepdims=True)
                np.maximum(mixtures, 1e-20, out=mixtures)  # subnormal numbers are slow
            scored = np.array([counts, counts - half])
            totals += [(scored * np.log(mixtures @ table.T)).sum(axis=1), scored.sum(axis=1)]
    return {"scores": np.exp(-totals[0] / totals[1]).tolist()}


def save_counts(inputs, store, path):
    import scipy.sparse

    import semspace as ss

    X = ss.ingest(store, inputs).matrix("counts").to_scipy().astype("float32")
    scipy.sparse.save_npz(path, X, compressed=False)


def batch_pass(matrix, name):
    """The difference between a long run and a short one, which leaves out their starts."""
    import scipy.sparse

    X = scipy.sparse.load_npz(matrix)
    warnings.simplefilter("ignore")
    if name == "semspace":
        import semspace as ss

        def run(n):
            ss.PLSA(K, schedule="batch", tol=0, max_passes=n).fit(X)
    elif name == "enstop":
        from enstop.plsa import plsa_fit

        def run(n):
            import numpy as np

            weights = np.ones(X.shape[0], np.float32)
            plsa_fit(X, K, weights, n_iter=n, n_iter_per_test=1000, tolerance=0, random_state=0)
    else:
        from sklearn.decomposition import NMF

        def run(n):
            NMF(K, init="random", solver="mu", beta_loss="kullback-leibler", tol=0, max_iter=n).fit(
                X
            )

    run(1)
    n_passes = 100 if name == "semspace" else 10
    return {"seconds": (timed(lambda: run(2 + n_passes))[0] - timed(lambda: run(2))[0]) / n_passes}


def npmi(X, topics):
    """The mean over topics and pairs of their top 10 terms, by document."""
    import numpy as np

    holds, scores = (X > 0).astype(float).tocsc(), []
    for top in np.argsort(-topics, axis=1)[:, :10]:
        joint = (holds[:, top].T @ holds[:, top]).toarray() / X.shape[0]
        for a, b in itertools.combinations(range(10), 2):
            pair = joint[a, b]
            scores.append(np.log(joint[a, a] * joint[b, b]) / np.log(pair) - 1 if pair else -1)
    return float(np.mean(scores))


def coherences(store, matrix, k):
    import scipy.sparse

    import semspace as ss

    X, counts = scipy.sparse.load_npz(matrix), ss.open(store).matrix("counts")
    runs = [timed(lambda s=seed: ss.PLSA(int(k), random_state=s).fit(counts)) for seed in SEEDS]
    scores = [npmi(X, model.components_) for _, model in runs]
    return {"seconds": runs[0][0], "npmi": [scores[0], min(scores), max(scores)]}


def stored_coherence(matrix, topics):
    import numpy as np
    import scipy.sparse

    return {"npmi": npmi(scipy.sparse.load_npz(matrix), np.load(topics))}


if __name__ == "__main__":
    dispatch(globals())
