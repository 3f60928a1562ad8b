"""Picking the space that a command asks, and asking it."""

import inspect
from typing import TYPE_CHECKING, Any

import click

import semspace as ss
from semspace.workflows.cli import options

if TYPE_CHECKING:
    from semspace.pipeline.spaces.space import Space

HIT_COLUMNS = ["score", "id", "preview"]


def open_space(store: str, name: str | None, kind: str = "lsa") -> "Space":
    return ss.open(store).spaces.choose(name, kind)


def ask(space: "Space", question: str, *args: Any, **of_some_kinds: Any) -> Any:
    """Call a method of a space with the options that the user set, if its kind has them."""
    if not hasattr(space, question):
        raise click.UsageError(
            f"The space {space.name!r} cannot answer that. Name one with --space."
        )
    method, given = getattr(space, question), options.given(**of_some_kinds)
    parameters = inspect.signature(method).parameters
    if "reading" not in parameters:  # which stands for all the options on inputs
        options.refuse_unused(given, [parameters], space.kind)
    return method(*args, **given)
