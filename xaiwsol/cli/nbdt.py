import math
from pathlib import Path
from typing import Any

import click

from xaiwsol.cli import options
from xaiwsol.cli.typed import given
from xaiwsol.models.choice import ModelChoice


@click.command("induce-tree")
@options.model_options
@click.option("-o", "--output", type=options.NEW_FILE, required=True, help="The tree's JSON file.")
@click.option(
    "--draw", type=options.file_ending(".svg", ".html"), help="Also draw it, to .svg or .html."
)
@click.option(
    "--depth", type=options.POSITIVE, default=3, metavar="N", help="How many levels to print."
)
@click.option("--overwrite", is_flag=True, help="Replace another tree in that file.")
@options.workspace_option
def induce_tree(
    model: ModelChoice, output: Path, draw: Path | None, depth: int, overwrite: bool
) -> None:
    """Cluster a model's classes into a decision tree."""
    import rich

    from xaiwsol.cli.output import write
    from xaiwsol.nbdt.drawings import DRAWINGS, tree_top
    from xaiwsol.nbdt.trees import induce_tree
    from xaiwsol.runs.outputs import check_outputs, model_files

    check_outputs(options.workspace(), [output, draw], model_files(model))
    hierarchy = induce_tree(model, output, overwrite)
    if draw:
        write(DRAWINGS[draw.suffix.lower()](hierarchy), draw)
    rich.print(tree_top(hierarchy, depth))


def _schedule(_ctx: click.Context, _parameter: click.Parameter, text: str) -> tuple[float, float]:
    try:
        values = [float(word) for word in text.split(":")]
    except ValueError:
        values = []
    if len(values) not in (1, 2) or not all(0 <= value < math.inf for value in values):
        raise click.BadParameter("give a number from 0, or START:END, such as 0:5.")
    return values[0], values[-1]


@click.command()
@click.argument("train", type=options.FOLDER)
@click.option("--val", type=options.FOLDER, help="Class folders to validate on.")
@options.model_options
@click.option(
    "--tree", type=options.EXISTING, help="[default: the model's own, or induced from it]"
)
@click.option(
    "--tree-weight",
    default="1",
    callback=_schedule,
    metavar="W|START:END",
    help="ω, the weight of the tree's loss. 0 is the control.",
)
@click.option(
    "--plain-weight",
    default="1",
    callback=_schedule,
    metavar="W|START:END",
    help="β, the weight of the cross-entropy.",
)
@click.option(
    "--epochs",
    type=click.IntRange(min=0),
    default=14,
    metavar="N",
    help="With 0, only a new head is fitted.",
)
@click.option(
    "--batch-size",
    type=click.IntRange(min=2),
    metavar="N",
    help="[default: 256, or down to 16 for fewer than 5,120 photos]",
)
@click.option(
    "--lr",
    type=options.POSITIVE_NUMBER,
    metavar="R",
    help="The learning rate.  [default: 0.001, scaled down with a batch below 256]",
)
@options.seed_option
@options.device_option
@options.format_option("table", "json")
@click.option(
    "-o", "--output", type=options.NEW_FOLDER, required=True, help="The new model's folder."
)
@click.option("--overwrite", is_flag=True, help="Delete the folder's checkpoints and start again.")
@options.workspace_option
def finetune(form: str, **asked: Any) -> None:
    """Fine-tune with the tree loss on TRAIN, a folder for each class.

    Repeat the command to resume it. The output folder is a --model for the other commands.
    Under torchrun, the processes share each batch.
    """
    from xaiwsol.cli.output import as_json, write
    from xaiwsol.distributed import joined
    from xaiwsol.runs.outputs import check_outputs
    from xaiwsol.training.card import Training
    from xaiwsol.training.finetuning import finetune
    from xaiwsol.training.history import history_table

    check_outputs(
        options.workspace(),
        [asked["output"]],
        photos=[asked["train"], asked["val"]],
        are_folders=True,
    )
    with joined() as world:
        card, best = finetune(Training(**asked), world)
    if world.is_first:
        table = history_table(card, best, asked["output"])
        write(as_json(card["history"]) if form == "json" else [table])


@click.command()
@click.argument("image", type=options.FILE)
@options.model_options
@click.option(
    "--tree", type=options.EXISTING, help="[default: the model's own, or induced from it]"
)
@click.option("--class", "target", metavar="CLASS", help="[default: the tree's prediction]")
@click.option("--method", default="gradcam", metavar="M", help="Any method of `attribute`.")
@click.option("--layer", metavar="L", help="Its layer, if it takes one.  [default: 4]")
@options.device_option
@options.format_option("table", "json")
@click.option(
    "-o",
    "--output",
    type=options.PICTURE,
    help="Draw each decision's heatmap, to .png, .svg or .pdf.",
)
@options.workspace_option
def decisions(form: str, output: Path | None, **asked: Any) -> None:
    """Show a photo's path through the tree, and the evidence for each decision."""
    from xaiwsol.cli.output import as_json, write
    from xaiwsol.nbdt.path_report import draw_path, path_table
    from xaiwsol.nbdt.paths import decisions
    from xaiwsol.runs.outputs import check_outputs, model_files

    if not output and given("method", "layer"):
        raise click.UsageError("--method and --layer choose the heatmaps that -o draws. Add -o.")
    inputs = asked["image"], asked["tree"], *model_files(asked["model"])
    check_outputs(options.workspace(), [output], inputs)
    path = decisions(**asked, with_maps=output is not None)
    if output:
        draw_path(path, output)
    write(as_json(list(map(vars, path.decisions))) if form == "json" else [path_table(path)])
