"""Commands that answer from a store."""

import sys
from typing import Any

import click

import semspace as ss
from semspace.workflows.cli import options
from semspace.workflows.cli.output import print_frame, print_json, print_table
from semspace.workflows.cli.spaces import HIT_COLUMNS, ask, open_space


@click.command()
@options.store
@click.option("--term", help="Find terms like this one.")
@click.option("--document", "--id", "document", metavar="ID", help="Find documents like this one.")
@click.option("--by", type=click.Choice(["delta", "alpha"]), help="Rieger: what ranks the terms.")
@options.count
@options.space
@options.exponent
@options.as_json
@options.computing
def similar(
    store: str,
    term: str | None,
    document: str | None,
    n: int,
    space: str | None,
    as_json: bool,
    **scaling: Any,
) -> None:
    """Find the neighbours of a term or of a document."""
    if (term is None) == (document is None):
        raise click.UsageError("Pass either --term or --document.")
    asked = open_space(store, space, "rieger" if scaling["by"] else "lsa")
    if term is not None:
        print_frame(ask(asked, "similar_terms", term, n, **scaling), as_json)
    if document is not None:
        print_frame(ask(asked, "similar_documents", document, n, **scaling), as_json, HIT_COLUMNS)


@click.command()
@options.store
@click.option("-n", type=click.IntRange(1), default=8, show_default=True, help="Terms for an axis.")
@click.option("--relevance", type=float, help="PLSA: λ of the relevant terms. [default: 0.6]")
@options.space
@options.as_json
@options.computing
def axes(store: str, n: int, relevance: float | None, space: str | None, as_json: bool) -> None:
    """Show what each axis of a space means."""
    table = ask(open_space(store, space), "axes", n, relevance=relevance)
    print_frame(table, as_json, [name for name in table.columns if name != "name" or "f1" in table])


@click.command()
@options.store
@click.argument("axis")
@options.count
@options.space
@options.as_json
@options.computing
def typical(store: str, axis: str, n: int, space: str | None, as_json: bool) -> None:
    """List the documents that are most typical of AXIS: a topic's number, or a class."""
    hits = ask(
        open_space(store, space, "plsa" if axis.isdigit() else "ciss"), "typical_documents", axis, n
    )
    print_frame(hits, as_json, HIT_COLUMNS)


@click.command()
@options.store
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@options.space
@options.exponent
@options.as_json
@options.computing
def transform(
    store: str, texts: tuple[str, ...], space: str | None, as_json: bool, **scaling: Any
) -> None:
    """Print the vector of each TEXT, or of each line of standard input."""
    vectors = ask(open_space(store, space), "transform", texts or sys.stdin, **scaling)
    if as_json:
        print_json(vectors.tolist())
    else:
        for vector in vectors:
            print("\t".join(f"{value:.7g}" for value in vector))


@click.command()
@options.store
@options.as_json
def info(store: str, as_json: bool) -> None:
    """Show the sizes, settings and spaces of STORE."""
    corpus = ss.open(store)
    facts = corpus.info()
    if as_json:
        print_json(facts)
        return
    kinds = {
        name: f"of the unknown kind {own['kind']}" for name, own in facts.pop("spaces").items()
    }
    summaries = kinds | {name: space.summary() for name, space in corpus.spaces.items()}
    facts["analyser"] = [f"{name} {value}" for name, value in facts["analyser"].items() if value]
    facts |= {f"space {name}": summary for name, summary in summaries.items()}
    values = [f"{value:,}" if isinstance(value, int) else value for value in facts.values()]
    print_table({"fact": list(facts), "value": values}, show_header=False)


@click.command()
@options.store
@options.as_json
@options.computing
def verify(store: str, as_json: bool) -> None:
    """Check every file of STORE against its checksum."""
    n_files = ss.open(store).verify()
    if as_json:
        print_json({"ok": True, "files": n_files})
    else:
        click.echo(f"All {n_files:,} files match their checksums.")


COMMANDS = [similar, axes, typical, transform, info, verify]
