"""The command that scores a space against people's labels and judgements."""

from typing import Any

import click

import semspace as ss
from semspace.workflows.cli import options
from semspace.workflows.cli.output import print_frame, print_json, print_table
from semspace.workflows.cli.spaces import ask, open_space


@click.command()
@options.store
@click.argument("inputs", nargs=-1, metavar="[INPUT]...")
@click.option("--word-pairs", metavar="FILE", help="Lines of word, word and judgement.")
@click.option("--document-pairs", metavar="FILE", help="Lines of id, id and judgement.")
@click.option("--queries", metavar="FILE", help="Queries to score search on.")
@click.option("--judgements", "--qrels", metavar="FILE", help="Lines of query id, id and grade.")
@options.revising
@options.where
@click.option("--space", "spaces", multiple=True, metavar="NAME", help="For search, also several.")
@options.reading
@options.as_json
@options.computing
def evaluate(
    store: str,
    inputs: tuple[str, ...],
    word_pairs: str | None,
    document_pairs: str | None,
    queries: str | None,
    judgements: str | None,
    spaces: tuple[str, ...],
    as_json: bool,
    **settings: Any,
) -> None:
    """Score a classifier on labelled documents, search on judged queries, or any space on pairs.

    The documents are those of the INPUT files, or else those in STORE.
    """
    revising = {name: settings.pop(name) for name in ("feedback", "expand")}
    if sum(map(bool, (word_pairs, document_pairs, queries))) > 1 or (
        inputs and (word_pairs or queries)
    ):
        raise click.UsageError("Pass one of --word-pairs, --document-pairs, --queries and INPUT.")
    if bool(queries) != bool(judgements) or (any(revising.values()) and not queries):
        raise click.UsageError("--queries and --judgements go together, and --feedback with them.")
    if settings["where"] and (word_pairs or document_pairs):
        raise click.UsageError("--where does not apply to pairs. Leave it out.")
    if spaces[1:] and not queries:
        raise click.UsageError("Only search takes several spaces. Pass one --space.")
    space = next(iter(spaces), None)
    if queries and judgements:
        figures = ss.open(store).evaluate_search(
            queries, judgements, space=spaces, **revising, **settings
        )
        print_frame(figures, as_json)
    elif word_pairs:
        asked = open_space(store, space, "wordspace")
        _print_figures(ask(asked, "evaluate_word_pairs", word_pairs, **settings), as_json)
    elif document_pairs:
        arguments = (document_pairs, inputs or None)
        figures = ask(open_space(store, space), "evaluate_document_pairs", *arguments, **settings)
        _print_figures(figures, as_json)
    else:
        result = ask(open_space(store, space, "ciss"), "evaluate", inputs or None, **settings)
        if as_json:
            classes = result.classes.astype(object).where(result.classes.notna(), None)
            print_json(result.overall | {"classes": classes.to_dict("records")})
        else:
            _print_figures(result.overall, False)
            print()
            print_frame(result.classes, False)


def _print_figures(figures: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(figures)
    else:
        print_table({name: [value] for name, value in figures.items()})


COMMANDS = [evaluate]
