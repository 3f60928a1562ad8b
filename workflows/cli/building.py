"""Commands that write to a store."""

from collections.abc import Sequence
from typing import Any

import click

import semspace as ss
from semspace.workflows.cli import options
from semspace.workflows.cli.output import print_frame

_KIND = click.Choice(["lsa", "plsa", "ciss", "rieger", "wordspace", "bm25"], case_sensitive=False)
_MATRIX_OPTIONS = ("weighting", "min_df", "max_df", "max_terms", "where", "partitions")


@click.command()
@options.store
@click.option(
    "--space",
    "kinds",
    type=_KIND,
    multiple=True,
    default=["bm25", "lsa"],
    help="[default: bm25 and lsa]",
)
@options.ingesting
@options.fitting
@options.computing
def build(store: str, kinds: tuple[str, ...], **settings: Any) -> None:
    """Ingest files or folders into STORE, then fit spaces."""
    fits = _prepare_fits(list(dict.fromkeys(kinds)), settings)
    corpus = ss.ingest(store, **settings)
    for arguments in fits:
        corpus.fit(**arguments)


@click.command()
@options.store
@options.ingesting
@options.computing
def ingest(store: str, **settings: Any) -> None:
    """Count the terms of files or folders into STORE.

    Reads tables, text files, archives and ready matrices, also compressed or by URL. On an existing
    store, it adds new documents and updates changed ones.
    """
    ss.ingest(store, **settings)


@click.command()
@options.store
@click.argument("kind", type=_KIND)
@options.fitting
@options.computing
def fit(store: str, kind: str, **settings: Any) -> None:
    """Fit a space on the documents in STORE."""
    ss.open(store).fit(**_prepare_fits([kind], settings)[0])


@click.command()
@options.store
@click.argument("sizes", nargs=-1, required=True, type=click.IntRange(1), metavar="K...")
@options.fitting
@options.as_json
@options.computing
def compare(store: str, sizes: tuple[int, ...], as_json: bool, **settings: Any) -> None:
    """Compare PLSA with each number of topics K. Nothing is stored."""
    unused = options.given(
        n_components=settings["n_components"],
        name=settings["name"],
        warm_start=settings["warm_start"] or None,
    )
    options.refuse_unused(unused, [], "compare")
    corpus, (arguments,) = ss.open(store), _prepare_fits(["plsa"], settings)
    model, _ = arguments.pop("model"), arguments.pop("name")
    print_frame(model.compare(corpus.matrix(**arguments), sizes), as_json)


def _prepare_fits(kinds: Sequence[str], settings: dict[str, Any]) -> list[dict[str, Any]]:
    """The arguments of each fit, taken out of `settings`. They are checked before any work."""
    name, on, is_warm = (settings.pop(option) for option in ("name", "on", "warm_start"))
    if name and (len(set(kinds) - {"bm25"}) > 1 or (name == "bm25" and len(kinds) > 1)):
        raise click.UsageError("--name names one space. Fit the others with `semspace fit`.")
    options.refuse_unused(options.given(on=on), [["on"] * ("ciss" in kinds)], " or ".join(kinds))
    matrix = options.given(**{option: settings.pop(option) for option in _MATRIX_OPTIONS})
    matrix |= {"normalise": False} if settings.pop("no_normalise") else {}
    shared = options.given(warm_start=is_warm or None)
    return [
        {"model": model, "name": None if model.kind == "bm25" and kinds[1:] else name}
        | _matrix_for(model.kind, matrix, on, is_alone=not kinds[1:])
        | shared
        for model in _models(kinds, settings)
    ]


def _models(kinds: Sequence[str], settings: dict[str, Any]) -> list[ss.Model]:
    """Each takes those of the options that it knows."""
    from semspace.pipeline.spaces.kinds import KINDS

    models, named = [KINDS[kind].model_class()() for kind in kinds], " or ".join(kinds)
    parameters = options.given(**{option: settings.pop(option) for option in options.OF_MODELS})
    options.refuse_unused(parameters, [model.get_params() for model in models], named)
    is_unreduced = settings.pop("unreduced")
    options.refuse_unused(
        ["unreduced"] * is_unreduced, [["unreduced"] * ("rieger" in kinds)], named
    )
    for model in models:
        model.set_params(**{key: parameters[key] for key in parameters.keys() & model.get_params()})
        if is_unreduced and model.kind == "rieger":
            model.set_params(n_components=None)
        model.check_parameters()
    return models


def _matrix_for(kind: str, given: dict[str, Any], on: str | None, is_alone: bool) -> dict[str, Any]:
    """Among several kinds, each takes the options that are meant for it."""
    from semspace.pipeline.matrices.vocabulary import MatrixOptions
    from semspace.pipeline.spaces.kinds import KINDS

    usual: dict[str, Any] = {"weighting": KINDS[kind].default_weighting}
    MatrixOptions(**usual | given)
    if on and kind == "ciss":
        return (given if is_alone else options.given(where=given.get("where"))) | {"on": on}
    if is_alone or usual["weighting"] != "counts":
        return usual | given
    return {} if kind == "bm25" else given | usual


COMMANDS = [build, ingest, fit, compare]
