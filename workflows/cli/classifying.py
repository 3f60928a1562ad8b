"""Commands for a classifier-induced space."""

import os
import sys
from typing import Any

import click

from semspace.workflows.cli import options
from semspace.workflows.cli.output import print_frame, print_frames
from semspace.workflows.cli.spaces import HIT_COLUMNS, ask, open_space


@click.command()
@options.store
@click.argument("inputs", nargs=-1, metavar="[INPUT... | TEXT...]")
@click.option("--probabilities", is_flag=True, help="Give probabilities, not decision values.")
@options.space
@options.reading
@options.as_json
@options.computing
def classify(
    store: str, inputs: tuple[str, ...], space: str | None, as_json: bool, **settings: Any
) -> None:
    """Label the documents of files or folders, each TEXT, or each line of standard input."""
    import pyarrow as pa

    from semspace.storage.tables import column_from_values

    asked, documents = open_space(store, space, "ciss"), inputs
    if not any(map(_names_files, inputs)):
        documents = pa.table({"text": column_from_values(inputs or list(sys.stdin))})
    print_frames(ask(asked, "classify_batches", documents, **settings), as_json)


@click.command()
@options.store
@click.argument("text", nargs=-1, required=True, metavar="TEXT")
@click.option("--label", help="The class to explain. [default: the predicted one]")
@options.count
@options.space
@options.as_json
def explain(
    store: str, text: tuple[str, ...], label: str | None, n: int, space: str | None, as_json: bool
) -> None:
    """Show the words that move TEXT towards a class, or away from it."""
    print_frame(ask(open_space(store, space, "ciss"), "explain", " ".join(text), label, n), as_json)


@click.command()
@options.store
@click.argument("classes", nargs=2, metavar="CLASS CLASS")
@options.count
@options.space
@options.as_json
@options.computing
def between(store: str, classes: tuple[str, str], n: int, space: str | None, as_json: bool) -> None:
    """List the documents that belong most to both of two classes."""
    hits = ask(open_space(store, space, "ciss"), "documents_between", *classes, n)
    print_frame(hits, as_json, HIT_COLUMNS)


@click.command()
@options.store
@options.count
@options.space
@options.as_json
@options.computing
def doubtful(store: str, n: int, space: str | None, as_json: bool) -> None:
    """List the documents whose labels look wrong."""
    hits = ask(open_space(store, space, "ciss"), "doubtful_labels", n)
    print_frame(hits, as_json, ["score", "id", "labels", "suggested", "preview"])


def _names_files(argument: str) -> bool:
    """A mistyped path must get an error, and not a label."""
    from semspace.storage.inputs.formats import KNOWN_SUFFIXES

    looks_so = "/" in argument or argument.lower().endswith(KNOWN_SUFFIXES)
    return os.path.lexists(argument) or (looks_so and len(argument.split()) == 1)


COMMANDS = [classify, explain, between, doubtful]
