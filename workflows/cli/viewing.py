"""Commands that show a store."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import semspace as ss
from semspace.workflows.cli import options
from semspace.workflows.cli.output import print_frame, print_json
from semspace.workflows.cli.spaces import HIT_COLUMNS


def _page(default: str) -> Callable[[options.Command], options.Command]:
    return click.option(
        "-o", "--output", default=default, metavar="FILE", show_default=True, help="The report."
    )


@click.command()
@options.store
@_page("report.html")
@click.option("--title", metavar="TEXT", help="[default: the store's name]")
@click.option("--space", metavar="NAME", help="The space of the map. [default: lsa]")
@click.option("--by", metavar="COL", help="Topics' shares by it. [default: dates, or labels]")
@click.option("--sample", type=int, metavar="N", help="Documents on the map. [default: 10000]")
@click.option("--seed", type=options.SEED, metavar="N", help="Of the sample. [default: 0]")
@click.option("--since", type=int, metavar="VERSION", help="List the changes after this one.")
@click.option(
    "--where",
    multiple=True,
    callback=options.grouped,
    metavar="COL=VALUE",
    help="Evaluate classifiers on these. [default: those that the fit left out]",
)
@click.option("--word-pairs", metavar="FILE", help="Lines of word, word and judgement.")
@click.option("--queries", metavar="FILE", help="Queries to score search on.")
@click.option("--judgements", "--qrels", metavar="FILE", help="Lines of query id, id and grade.")
@options.computing
def report(store: str, output: str, **settings: Any) -> None:
    """Write one HTML file that shows the corpus and its spaces."""
    ss.open(store).report(output, **options.given(**settings))


@click.command()
@options.store
@click.option("--space", metavar="NAME", help="The space to map. [default: ciss, or the first]")
@click.option("--size", type=int, metavar="N", help="Nodes along a side. [default: 100]")
@click.option("--radius", type=float, metavar="R", help="Of the last neighbourhood, in nodes.")
@click.option("--metric", type=click.Choice(["cosine", "euclidean"]), help="[default: the kind's]")
@click.option("--passes", type=int, metavar="N", help="Over all documents. [default: 2]")
@click.option("--seed", type=options.SEED, metavar="N", help="[default: 0]")
@options.as_json
@options.computing
def som(store: str, as_json: bool, **settings: Any) -> None:
    """Train and store a self-organising map of a space. The report draws it."""
    fitted = ss.open(store).fit_som(**options.given(**settings))
    if as_json:
        print_json({"space": fitted.geometry.name} | fitted.entry.parameters | fitted.entry.facts)


@click.command()
@options.store
@click.argument("row", type=int)
@click.argument("column", type=int)
@options.space
@options.count
@options.as_json
@options.computing
def node(store: str, row: int, column: int, space: str | None, n: int, as_json: bool) -> None:
    """List the documents at a node of a self-organising map."""
    from semspace.workflows.spaces import map_of

    documents = map_of(ss.open(store).spaces, space).documents(row, column, n)
    if documents.empty:
        click.echo("No document is at this node.", err=True)
    print_frame(documents, as_json, HIT_COLUMNS)


@click.command()
@click.argument("store", required=False)
@_page("semspace-demo.html")
@options.computing
def demo(store: str | None, output: str) -> None:
    """Fit every kind of space on the standard library's docstrings, ask them, and write a report.

    Name a STORE to keep it. It replaces no file and no store but its own.
    """
    from semspace.workflows.demo import QUERIES, TERMS, TITLE, build_demo, check_page

    check_page(output)
    with tempfile.TemporaryDirectory(prefix="semspace-demo-") as folder:
        corpus = build_demo(store or Path(folder) / "demo.zarr")
        corpus.report(output, title=TITLE)
        for query in QUERIES:
            click.secho(f'\nsemspace search STORE "{query}"', bold=True)
            hits = corpus.search(query, n=5)
            hits["preview"] = hits["preview"].str.split("\n").str[0]
            print_frame(hits, False, HIT_COLUMNS)
        for term in TERMS:
            click.secho(f"\nsemspace similar STORE --term {term} --space wordspace", bold=True)
            print_frame(corpus.spaces["wordspace"].similar_terms(term, n=5), False)
        click.secho("\nsemspace axes STORE --space plsa", bold=True)
        print_frame(corpus.spaces["plsa"].axes(8).head(6), False, ["axis", "relevant_terms"])
    click.echo(f"\nOpen {output} in a browser to see the maps and the topics.")
    if not store:
        click.echo("To keep the store and ask it yourself, run: semspace demo demo.zarr")


COMMANDS = [report, som, node, demo]
