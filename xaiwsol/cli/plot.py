from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from xaiwsol.cli import options

_common = options.together(
    options.query_options("v2.1"),
    click.option(
        "-o", "--output", type=options.PICTURE, required=True, help="A .png, .svg or .pdf file."
    ),
    options.workspace_option,
)


@click.group()
def plot() -> None:
    """Draw curves, or one photo's heatmaps and boxes."""


def _sheet(query: Any, output: Path, photos: Path | None = None) -> Any:
    from xaiwsol.cli.output import fail_if_left_out
    from xaiwsol.jobs.score import score
    from xaiwsol.runs.outputs import check_outputs

    if len(query.metrics) > 1 or not all(query.variant(metric).deltas for metric in query.metrics):
        raise click.UsageError("A plot needs one metric of boxes, such as v2.")
    check_outputs(options.workspace(), [output], [photos])
    comparison = score(options.workspace(), replace(query, metrics=query.metrics or ["v2.1"]))
    fail_if_left_out(comparison.left_out)
    return comparison


@plot.command()
@_common
def curves(query: Any, output: Path) -> None:
    """BoxAcc against τ, for each δ."""
    from xaiwsol.report.curves import draw_curves

    if query.tau is not None or query.tau_from:
        raise click.UsageError("Curves show every τ. Leave out --tau and --tau-from.")
    draw_curves(_sheet(query, output), output)


@plot.command()
@click.option("--image", required=True, metavar="ID", help="The photo.")
@options.photos_option
@_common
def boxes(query: Any, image: str, photos: Path | None, output: Path) -> None:
    """One photo's heatmaps, with their boxes at every τ."""
    from xaiwsol.jobs.plot import photo_views
    from xaiwsol.report.gallery import draw_cascades

    draw_cascades(
        photo_views(options.workspace(), _sheet(query, output, photos), image, photos), output
    )
