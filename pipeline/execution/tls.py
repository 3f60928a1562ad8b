"""Keeping one closed peer from breaking a process's other TLS connections.

A write to a peer that has gone leaves its error in OpenSSL's queue for the thread, and Python then
raises it for each healthy connection there (https://github.com/python/cpython/issues/148594). Dask
has all its connections in one thread, so a worker that joins or dies could end the run.
"""

import sys
from contextlib import suppress
from typing import Any


def isolate_failures() -> None:
    """In this process, from now on. Tornado closes a stream as soon as it fails."""
    from tornado.iostream import SSLIOStream

    close = SSLIOStream.close

    def clear_and_close(stream: Any, *args: Any, **kwargs: Any) -> None:
        _clear_errors()
        close(stream, *args, **kwargs)

    if close.__name__ != clear_and_close.__name__:
        SSLIOStream.close = clear_and_close  # type: ignore[assignment,method-assign]
    _clear_errors()


def isolate_failures_on(client: Any, workers: list[str]) -> None:
    """In a client's process, its scheduler and these workers."""
    import cloudpickle

    cloudpickle.register_pickle_by_value(sys.modules[__name__])  # they may lack semspace
    isolate_failures()
    client.run_on_scheduler(isolate_failures)
    client.run(isolate_failures, workers=workers, on_error="ignore")


def _clear_errors() -> None:
    """ssl has no call for this, but empties the queue when it raises an error of its own."""
    import ssl

    with suppress(ssl.SSLError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("no-such-cipher")
