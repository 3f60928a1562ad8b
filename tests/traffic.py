"""Counting what a driver sends to a cluster and gets back, graph by graph."""

from contextlib import contextmanager
from typing import NamedTuple
from unittest.mock import patch

import cloudpickle

from semspace.pipeline.execution.connection import Connection


class Traffic(NamedTuple):
    name: str
    n_tasks: int
    sent: int  # bytes of the graph
    received: list[int]  # bytes of each result
    served: int  # bytes that workers handed out, to each other and to the driver


def served_bytes(client):
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


@contextmanager
def recording():
    """Yields a list, which gains an entry for each graph that a cluster runs."""
    log, compute = [], Connection.compute

    def recorded(connection, tasks, mapped, *rest):
        before = served_bytes(connection.client)
        results = compute(connection, tasks, mapped, *rest)
        sent, *received = (len(cloudpickle.dumps(value)) for value in (tasks, *results))
        name = mapped[0][0].partition("-")[0]
        served = served_bytes(connection.client) - before
        log.append(Traffic(name, len(tasks), sent, received, served))
        return results

    with patch.object(Connection, "compute", recorded):
        yield log
