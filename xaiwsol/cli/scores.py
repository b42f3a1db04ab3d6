"""The commands that score, compare and draw runs."""

import click

from xaiwsol.cli import options
from xaiwsol.cli.options import PATH, RUN, choice, count, flag, path, text
from xaiwsol.cli.twins import command

_plotted = options.together(
    options.runs,
    text("--metric", "M", "One metric of boxes, or for curves also pxap.", default="v2.1"),
    options.thresholds,
    options.partial,
    path("-o --output", "A .png, .svg or .pdf file.", required=True),
)


@command("Workspace.score")
@options.scoring("v1, v2 and v2.1, with pxap for masks; nss, auc and cc for fixations")
@options.annotations("Truth for runs that lack it.")
@flag("--overwrite", "Let --annotations replace the runs' truth.")
@flag("--curves", "Add the hits at each τ, in JSON or CSV.")
@choice("--format", options.FORMATS, "[default: table, or json with --curves]")
def score() -> None:
    """Score runs against their truth.

    RUN is a name, a prefix of whole parts, or a glob; the default is every run. Heatmaps are read
    once for a metric; any other δ or τ comes from the stored counts.
    """


@command("Workspace.report")
@options.scoring("v2.1; pxap for masks; nss for fixations")
@text(
    "--param-from",
    "RUN",
    "Keep each method's setting that is best on these runs, by the first metric.",
    type=RUN,
    multiple=True,
)
@text("--baseline", "RUN", "Show differences from this run.", type=RUN)
@flag("--by-dataset", "One table for a paper: methods by data sets and metrics.")
@flag("--intervals", "Add the intervals to that table.")
@text("--rename", "OLD=NEW", "Replace a name in that table. It may be repeated.", multiple=True)
@choice("--format", [*options.FORMATS, "html"], "[default: by the file's extension, else table]")
@path("-o --output", "Write to this file.")
def report() -> None:
    """Compare runs, with intervals and the trivial baselines."""


@command("Workspace.misses")
@click.argument("run", type=RUN)
@text("--against", "RUN", "Also list the images where this run differs most.", type=RUN)
@count("--delta", "The IoU threshold.", default=50)
@count("--top", "How many classes and images to list.  [default: 10, or all in JSON and CSV]")
@options.partial
@options.format
def misses() -> None:
    """Show why a run misses, by object size and by class."""


@command("Workspace.plot_curves")
@_plotted
def curves() -> None:
    """BoxAcc against τ for each δ, or with pxap precision against recall."""


@command("Workspace.plot_boxes")
@text("--image", "ID", "The photo.", required=True)
@options.moved_photos
@options.tau
@_plotted
def boxes() -> None:
    """One photo's heatmaps, with their boxes at every τ."""


@command("Workspace.plot_maps")
@options.runs
@text("--image", "ID", "A photo to show. It may be repeated.", multiple=True)
@text("--class class_", "CLASS", "Take photos of this class. It may be repeated.", multiple=True)
@flag("--wrong", "Take wrong predictions.")
@flag("--best", "Take the photos where the first run scores best.")
@flag("--worst", "Likewise, worst.")
@text("--metric", "M", "For those two.  [default: v2.1; pxap for masks; nss for fixations]")
@count("--count", "How many photos.  [default: 8]")
@count("--seed", "Of the sample.  [default: 0]")
@options.moved_photos
@path("-o --output", "A .png, .svg or .pdf file.", required=True)
def maps() -> None:
    """Photos by runs, with each heatmap over its photo. It needs no truth."""


@command("nbdt.plot_tree")
@click.argument("tree", type=PATH)
@path("-o --output", "An .svg or .html file.", required=True)
def tree() -> None:
    """A tree file, an indented list of names, or the tree of a finetune folder."""


plot = click.Group("plot", [maps, curves, boxes, tree], help="Draw heatmaps, curves or a tree.")


@command("Workspace.audit")
@click.argument("run", type=RUN)
@count("--cover", "Confirm each suspect on N photos, with the model. 0 runs none.", default=24)
@options.other_model("Where the run does not bring its own.")
@options.device
@options.moved_photos
@options.partial
@options.format
@path("-o --output", "Draw the suspects, all classes and the wrong predictions into this folder.")
def audit() -> None:
    """Look for shortcuts, class by class.

    A class is suspect if its photos share a mark, or if its evidence sits in one place, at the
    border or off the object.
    """


@command("Workspace.export_boxes")
@click.argument("run", type=RUN)
@options.tau
@count("--delta", "The IoU for which --tau-from chooses.  [default: 50]")
@choice(
    "--contours", ["largest", "all"], "One box for each map, or one for each region.", "largest"
)
@choice("--format", ["coco", "csv", "yolo"], "[default: by the extension; yolo for a folder]")
@options.moved_photos
@options.partial
@path("-o --output", "A .json or .csv file, or a folder.", required=True)
@flag("--overwrite", "Replace files of the same names.")
def export_boxes() -> None:
    """Write a run's boxes in the photos' own pixels, as a detector's labels."""
