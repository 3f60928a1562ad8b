"""Commands that write to a store."""

from collections.abc import Sequence
from typing import Any

import click

import semspace as ss
from semspace.workflows.cli import options
from semspace.workflows.cli.output import print_frame

_KIND = click.Choice(["lsa", "plsa", "ciss", "rieger", "wordspace", "bm25"], case_sensitive=False)
_MATRIX_OPTIONS = ("min_df", "max_df", "max_terms", "where", "partitions")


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
    from semspace.pipeline.kinds import KINDS
    from semspace.pipeline.vocabulary import MatrixOptions

    name, weighting = settings.pop("name"), settings.pop("weighting")
    if name and (len(set(kinds) - {"bm25"}) > 1 or (name == "bm25" and len(kinds) > 1)):
        raise click.UsageError("--name names one space. Fit the others with `semspace fit`.")
    matrix = options.given(**{option: settings.pop(option) for option in _MATRIX_OPTIONS})
    if settings.pop("no_normalise"):
        matrix["normalise"] = False
    start = {"warm_start": True} if settings.pop("warm_start") else {}
    on, is_unreduced = settings.pop("on"), settings.pop("unreduced")
    options.refuse_unused(
        ["unreduced"] * is_unreduced, [["unreduced"] * ("rieger" in kinds)], " or ".join(kinds)
    )
    options.refuse_unused(options.given(on=on), [["on"] * ("ciss" in kinds)], " or ".join(kinds))
    models = [KINDS[kind].model_class()() for kind in kinds]
    parameters = options.given(**{option: settings.pop(option) for option in options.OF_MODELS})
    options.refuse_unused(parameters, [model.get_params() for model in models], " or ".join(kinds))
    fits = []
    for kind, model in zip(kinds, models, strict=True):
        model.set_params(**{key: parameters[key] for key in parameters.keys() & model.get_params()})
        if is_unreduced and kind == "rieger":
            model.set_params(n_components=None)
        model.check_parameters()
        usual = KINDS[kind].default_weighting
        keeps_counts = usual == "counts" and len(kinds) > 1
        chosen: dict[str, Any] = matrix | {
            "weighting": usual if keeps_counts else weighting or usual
        }
        MatrixOptions(**chosen)
        if (
            is_extra := kind == "bm25" and len(kinds) > 1
        ):  # the limits on terms are meant for the others
            chosen = {}
        if on and kind == "ciss":  # in a build, the options on terms are for the space named
            given = matrix | options.given(weighting=weighting)
            chosen = given if len(kinds) == 1 else options.given(where=matrix.get("where"))
            chosen["on"] = on
        fits.append({"model": model, "name": None if is_extra else name} | chosen | start)
    return fits


COMMANDS = [build, ingest, fit, compare]
