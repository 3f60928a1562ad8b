"""BigARTM's side of plsa.py. It runs in an environment of its own, without semspace."""

import os
import tempfile
import uuid

import numpy as np
import scipy.sparse
from harness import dispatch, timed

UPDATES_PER_PASS, LARGEST_BATCH = 40, 5000


def fit(matrix, n_topics, schedule, n_passes, out):
    """Times the passes alone. Writing batches and gathering the dictionary are left out."""
    X = scipy.sparse.load_npz(matrix)
    out = os.path.abspath(out)  # noqa: PTH100
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # it writes logs to the working directory
        import artm

        size = (
            min(LARGEST_BATCH, X.shape[0] // UPDATES_PER_PASS + 1)
            if X.shape[0] < 1e5
            else LARGEST_BATCH
        )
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
    terms, columns = np.unique(X.indices, return_inverse=True)
    batch = artm.messages.Batch(id=str(uuid.uuid4()), token=map(str, terms))
    for row, (start, end) in enumerate(zip(X.indptr, X.indptr[1:], strict=False)):
        item = batch.item.add(id=row)
        item.token_id.extend(columns[start:end].tolist())
        item.token_weight.extend(X.data[start:end].tolist())
    with open(path, "wb") as file:  # noqa: PTH123
        file.write(batch.SerializeToString())


if __name__ == "__main__":
    dispatch(globals())
