"""The commands that make, move and list runs."""

import click

from xaiwsol.cli import options
from xaiwsol.cli.options import PATH, RUN, choice, count, flag, path, several, text
from xaiwsol.cli.twins import command


@command("Workspace.attribute")
@click.argument("images", type=PATH)
@options.annotations("The truth: a file or a folder, in any known format.")
@options.model
@several(
    "--method",
    "M",
    "Any that `xaiwsol methods` lists, or file.py:function.  [default: gradcam, saliency, "
    "deeplift, gbp]",
)
@several("--layer", "L", "0 (the input) to 4, or modules' names.  [default: the method's own]")
@options.param
@text("--target", "predicted|label|CLASS", "The class to explain.", default="predicted")
@path(
    "--tree", "Explain the tree's log p(class), not the logit: a tree file, or a finetune folder."
)
@text("--like", "RUN", "Take this run's images and truth.", type=RUN)
@options.name
@count("--limit", "Keep the first N images.")
@options.device
@options.batch_size
@text("--shard", "I/N", "Do every Nth sample, from the Ith. I counts from 0.")
@count("--check", "Then score deletion and randomization, on N samples.")
@options.frame
@flag("--overwrite", "Replace runs of the same names.")
def attribute() -> None:
    """Make heatmaps of the photos in IMAGES.

    Each method and layer becomes a run, NAME/METHOD/LAYER. Repeat the command to resume it.
    Under torchrun, the processes share the photos.
    """


@command("Workspace.import_heatmaps")
@click.argument("maps", type=PATH)
@options.annotations("The truth.", required=True)
@text("--name", "NAME", "The run's name.", required=True)
@path("--images", "The photos: for pictures, and for sizes that the annotations lack.")
@path("--predictions", "A table of each image's likeliest classes, for top1-loc and top5-loc.")
@options.frame
@choice(
    "--normalize",
    ["auto", "minmax", "none"],
    "auto scores frame-sized, normalised maps as they are, and resizes and normalises others.",
    "auto",
)
@flag("--overwrite", "Replace a run of that name.")
def import_heatmaps() -> None:
    """Store heatmaps that another tool made.

    MAPS holds <image id>.npy for each annotated image, such as val/a.JPEG.npy, or .npz
    or gray .png files. It may also be one .npz archive keyed by image id.
    """


@command("Workspace.export_heatmaps")
@click.argument("run", type=RUN)
@click.argument("folder", metavar="DIR", type=PATH)
@options.partial
@flag("--overwrite", "Replace files of the same names.")
def export_heatmaps() -> None:
    """Write a run's heatmaps for wsolevaluation.

    Each is DIR/<image id>.npy, as it is scored: frame-sized, float64 and within [0, 1].
    """


@command("Workspace.runs")
@options.runs
@options.format
def runs() -> None:
    """List the runs, and how far each has come."""


@command("Workspace.remove")
@click.argument("runs", metavar="RUN...", type=RUN, nargs=-1, required=True)
def remove() -> None:
    """Delete runs, with their heatmaps and counts."""


@command("Workspace.merge")
@click.argument("sources", metavar="WORKSPACE...", type=PATH, nargs=-1, required=True)
@several("--run", "RUN", "[default: all]")
def merge() -> None:
    """Copy other workspaces' runs into this one.

    Shards of one run are joined. The sources stay as they are.
    """


@command("Workspace.demo")
@options.model
def demo() -> None:
    """Run the main job on synthetic scenes, with nothing to prepare."""


@command("methods")
@options.format
def methods() -> None:
    """List every method with its recipe, source, cost and parameters."""


@command("layers")
@options.model
@flag("--all", "List every module that can be a layer.")
@options.format
def layers() -> None:
    """List a model's layers. This also fetches its weights, for use with no network."""
