"""Commands that tell how spaces have changed."""

import click

import semspace as ss
from semspace.workflows.cli import options
from semspace.workflows.cli.output import print_frame, print_json, print_table
from semspace.workflows.cli.spaces import open_space


@click.command()
@options.store
@click.option("--space", metavar="NAME", help="The space to measure. [default: all]")
@options.as_json
@options.computing
def drift(store: str, space: str | None, as_json: bool) -> None:
    """Measure how well each space suits the documents that came after its fit."""
    from semspace.pipeline.spaces.drift import DRIFT_THRESHOLD

    spaces = ss.open(store).spaces
    names = [space] if space else list(spaces) or [spaces.default().name]
    measured = [spaces[name].drift() for name in names]
    if as_json:
        print_json(measured)
        return

    def against_baseline(key: str, baseline: str, form: str) -> list[str]:
        cells = ((row[key], row[baseline]) for row in measured)
        return ["{} ({})".format(*("-" if v is None else form % v for v in pair)) for pair in cells]

    print_table(
        {
            "space": names,
            "new": [row["new_documents"] for row in measured],
            "gone": [row["gone_documents"] for row in measured],
            "unknown (baseline)": against_baseline("unknown_share", "unknown_baseline", "%.3f"),
            "measure": [row["loss_measure"] or "-" for row in measured],
            "loss (baseline)": against_baseline("loss", "loss_baseline", "%.4g"),
            "drift": [row["drift"] for row in measured],
            "refit": ["yes" if row["drift"] > DRIFT_THRESHOLD else "no" for row in measured],
        }
    )


@click.command()
@options.store
@options.space
@options.as_json
def changes(store: str, space: str | None, as_json: bool) -> None:
    """List what the last refit did to each axis or topic: same, moved, new or gone."""
    frame = open_space(store, space, "plsa").changes()
    if not len(frame):
        click.echo("The space has no earlier axes to compare with.", err=True)
    print_frame(frame if as_json else frame.astype(object).where(frame.notna(), "-"), as_json)


COMMANDS = [drift, changes]
