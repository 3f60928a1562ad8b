"""Keeping one dead peer from breaking a process's other TLS connections.

A write to a dead peer leaves its error in OpenSSL's queue for the thread, and Python then raises it
for each healthy connection there (https://github.com/python/cpython/issues/148594). Dask has all
its connections in one thread, so a worker that reaches its wall time would end the run.
"""

from collections.abc import Sequence
from typing import Any


def isolate_failures(client: Any, workers: Sequence[str]) -> None:
    """Do so in this process, the scheduler and these workers."""

    def install() -> None:  # nested, so that it travels by value
        import ssl
        from contextlib import suppress

        from tornado.iostream import SSLIOStream

        close = SSLIOStream.close
        if close.__name__ == "clear_and_close":
            return

        def clear_and_close(stream: SSLIOStream, *args: Any, **kwargs: Any) -> None:
            with suppress(ssl.SSLError):  # ssl empties the queue when it raises this
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("no-such-cipher")
            close(stream, *args, **kwargs)

        # Tornado closes a stream as soon as it fails, before it turns to another.
        SSLIOStream.close = clear_and_close  # type: ignore[assignment,method-assign]

    install()
    client.run_on_scheduler(install)
    client.run(install, workers=workers, on_error="ignore")
