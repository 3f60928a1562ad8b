"""Commands about words and groups, which every space answers."""

from typing import Any

import click

from semspace.workflows.cli import options
from semspace.workflows.cli.output import print_frame, print_frames, print_json
from semspace.workflows.cli.spaces import ask, open_space

_output = click.option("-o", "--output", metavar="FILE", help="Write a .csv or .parquet file.")
_seed = click.option("--seed", type=options.SEED, default=0, metavar="N", show_default=True)


@click.command()
@options.store
@click.option("-n", "-k", type=click.IntRange(1), default=20, show_default=True, help="Clusters.")
@click.option("--terms", is_flag=True, help="Cluster the terms, not the documents.")
@_output
@_seed
@options.space
@options.as_json
@options.computing
def cluster(
    store: str,
    n: int,
    terms: bool,
    output: str | None,
    seed: int,
    space: str | None,
    as_json: bool,
) -> None:
    """Show clusters of the documents or terms. -o writes which is in which."""
    from semspace.storage.exports.target import Target

    target = Target.of(output) if output else None
    clusters = open_space(store, space).clusters(n, "terms" if terms else "documents", seed)
    if target:
        target.write_tables(clusters.tables())
    print_frame(clusters.summary(), as_json, ["cluster", "size", "terms"])


@click.command()
@options.store
@options.count
@_output
@options.space
@options.as_json
@options.computing
def thesaurus(store: str, n: int, output: str | None, space: str | None, as_json: bool) -> None:
    """List the nearest terms of every term."""
    import pyarrow as pa

    from semspace.storage.exports.target import Target

    target = Target.of(output) if output else None
    entries = open_space(store, space, "wordspace").thesaurus(n)
    if target:
        target.write_tables([pa.Table.from_pandas(entries, preserve_index=False)])
    else:
        print_frames([entries], as_json)


@click.command()
@options.store
@click.argument("word")
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@click.option("-n", type=click.IntRange(1), default=2, show_default=True, help="Senses.")
@click.option(
    "--example",
    "examples",
    multiple=True,
    callback=options.grouped,
    metavar="SENSE=TEXT",
    help="Learn the senses from these.",
)
@_seed
@options.space
@options.as_json
@options.computing
def senses(
    store: str,
    word: str,
    texts: tuple[str, ...],
    space: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Show the senses of WORD, or the one that it has in each TEXT."""
    import pandas as pd

    found = open_space(store, space).senses(word, **settings)
    table = found.table
    if texts:
        chosen = pd.Series(found.disambiguate(texts), dtype=object)
        terms = chosen.map(table.set_index("sense")["terms"].to_dict().get)
        shown = [text.encode(errors="replace").decode() for text in texts]  # pandas takes UTF-8
        print_frame(pd.DataFrame({"sense": chosen, "terms": terms, "text": shown}), as_json)
    else:
        print_frame(table if as_json else table.explode("examples"), as_json)


@click.command()
@options.store
@click.argument("seeds", nargs=-1, required=True, metavar="WORD...")
@options.count
@options.space
@options.as_json
def extend(store: str, seeds: tuple[str, ...], n: int, space: str | None, as_json: bool) -> None:
    """Find more words of the class that some WORDs belong to."""
    print_frame(open_space(store, space, "wordspace").extend_class(seeds, n), as_json)


@click.command()
@options.store
@click.argument("texts", nargs=2, metavar="TEXT TEXT")
@options.space
@options.as_json
def similarity(store: str, texts: tuple[str, str], space: str | None, as_json: bool) -> None:
    """Show the cosine of two texts, and how many terms they share."""
    import pandas as pd

    asked = open_space(store, space)
    measures = {measure: asked.similarity(*texts, measure) for measure in ("cosine", "matching")}
    print_json(measures) if as_json else print_frame(pd.DataFrame([measures]), False)


@click.command()
@options.store
@click.argument("table", type=click.Choice(["alpha", "delta", "gamma"]))
@click.argument("terms", nargs=-1, required=True, metavar="TERM...")
@options.space
@options.as_json
def rieger(
    store: str, table: str, terms: tuple[str, ...], space: str | None, as_json: bool
) -> None:
    """Show Rieger's α or δ between some TERMs, or their γ."""
    values = ask(open_space(store, space, "rieger"), table, dict.fromkeys(terms))
    print_frame(values.rename_axis("(term)").reset_index(), as_json)


COMMANDS = [cluster, thesaurus, senses, extend, similarity, rieger]
