"""Commands that write to a store."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import semspace as ss
from semspace.workflows.cli import options
from semspace.workflows.cli.output import print_frame

if TYPE_CHECKING:
    from semspace.workflows.corpus import Corpus

_KIND = click.Choice(["lsa"], case_sensitive=False)
_MODEL_PARAMETERS = {
    "k": "n_components",
    "seed": "random_state",
    "tol": "tol",
    "max_passes": "max_passes",
    "exponent": "exponent",
}
_MATRIX_OPTIONS = ("weighting", "min_df", "max_df", "max_terms", "where", "partitions")


@click.command()
@options.store
@click.option("--space", "kinds", type=_KIND, multiple=True, default=["lsa"], help="[default: lsa]")
@options.ingesting
@options.fitting
@options.computing
def build(store: Path, kinds: tuple[str, ...], **settings: Any) -> None:
    """Ingest files or folders into STORE, then fit spaces."""
    fits = [_prepare_fit(kind, settings) for kind in dict.fromkeys(kinds)]
    fit_only = {*_MODEL_PARAMETERS, *_MATRIX_OPTIONS, "name", "no_normalise"}
    corpus = _ingest(store, **{name: settings[name] for name in settings.keys() - fit_only})
    for fit_on in fits:
        fit_on(corpus)


@click.command()
@options.store
@options.ingesting
@options.computing
def ingest(store: Path, **settings: Any) -> None:
    """Count the terms of files or folders into STORE.

    Reads Parquet, JSONL, CSV, TSV and text files. On an existing store, it adds new documents and
    updates changed ones.
    """
    _ingest(store, **settings)


@click.command()
@options.store
@click.argument("kind", type=_KIND)
@options.fitting
@options.computing
def fit(store: Path, kind: str, **settings: Any) -> None:
    """Fit a space on the documents in STORE."""
    corpus = ss.open(store)
    _prepare_fit(kind, settings)(corpus)


@click.command()
@click.argument("store", type=click.Path(path_type=Path), required=False)
@options.computing
def demo(store: Path | None) -> None:
    """Build and query a space of the standard library's docstrings.

    Name a STORE to keep it.
    """
    from semspace.workflows.demo import QUERIES, TERMS, build_demo

    with tempfile.TemporaryDirectory(prefix="semspace-demo-") as folder:
        path = store or Path(folder) / "demo.zarr"
        space = build_demo(path)
        for query in QUERIES:
            click.secho(f'\nsemspace search STORE "{query}"', bold=True)
            hits = space.search(query, n=5)
            hits["preview"] = hits["preview"].str.split("\n").str[0]
            print_frame(hits, False, ["score", "id", "preview"])
        for term in TERMS:
            click.secho(f"\nsemspace similar STORE --term {term}", bold=True)
            print_frame(space.similar_terms(term, n=5), False)
        click.secho("\nsemspace axes STORE", bold=True)
        print_frame(space.axes(6).head(6), False, ["axis", "terms", "opposite_terms"])
    if not store:
        click.echo("\nTo keep the store and ask it yourself, run: semspace demo demo.zarr")


def _ingest(store: Path, inputs: tuple[str, ...], no_id: bool, **settings: Any) -> "Corpus":
    if no_id and settings["id"]:
        raise click.UsageError("Pass either --id or --no-id.")
    if settings["delimiter"] == r"\t":
        settings["delimiter"] = "\t"
    if no_id:
        settings["id"] = False
    return ss.ingest(store, inputs, **settings)


def _prepare_fit(kind: str, settings: dict[str, Any]) -> Callable[["Corpus"], object]:
    """Check the options of a fit now, and not after a long ingest."""
    from semspace.pipeline.kinds import KINDS
    from semspace.pipeline.vocabulary import MatrixOptions

    parameters = options.given(**{to: settings[name] for name, to in _MODEL_PARAMETERS.items()})
    model = KINDS[kind].model_class()(**parameters)
    model.check_parameters()
    matrix = options.given(**{name: settings[name] for name in _MATRIX_OPTIONS})
    matrix["normalise"] = not settings["no_normalise"]
    matrix.setdefault("weighting", KINDS[kind].default_weighting)
    MatrixOptions(**matrix)
    return lambda corpus: corpus.fit(model, name=settings["name"], **matrix)


COMMANDS = [demo, build, ingest, fit]
