"""The command that hands results to other tools."""

import click

COMMANDS: list[click.Command] = []
