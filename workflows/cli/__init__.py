"""The `semspace` command. Libraries are imported inside commands, so that --help is quick."""

import gc
import io
import os
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from semspace.storage.errors import SemspaceError, SemspaceWarning, StoreBusyError, is_disk_full
from semspace.workflows.cli import (
    asking,
    building,
    classifying,
    drifting,
    evaluating,
    exporting,
    grouping,
    keeping,
    running,
    searching,
    viewing,
)
from semspace.workflows.terminal import printable, reporting

EXIT_CLOSED_PIPE = 1  # as click has it
EXIT_MISTAKE = 2
EXIT_BUSY = 3
EXIT_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order that people use them

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with reporting(), warnings.catch_warnings():
                warnings.simplefilter("always", SemspaceWarning)
                warnings.showwarning = lambda message, *_, **__: _tell(message)
                return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:  # it may quote the name of a file
            raise click.UsageError(printable(error.format_message()), error.ctx) from None
        except SemspaceError as error:
            _tell(f"Error: {error}")
            ctx.exit(EXIT_BUSY if isinstance(error, StoreBusyError) else EXIT_MISTAKE)
        except KeyboardInterrupt:
            _tell("Interrupted. The store is at its last finished version.")
            ctx.exit(EXIT_INTERRUPTED)


def _tell(message: object) -> None:
    print(printable(message), file=sys.stderr)


@click.group(
    cls=_Commands,
    commands=[
        *building.COMMANDS,
        *searching.COMMANDS,
        *asking.COMMANDS,
        *grouping.COMMANDS,
        *classifying.COMMANDS,
        *evaluating.COMMANDS,
        *viewing.COMMANDS,
        *exporting.COMMANDS,
        *running.COMMANDS,
        *drifting.COMMANDS,
        *keeping.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="semspace")
def cli() -> None:
    """Turn text corpora of any size into semantic spaces, and search them."""


def _give_up_output(error: OSError) -> int:
    """A reader that has seen enough, such as head, gets no message."""
    if is_disk_full(error):
        with suppress(OSError):
            _tell(f"Error: Cannot write the output: {error.strerror}. Make room, and run again.")
    for stream in (sys.stdout, sys.stderr):  # or Python would try their buffers again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return EXIT_MISTAKE if is_disk_full(error) else EXIT_CLOSED_PIPE


def main() -> None:
    # Imports make a million objects and no garbage. Collecting less often saves 0.1 s.
    gc.set_threshold(200_000)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # it was closed before we started
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a document's characters
        sys.stdout.reconfigure(errors="replace")
    try:
        try:
            cli()
        finally:
            sys.stdout.flush()
    except OSError as error:
        if not (is_disk_full(error) or isinstance(error, BrokenPipeError)):
            raise
        sys.exit(_give_up_output(error))
    finally:
        gc.freeze()  # and as much again at exit
