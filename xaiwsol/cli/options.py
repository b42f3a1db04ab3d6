"""Options that several commands share. Their values are checked by the commands' twins."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from xaiwsol.models.choice import DEFAULT_MODEL, DEFAULT_PROMPT

Decorator = Callable[[Any], Any]
PATH = click.Path(path_type=Path)
FORMATS = ["table", "json", "csv", "markdown", "latex"]


def together(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _only_value(_: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> Any:
    if len(set(values)) > 1:
        raise click.BadParameter("it takes one value, and is given several. Keep one.")
    return values[0] if values else None


def option(name: str, help: str, default: Any = None, **details: Any) -> Decorator:
    """One that takes a single value refuses a second, where click would let the last win."""
    if not details.get("multiple"):
        details = {"multiple": True, "callback": _only_value} | details
    defaults = () if default is None else (default,)
    return click.option(*name.split(), help=help, default=defaults, **details)


def path(name: str, help: str, **details: Any) -> Decorator:
    return option(name, help, type=PATH, **details)


def text(name: str, metavar: str, help: str, **details: Any) -> Decorator:
    return option(name, help, metavar=metavar, **details)


def count(name: str, help: str, **details: Any) -> Decorator:
    return text(name, "N", help, type=int, **details)


def several(name: str, metavar: str, help: str) -> Decorator:
    """An option that takes a comma-separated list, and may be repeated."""
    return text(name, f"{metavar},…", help, multiple=True)


def flag(name: str, help: str) -> Decorator:
    return click.option(name, is_flag=True, help=help)


def choice(name: str, choices: list[str], help: str, default: str | None = None) -> Decorator:
    return option(name, help, default, type=click.Choice(choices, False))


def _remember_workspace(ctx: click.Context, option: click.Parameter, given: Any) -> None:
    before = filter(None, [ctx.meta.get("workspace")])  # in front of the command
    ctx.meta["workspace"] = _only_value(ctx, option, (*before, *given))


class _Run(click.types.StringParamType):
    name = "run"

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        from xaiwsol.workspace import Workspace

        runs = Workspace(ctx.meta.get("workspace"))
        return [CompletionItem(name) for name in runs if name.startswith(incomplete)]


RUN = _Run()
workspace = path(
    "-w --workspace",
    "The folder of heatmaps and results.  [default: $XAIWSOL_WORKSPACE, or workspace]",
    expose_value=False,
    callback=_remember_workspace,
)
format = choice("--format", FORMATS, "How to write the results.", "table")
tones = text(
    "--tones", "BLACK,WHITE", "The range of the photos' values.  [default: what each file tells]"
)
_of_a_model = together(
    path("--weights", "A checkpoint to load into the model, or FILE:PART for one set of weights."),
    text("--classes", "FILE|A,B,…", "The names of the model's classes; in a file, one a line."),
    text("--prompt", "TEXT", f"For a zero-shot model.  [default: {DEFAULT_PROMPT}]"),
    text("--input-size", "N|WxH", "[default: the model's own]"),
    several("--mean", "R", "For photos scaled to [0, 1].  [default: the model's own]"),
    several("--std", "R", "Likewise, the deviation."),
    tones,
)
_SPECS = (
    "A timm name, torchvision:NAME, hf:NAME, file.py:function, or a model's DIR or DIR/epoch-N."
)
model = together(text("--model", "SPEC", _SPECS, default=DEFAULT_MODEL), _of_a_model)
param = text(
    "--param", "NAME=V,…", "A method's parameter. Each value makes its own maps.", multiple=True
)
batch_size = count("--batch-size", "[default: fitted to the memory]")
frame = count("--frame", "The side of the frame in which maps and truth meet.", default=224)
moved_photos = path("--images", "Where the photos are, if they have moved.")
device = text("--device", "D", "cpu, cuda, cuda:N or mps.  [default: cuda, if there is one]")
seed = count("--seed", "The same seed gives the same model.", default=0)
partial = flag("--partial", "Accept unfinished runs, with the maps that they have.")
model_tree = path("--tree", "JSON, or an indented list.  [default: the model's own, or induced]")
name = text("--name", "NAME", "The first part of the runs' names.  [default: the model's name]")
runs = click.argument("runs", metavar="[RUN]...", type=RUN, nargs=-1)
thresholds = together(
    several("--delta", "D", "IoU thresholds in whole percent, in place of the metric's own."),
    text("--tau-step", "S", "The step of τ.", type=float, default=0.01),
)
tau = together(
    text("--tau", "T", "A fixed τ, in place of the best.", type=float),
    option("--tau-from", "Take τ from these, by model, method and layer.", type=RUN, multiple=True),
)


def other_model(help: str) -> Decorator:
    return together(text("--model", "SPEC", help), _of_a_model)


def annotations(help: str, required: bool = False) -> Decorator:
    splits = ["train", "val", "test", "all"]
    return together(
        path("--annotations", help, required=required),
        path("--labels", "A table of label,class that maps the labels to the model's classes."),
        choice("--split", splits, "The part of a data set to take.  [default: test, else val]"),
        text("--mask-values", "ROLE=V,…", "What the masks' values mean, as in object=1,ignore=3."),
    )


class _MetricOption(click.Option):
    def get_help_record(self, ctx: click.Context) -> Any:
        from xaiwsol.evaluation.metrics import METRICS

        flags, usual = super().get_help_record(ctx) or ("", "")
        return flags, f"{', '.join(METRICS)}.  [default: {usual}]"


def scoring(usual: str) -> Decorator:
    """The runs, and how to score them."""
    return together(
        runs,
        text("--metric", "M,…", usual, multiple=True, cls=_MetricOption),
        thresholds,
        tau,
        text("--tolerance", "N", "For pointing, in the photo's pixels.", type=float, default=15),
        partial,
        choice("--by", ["class", "size", "group"], "Also give a score for each."),
        path(
            "--groups", "A table of image,group, such as patients. Intervals resample them whole."
        ),
        count("--limit", "Take the first N samples for the metrics that run the model."),
        other_model("For those metrics, where a run does not bring its own."),
        text(
            "--target", "predicted|label|CLASS", "What such a run explains.  [default: predicted]"
        ),
        moved_photos,
        device,
        batch_size,
    )
