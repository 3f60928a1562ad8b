"""Commands that tell how spaces have changed."""

import click

COMMANDS: list[click.Command] = []
