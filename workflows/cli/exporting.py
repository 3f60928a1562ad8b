"""The command that hands results to other tools."""

from typing import Any

import click

import semspace as ss
from semspace.workflows.cli import options


@click.command()
@options.store
@click.argument("what")
@click.argument("file")
@options.space
@options.where
@click.option("--column", "columns", multiple=True, metavar="COL", help="[default: all but text]")
@click.option("-n", type=click.IntRange(1), help="Clusters [20], or terms for a topic [10].")
@click.option("--seed", type=options.SEED, metavar="N", help="Of clusters. [default: 0]")
@click.option("--weighting", metavar="W", help="Of a matrix, as for fit. [default: tfidf]")
@click.option("--no-normalise", is_flag=True, help="Do not scale a matrix's rows to unit length.")
@click.option("--min-df", type=options.document_limit, metavar="N", help="Of a matrix, as for fit.")
@click.option("--max-df", type=options.document_limit, metavar="F", help="Of a matrix, as for fit.")
@click.option("--max-terms", type=int, metavar="N", help="Of a matrix. [default: 100000]")
@click.option(
    "--beside",
    type=click.Choice(["parquet", "csv"]),
    default="parquet",
    show_default=True,
    help="The format of the ids and terms beside .npy, .npz and .mtx.",
)
@options.computing
def export(
    store: str, what: str, file: str, columns: tuple[str, ...], no_normalise: bool, **settings: Any
) -> None:
    """Write results to FILE, in the format that its suffix names.

    \b
    WHAT           FILE
    documents      .parquet .csv
    vectors        .parquet .csv .npy
    term-vectors   .parquet .csv .npy, or word2vec's .vec .txt .bin
    topics, axes   .parquet .csv .npy
    labels         .parquet .csv .npy
    clusters       .parquet .csv .npy
    term-clusters  .parquet .csv .npy
    matrix         .mtx .npz .h5ad
    pyldavis       .npz
    """
    settings |= {"columns": columns or None, "normalise": False if no_normalise else None}
    ss.open(store).export(what, file, **options.given(**settings))


COMMANDS: list[click.Command] = [export]
