"""Commands that look after a store's versions."""

import click

COMMANDS: list[click.Command] = []
