"""Commands for workflow files."""

import click

COMMANDS: list[click.Command] = []
