import re
from typing import Any

import click

from xaiwsol.cli import options


def _shard(_ctx: click.Context, _parameter: click.Parameter, text: str | None) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text or "0/1")
    if not match or int(match[1]) >= int(match[2]):
        raise click.BadParameter("give I/N, with I from 0 to N - 1, such as 0/4.")
    return int(match[1]), int(match[2])


@click.command()
@click.argument("images", type=options.EXISTING)
@options.annotation_options("The truth: a file or a folder, in any known format.")
@options.model_options
@options.list_option(
    "--method",
    "methods",
    metavar="M,…",
    help="Any that `xaiwsol methods` lists, or file.py:function.  [default: gradcam, saliency, "
    "deeplift, gbp]",
)
@options.list_option(
    "--layer",
    "layers",
    metavar="L,…",
    help="0 (the input) to 4, or modules' names.  [default: the method's own]",
)
@click.option(
    "--target", default="predicted", metavar="predicted|label|CLASS", help="The class to explain."
)
@click.option(
    "--tree",
    type=options.EXISTING,
    help="Explain the tree's log p(class), not the logit: a tree file, or a finetune folder.",
)
@click.option("--like", type=options.RUN, help="Take this run's images and truth.")
@click.option("--name", help="The first part of the runs' names.  [default: the model's name]")
@click.option("--limit", type=options.POSITIVE, metavar="N", help="Keep the first N images.")
@options.device_option
@click.option(
    "--batch-size", type=options.POSITIVE, metavar="N", help="[default: fitted to the memory]"
)
@click.option(
    "--shard",
    callback=_shard,
    metavar="I/N",
    help="Do every Nth sample, from the Ith. I counts from 0.",
)
@click.option(
    "--check",
    type=options.POSITIVE,
    metavar="N",
    help="On the first N samples, check that the maps depend on the weights and mark pixels that "
    "matter.",
)
@options.frame_option("frame")
@click.option("--overwrite", is_flag=True, help="Replace runs of the same names.")
@options.workspace_option
def attribute(**request: Any) -> None:
    """Make heatmaps of the photos in IMAGES.

    Each method and layer becomes a run, NAME/METHOD/LAYER. Repeat the command to resume it.
    Under torchrun, the processes share the photos.
    """
    from xaiwsol.cli.output import write
    from xaiwsol.distributed import joined
    from xaiwsol.jobs.request import Request
    from xaiwsol.runs.making import attribute

    with joined() as world:
        names = attribute(options.workspace(), Request(**request), world)
    if world.is_first:
        write("".join(f"{name}\n" for name in names))
