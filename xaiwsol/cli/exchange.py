from pathlib import Path
from typing import Any

import click

from xaiwsol import messages
from xaiwsol.cli import options


@click.command("import-heatmaps")
@click.argument("maps", type=options.EXISTING)
@options.annotation_options("The truth.", required=True)
@click.option("--name", required=True, help="The run's name.")
@click.option(
    "--images",
    "photos",
    type=options.FOLDER,
    help="The photos: for pictures, and for sizes that the annotations lack.",
)
@click.option(
    "--predictions",
    type=options.FILE,
    help="A table of each image and its likeliest classes, for top1-loc and top5-loc.",
)
@options.frame_option("side")
@click.option(
    "--normalize",
    type=click.Choice(["auto", "minmax", "none"]),
    default="auto",
    help="auto scores frame-sized maps within [0, 1] as they are, and resizes and normalises "
    "others.",
)
@click.option("--overwrite", is_flag=True, help="Replace a run of that name.")
@options.workspace_option
def import_heatmaps(**request: Any) -> None:
    """Store heatmaps that another tool made.

    MAPS holds <image id>.npy for each annotated image, such as val/a.JPEG.npy, or .npz
    or gray .png files. It may also be one .npz archive keyed by image id.
    """
    from xaiwsol.cli.output import write
    from xaiwsol.runs.exchange import import_heatmaps

    import_heatmaps(options.workspace(), **request)
    write(f"{request['name']}\n")


@click.command("export-heatmaps")
@click.argument("run", type=options.RUN)
@click.argument("folder", metavar="DIR", type=options.NEW_FOLDER)
@options.partial_option
@click.option("--overwrite", is_flag=True, help="Replace files of the same names.")
@options.workspace_option
def export_heatmaps(run: str, folder: Path, partial: bool, overwrite: bool) -> None:
    """Write a run's heatmaps for wsolevaluation.

    Each is DIR/<image id>.npy, as it is scored: frame-sized, float64 and within [0, 1].
    """
    from xaiwsol.runs.exchange import export_heatmaps

    count = export_heatmaps(options.workspace(), run, folder, partial, overwrite)
    messages.note(f"Wrote {count:,} heatmaps to {folder}.")
