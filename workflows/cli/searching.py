"""Commands that search."""

import logging
from typing import TYPE_CHECKING, Any

import click

import semspace as ss
from semspace.workflows.cli import options
from semspace.workflows.cli.output import print_frame, print_frames
from semspace.workflows.cli.spaces import HIT_COLUMNS, ask, open_space
from semspace.workflows.terminal import printable

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


@click.command()
@options.store
@click.argument("query", nargs=-1, metavar="QUERY")
@options.count
@click.option("--space", multiple=True, metavar="NAME", help="[default: BM25, LSA and PLSA, fused]")
@options.where
@click.option("--relevant", multiple=True, metavar="ID", help="Find more like this document.")
@click.option("--irrelevant", multiple=True, metavar="ID", help="Find fewer like this one.")
@options.revising
@click.option("--explain", is_flag=True, help="Show what each term adds to each score.")
@click.option("--queries", metavar="FILE", help="Ask each query of a file, in place of QUERY.")
@click.option("--trec", is_flag=True, help="With --queries, print a TREC run.")
@options.reading
@options.exponent
@options.as_json
@options.computing
def search(
    store: str,
    query: tuple[str, ...],
    queries: str | None,
    trec: bool,
    exponent: float | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Find the documents that suit a text best."""
    alone = {name: settings.pop(name) for name in ("relevant", "irrelevant", "explain")}
    asked = {name: settings.pop(name) for name in ("n", "space", "where", "feedback", "expand")}
    reading, settings = options.given(**settings), asked
    options.refuse_unused(reading, [reading] * bool(queries), "a QUERY")
    if bool(queries) == bool(query or any(alone.values())) or (trec and not queries):
        raise click.UsageError("Pass a QUERY, or else --queries, which alone goes with --trec.")
    if exponent is not None:
        if any([queries, *alone.values(), asked["feedback"], asked["expand"], asked["space"][1:]]):
            raise click.UsageError("--exponent is for a plain QUERY in one LSA space.")
        space = open_space(store, next(iter(settings["space"]), None))
        hits = ask(
            space, "search", " ".join(query), settings["n"], settings["where"], exponent=exponent
        )
        print_frame(hits, as_json, HIT_COLUMNS)
    elif queries:
        ranked = ss.open(store).search_many(queries, **settings, **reading)
        _print_run(ranked) if trec else print_frames([ranked], as_json)
    else:
        _print_hits(ss.open(store).search(" ".join(query), **settings, **alone), as_json)


@click.command()
@options.store
@click.option("--threshold", default=0.8, show_default=True, help="The share of terms in common.")
@options.as_json
@options.computing
def duplicates(store: str, threshold: float, as_json: bool) -> None:
    """List the documents that nearly repeat an earlier one."""
    print_frames([ss.open(store).near_duplicates(threshold)], as_json)


def _print_hits(hits: "pd.DataFrame", as_json: bool) -> None:
    log.info("Searched %s", ", ".join(hits.attrs["spaces"]))
    if added := hits.attrs["added_terms"]:
        log.info("Added the terms %s", ", ".join(added))
    if as_json or "explanation" not in hits:
        print_frame(hits, as_json, HIT_COLUMNS)
        return
    hits["explanation"] = [
        [
            f"{part['term'] or '(documents)'} {part['contribution']:.3f} in {part['space']}"
            for part in parts
        ]
        for parts in hits["explanation"]
    ]
    print_frame(hits, False, ["score", "id", "explanation", "preview"])


def _print_run(ranked: "pd.DataFrame") -> None:
    names = {*ranked["query"], *ranked["id"]}
    if spaced := [name for name in names if printable(name).split() != [name]]:
        raise click.UsageError(f"A TREC run cannot hold the id {spaced[0]!r}. Use --json.")
    for query, rank, id_, score in ranked.itertuples(index=False):
        print(f"{query} Q0 {id_} {rank} {score:.9g} semspace")


COMMANDS = [search, duplicates]
