"""The commands that score, compare and draw runs."""

import click

from xaiwsol.cli import options
from xaiwsol.cli.options import RUN, choice, count, flag, path, text
from xaiwsol.cli.twins import command

_plotted = options.together(
    options.runs,
    text("--metric", "M", "One metric of boxes.", default="v2.1"),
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
    """BoxAcc against τ, for each δ."""


@command("Workspace.plot_boxes")
@text("--image", "ID", "The photo.", required=True)
@options.moved_photos
@options.tau
@_plotted
def boxes() -> None:
    """One photo's heatmaps, with their boxes at every τ."""


plot = click.Group("plot", [curves, boxes], help="Draw curves, or one photo's heatmaps and boxes.")
