"""BigARTM's side of plsa.py. It runs in an environment of its own, without semspace."""

import os
import tempfile
import uuid
from pathlib import Path

from harness import dispatch, timed

LARGE_CORPUS, LARGEST_BATCH, BATCHES = 100_000, 5000, 40


def fit(matrix, n_topics, schedule, n_passes, out):
    """Times the passes alone. Writing batches and gathering the dictionary are left out."""
    import numpy as np
    import scipy.sparse

    X, out = scipy.sparse.load_npz(matrix), Path(out).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # it writes logs to the working directory
        import artm

        size = LARGEST_BATCH if X.shape[0] > LARGE_CORPUS else X.shape[0] // BATCHES + 1
        for start in range(0, X.shape[0], size):
            write_batch(artm, X[start : start + size], f"{folder}/{start:09}.batch")
        batches = artm.BatchVectorizer(data_path=folder, data_format="batches")
        dictionary = artm.Dictionary()
        dictionary.gather(data_path=folder)
        model = artm.ARTM(
            num_topics=int(n_topics),
            dictionary=dictionary,
            num_processors=os.cpu_count(),
            num_document_passes=10,
        )

        def train():
            if schedule == "offline":
                model.fit_offline(batches, int(n_passes))
            else:
                for _ in range(int(n_passes)):
                    model.fit_online(batches, update_every=2, tau0=16, kappa=0.5)

        seconds, _ = timed(train)
        phi = model.get_phi()
    topics = np.zeros((int(n_topics), X.shape[1]), np.float32)
    topics[:, [int(token[-1] if isinstance(token, tuple) else token) for token in phi.index]] = (
        phi.T
    )
    np.save(out, topics)
    return {"seconds": seconds}


def write_batch(artm, X, path):
    import numpy as np

    terms, columns = np.unique(X.indices, return_inverse=True)
    batch = artm.messages.Batch(id=str(uuid.uuid4()), token=map(str, terms))
    for row, (start, end) in enumerate(zip(X.indptr, X.indptr[1:], strict=False)):
        item = batch.item.add(id=row)
        item.token_id.extend(columns[start:end].tolist())
        item.token_weight.extend(X.data[start:end].tolist())
    Path(path).write_bytes(batch.SerializeToString())


if __name__ == "__main__":
    dispatch(globals())
