"""Commands that look after a store's versions."""

import click

import semspace as ss
from semspace.workflows.cli import options
from semspace.workflows.cli.output import print_frame, print_json


@click.command()
@options.store
@options.as_json
def versions(store: str, as_json: bool) -> None:
    """List the versions that STORE keeps."""
    print_frame(ss.versions(store), as_json)


@click.command()
@options.store
@click.argument("version", type=int)
def rollback(store: str, version: int) -> None:
    """Make an earlier VERSION of STORE the latest again."""
    ss.rollback(store, version)


@click.command()
@options.store
@click.option("--keep-days", type=float, default=7, show_default=True, help="Of replaced versions.")
@click.option("--keep", default=1, show_default=True, help="The latest versions, however old.")
@click.option("--forget-pruned", is_flag=True, help="Remove all versions with pruned documents.")
@options.as_json
@options.computing
def gc(store: str, keep_days: float, keep: int, forget_pruned: bool, as_json: bool) -> None:
    """Compact STORE, and free what no kept version uses."""
    result = ss.gc(store, keep_days=keep_days, keep=keep, forget_pruned=forget_pruned)
    if as_json:
        print_json(result)


COMMANDS = [versions, rollback, gc]
