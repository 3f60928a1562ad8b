"""Options that several commands share."""

import functools
import json
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

import click

Command = Callable[..., Any]


def _stacked(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda f, d: d(f), reversed(decorators), command)


def document_limit(text: str) -> float:
    """1 is one document and 1.0 is all of them, so the spelling decides the type."""
    return int(text) if text.isdigit() else float(text)


def _split(text: str) -> int | str:
    return int(text) if text.isdigit() else text


def _cost(text: str) -> float | str:
    return text if text == "auto" else float(text)


def _class_weights(text: str) -> Any:
    return text if text == "balanced" else json.loads(text)


def grouped(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    """The values of an option that is repeated as NAME=VALUE, by name."""
    where: dict[str, list[str]] = {}
    for condition in given:
        column, has_sign, value = condition.partition("=")
        if not has_sign:
            raise click.BadParameter(f"write it as {option.metavar}, not {condition!r}")
        where.setdefault(column, []).append(value)
    return where or None


store = click.argument("store")  # a Path would tidy a URL
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
space = click.option("--space", metavar="NAME", help="The space to ask. [default: one that suits]")
count = click.option("-n", type=click.IntRange(1), default=10, show_default=True, help="How many.")
exponent = click.option("--exponent", type=float, help="LSA: scale each axis by σ to this power.")

where = click.option(
    "--where",
    multiple=True,
    callback=grouped,
    metavar="COL=VALUE",
    help="These documents only.",
)

revising = _stacked(
    click.option("--feedback", default=0, metavar="N", help="Take the top N hits as relevant."),
    click.option("--expand", default=0, metavar="N", help="Add N near terms for each query term."),
)

_reading = _stacked(
    click.option(
        "--text",
        metavar="COL",
        multiple=True,
        help="The text; repeat to join columns. [default: the obvious one]",
    ),
    click.option("--id", metavar="COL", help="The column of ids. [default: id, if there is one]"),
    click.option("--no-id", is_flag=True, help="Have ids made."),
    click.option("--labels", metavar="COL", help="The column of labels."),
    click.option("--tokens", metavar="COL", help="A column of ready tokens to count instead."),
    click.option(
        "--label-separators",
        metavar="CHARS",
        help="Between labels in a cell, or none. [default: ;| and perhaps ,]",
    ),
    click.option(
        "--labels-from-folders",
        is_flag=True,
        default=None,
        help="Label text files by their folder.",
    ),
    click.option(
        "--strip-html/--no-strip-html",
        default=None,
        help="Count only the text that a browser shows.",
    ),
    click.option(
        "--format", metavar="NAME", help="Such as csv, json or lines. [default: by suffix]"
    ),
    click.option("--sheet", metavar="NAME", help="Of a workbook. [default: the longest]"),
    click.option("--encoding", metavar="NAME", help="Of text, CSV and JSONL. [default: detected]"),
    click.option("--delimiter", metavar="C", help="Of CSV cells. [default: detected]"),
    click.option("--quote", metavar="C", help="Of CSV cells, or none. [default: detected]"),
    click.option("--header/--no-header", default=None, help="Of CSV. [default: detected]"),
)


def reading(command: Command) -> Command:
    """Add the options for reading inputs, and pass them on as the Python API names them."""

    @_reading
    @functools.wraps(command)
    def within(text: tuple[str, ...], no_id: bool, id: str | None, **rest: Any) -> None:
        if no_id and id:
            raise click.UsageError("Pass either --id or --no-id.")
        command(text=text or None, id=False if no_id else id, **rest)

    return within


ingesting = _stacked(
    click.argument("inputs", nargs=-1, required=True, metavar="INPUT..."),
    reading,
    click.option("--language", default="auto", metavar="L", help="auto, none, english, de, ..."),
    click.option("--stem", is_flag=True, default=None, help="Reduce words to Snowball stems."),
    click.option("--ngrams", type=int, metavar="N", help="Add word n-grams up to this length."),
    click.option("--phrases", is_flag=True, default=None, help="Join pairs such as new york."),
    click.option("--split", type=_split, metavar="AT", help="paragraph, line, or so many words."),
    click.option("--keep-text", is_flag=True, default=None, help="Store the whole text."),
    click.option(
        "--terms", metavar="FILE", help="Of a ready matrix. [default: the list beside it]"
    ),
    click.option(
        "--transposed/--no-transposed", default=None, help="Whether a matrix's rows are terms."
    ),
    click.option("--zero-based/--no-zero-based", default=None, help="How SVMlight numbers terms."),
    click.option("--skip-bad", is_flag=True, help="Put bad records in a rejects file, and go on."),
    click.option(
        "--repeated-ids",
        type=click.Choice(["error", "first", "last"]),
        default="error",
        help="Which row of an id to keep. [default: error]",
    ),
    click.option("--prune", is_flag=True, help="Remove the documents that the inputs lack."),
    click.option("--shard-size", type=int, metavar="N", help="The most documents in a shard."),
)

SEED = click.IntRange(0, 2**32 - 1)

# By the name of the model's parameter: the flag, its type or choices, and its help.
OF_MODELS: dict[str, tuple[str, Any, str]] = {
    "n_components": ("-k", click.IntRange(1), "Axes. [default: the kind's]"),
    "random_state": ("--seed", SEED, "[default: 0]"),
    "tol": ("--tol", float, "How closely the fit must converge."),
    "max_passes": ("--max-passes", int, "The most passes over the corpus."),
    "exponent": ("--exponent", float, "LSA, word space: the power of Σ."),
    "schedule": ("--schedule", click.Choice(["stepwise", "batch"]), "PLSA. [default: stepwise]"),
    "beta": ("--beta", float, "PLSA: the power of tempered EM. [default: chosen]"),
    "held_out": ("--held-out", float, "PLSA: the share to check the fit on. [default: 0.1]"),
    "n_starts": ("--starts", int, "PLSA: keep the best of this many. [default: 1]"),
    "C": ("-C", _cost, "CISS: the cost of an error, or auto. [default: 1]"),
    "loss": ("--loss", click.Choice(["squared_hinge", "hinge"]), "CISS. [default: squared_hinge]"),
    "class_weight": ("--class-weight", _class_weights, "CISS: balanced, or JSON by class."),
    "n_folds": ("--folds", int, "CISS: of cross-validation, or 0. [default: 3]"),
    "k1": ("--k1", float, "BM25: how slowly counts saturate. [default: 1.5]"),
    "b": ("--b", float, "BM25: how much length matters. [default: 0.75]"),
    "window": ("--window", int, "Word space: terms on each side. [default: 5]"),
    "max_contexts": ("--max-contexts", int, "Word space: how many terms are contexts."),
}

fitting = _stacked(
    click.option("--name", metavar="NAME", help="Of the space. [default: its kind]"),
    click.option(
        "--weighting",
        metavar="W",
        help="counts, binary, log, relative, max, tfidf, log-entropy, bellegarda, redundancy "
        "or centrality. [default: the kind's]",
    ),
    click.option("--no-normalise", is_flag=True, help="Do not scale rows to unit length."),
    click.option("--min-df", type=document_limit, metavar="N", help="Documents, or a share: 0.01."),
    click.option("--max-df", type=document_limit, metavar="F", help="Documents, or a share: 0.5."),
    click.option("--max-terms", type=int, metavar="N", help="Keep the commonest."),
    click.option(
        "--where",
        multiple=True,
        callback=grouped,
        metavar="COL=VALUE",
        help="Learn from these documents only. All are placed.",
    ),
    click.option("--warm-start", is_flag=True, help="Begin at the space that this one replaces."),
    click.option("--unreduced", is_flag=True, help="Rieger: keep an axis for every term."),
    click.option("--on", metavar="NAME", help="CISS: learn in this space, in place of the terms."),
    click.option("--partitions", type=int, metavar="N", help="Tasks in a pass. [default: by size]"),
    *(
        click.option(
            flag,
            name,
            type=type_,
            help=help_,
            metavar=None if isinstance(type_, click.Choice) else "VALUE",
        )
        for name, (flag, type_, help_) in OF_MODELS.items()
    ),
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


def refuse_unused(names: Iterable[str], accepted: Sequence[Container[str]], kind: str) -> None:
    """Refuse an option that none of some models or methods takes."""
    for name in names:
        if not any(name in known for known in accepted):
            flag = OF_MODELS[name][0] if name in OF_MODELS else f"--{name.replace('_', '-')}"
            raise click.UsageError(f"{flag} does not apply to {kind}. Leave it out.")
