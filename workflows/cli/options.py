"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]


def _stacked(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda f, d: d(f), reversed(decorators), command)


def _document_limit(text: str) -> float:
    """1 is one document and 1.0 is all of them, so the spelling decides the type."""
    return int(text) if text.isdigit() else float(text)


def _conditions(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> Any:
    where: dict[str, list[str]] = {}
    for condition in given:
        column, has_sign, value = condition.partition("=")
        if not has_sign:
            raise click.BadParameter(f"write it as COL=VALUE, not {condition!r}")
        where.setdefault(column, []).append(value)
    return where or None


store = click.argument("store", type=click.Path(path_type=Path))
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
space = click.option(
    "--space", metavar="NAME", help="The space to ask. [default: lsa, or the first]"
)
count = click.option("-n", type=click.IntRange(1), default=10, show_default=True, help="How many.")
exponent = click.option("--exponent", type=float, help="LSA: scale each axis by σ to this power.")

ingesting = _stacked(
    click.argument("inputs", nargs=-1, required=True, metavar="INPUT..."),
    click.option("--text", metavar="COL", help="The column of text. [default: the obvious one]"),
    click.option("--id", metavar="COL", help="The column of ids. [default: id, if there is one]"),
    click.option("--no-id", is_flag=True, help="Make ids from the text."),
    click.option("--labels", metavar="COL", help="The column of labels."),
    click.option("--tokens", metavar="COL", help="A column of ready tokens to count instead."),
    click.option("--language", default="auto", metavar="L", help="auto, none, english, de, ..."),
    click.option("--stem", is_flag=True, default=None, help="Reduce words to Snowball stems."),
    click.option("--ngrams", type=int, metavar="N", help="Add word n-grams up to this length."),
    click.option("--keep-text", is_flag=True, default=None, help="Store the whole text."),
    click.option("--encoding", metavar="NAME", help="Of text, CSV and JSONL. [default: detected]"),
    click.option("--delimiter", metavar="C", help="Of CSV cells. [default: detected]"),
    click.option("--quote", metavar="C", help="Of CSV cells, or none. [default: detected]"),
    click.option("--header/--no-header", default=None, help="Of CSV. [default: detected]"),
    click.option("--shard-size", type=int, metavar="N", help="The most documents in a shard."),
)

fitting = _stacked(
    click.option("-k", type=click.IntRange(1), metavar="N", help="Axes. [default: 100]"),
    click.option("--name", metavar="NAME", help="Of the space. [default: its kind]"),
    click.option(
        "--weighting",
        metavar="W",
        help="counts, binary, log, relative, max, tfidf, log-entropy, bellegarda or redundancy. "
        "[default: log-entropy]",
    ),
    click.option("--no-normalise", is_flag=True, help="Do not scale rows to unit length."),
    click.option(
        "--min-df", type=_document_limit, metavar="N", help="Documents, or a share: 0.01."
    ),
    click.option("--max-df", type=_document_limit, metavar="F", help="Documents, or a share: 0.5."),
    click.option(
        "--max-terms", type=int, metavar="N", help="Keep the commonest. [default: 100000]"
    ),
    click.option(
        "--where",
        multiple=True,
        callback=_conditions,
        metavar="COL=VALUE",
        help="Learn from these documents only. All are placed.",
    ),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", help="[default: 0]"),
    click.option("--tol", type=float, metavar="F", help="Of singular values. [default: 0.001]"),
    click.option("--max-passes", type=int, metavar="N", help="The most reads of the corpus."),
    click.option("--exponent", type=float, metavar="F", help="Place x at xUΣ^F. [default: 0]"),
    click.option("--partitions", type=int, metavar="N", help="Tasks in a pass. [default: by size]"),
)


def computing(command: Command) -> Command:
    """Add --workers, --memory and --scheduler, and run the command within them."""

    @click.option("--workers", type=int, metavar="N", help="Threads. [default: one for each core]")
    @click.option("--memory", metavar="SIZE", help="A cap, such as 2GB. [default: 60% of all]")
    @click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
    @functools.wraps(command)
    def within(workers: int | None, memory: str | None, scheduler: str | None, **rest: Any) -> None:
        from semspace.pipeline.execution.resources import resources

        with resources(workers, memory, scheduler):
            command(**rest)

    return within


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, so that the API's defaults hold for the rest."""
    return {name: value for name, value in options.items() if value is not None}
