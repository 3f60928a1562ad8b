import itertools

import pandas as pd
import pytest
from click.testing import CliRunner
from corpora import themed
from hypothesis import settings

import semspace as ss
from semspace.workflows.cli import cli

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.zarr"


@pytest.fixture
def corpus_of(tmp_path):
    """Ingest texts or a table into a new store, keeping every word unless told otherwise."""
    numbers = itertools.count()

    def ingest(documents, **options):
        if isinstance(documents, list):
            ids = [f"d{number}" for number in range(len(documents))]
            documents = pd.DataFrame({"id": ids, "text": pd.Series(documents, dtype=object)})
        path = tmp_path / f"corpus-{next(numbers)}.zarr"
        return ss.ingest(path, documents, **{"language": "none"} | options)

    return ingest


@pytest.fixture
def built(store):
    """A store of several shards with an LSA space."""
    corpus = ss.ingest(store, themed(), shard_size=50)
    corpus.fit(ss.LSA(6))
    return corpus


@pytest.fixture
def run():
    """Run the command line in this process."""
    return lambda *args, **options: CliRunner().invoke(
        cli, list(map(str, args)), catch_exceptions=False, **options
    )


@pytest.fixture(scope="session")
def scheduler():
    """The address of a cluster of worker processes on loopback."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    ) as cluster:
        yield cluster.scheduler_address
