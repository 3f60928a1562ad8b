"""Commands that show a store."""

import tempfile
from pathlib import Path

import click

from semspace.workflows.cli import options
from semspace.workflows.cli.output import print_frame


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


COMMANDS = [demo]
