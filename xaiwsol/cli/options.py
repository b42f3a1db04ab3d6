"""Options that several commands share."""

import math
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.shell_completion import CompletionItem

from xaiwsol.models.choice import ModelChoice

if TYPE_CHECKING:
    from xaiwsol.runs.store.stores import Stores

F = TypeVar("F", bound=Callable[..., Any])

EXISTING = click.Path(exists=True, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
MOST_PIXELS = 4096  # along a side of the model's input, or of the frame
POSITIVE = click.IntRange(min=1)


class _Number(click.FloatRange):
    """click's own range lets NaN pass."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is no finite number.", param, ctx)
        return number


POSITIVE_NUMBER = _Number(min=0, min_open=True)


def file_ending(*suffixes: str) -> click.ParamType:
    class Ending(click.Path):
        def convert(
            self, value: Any, param: click.Parameter | None, ctx: click.Context | None
        ) -> Any:
            if Path(value).suffix.lower() not in suffixes:
                self.fail(f"{value} must end in {' or '.join(suffixes)}.", param, ctx)
            return super().convert(value, param, ctx)

    return Ending(dir_okay=False, path_type=Path)


PICTURE = file_ending(".png", ".svg", ".pdf")


def _remember_workspace(ctx: click.Context, _: click.Parameter, folder: Path | None) -> None:
    if folder is not None and ctx.meta.setdefault("workspace", folder) != folder:
        raise click.BadParameter("it is also given before the command. Keep one.")


workspace_option = click.option(
    "-w",
    "--workspace",
    type=NEW_FOLDER,
    metavar="DIR",
    expose_value=False,
    callback=_remember_workspace,
    help="The folder of heatmaps and results.  [default: $XAIWSOL_WORKSPACE, or workspace]",
)


def workspace(ctx: click.Context | None = None) -> "Stores":
    from xaiwsol.runs.store.stores import Stores

    chosen = (ctx or click.get_current_context()).meta.get("workspace")
    return Stores(Path(chosen or os.environ.get("XAIWSOL_WORKSPACE") or "workspace"))


class _Run(click.types.StringParamType):
    name = "run"

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        names = workspace(ctx).heatmaps.names()
        return [CompletionItem(name) for name in names if name.startswith(incomplete)]


RUN = _Run()


def list_option(
    *names: str, item: click.ParamType = click.STRING, unique: bool = True, **details: Any
) -> Callable[[F], F]:
    """An option that takes a comma-separated list, and may be repeated."""

    def split(
        ctx: click.Context, parameter: click.Parameter, given: Sequence[str]
    ) -> tuple[Any, ...]:
        words = [word.strip() for text in given for word in text.split(",") if word.strip()]
        if given and not words:
            raise click.BadParameter("the list is empty.")
        values = [item.convert(word, parameter, ctx) for word in words]
        return tuple(dict.fromkeys(values) if unique else values)

    return click.option(*names, multiple=True, callback=split, **details)


def format_option(*formats: str) -> Callable[[F], F]:
    return click.option(
        "--format",
        "form",
        type=click.Choice(formats, case_sensitive=False),
        default=formats[0],
        help="How to write the results.",
    )


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _bundle(name: str, build: Callable[..., Any], *keys: str) -> Callable[[Any], Any]:
    """Hands the command several options as one argument."""

    def decorate(command: Any) -> Any:
        @wraps(command)
        def bundled(**given: Any) -> Any:
            value = build(*(given.pop(key) for key in keys))
            return command(**given, **{name: value})

        return bundled

    return decorate


def _input_size(
    _ctx: click.Context, _parameter: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)(?:[x×](\d+))?", text.lower())
    if not match or not all(8 <= int(side) <= MOST_PIXELS for side in match.groups() if side):
        raise click.BadParameter(f"give N or WIDTHxHEIGHT, from 8 to {MOST_PIXELS}.")
    return int(match[2] or match[1]), int(match[1])


def _tones(
    _ctx: click.Context, _parameter: click.Parameter, text: str | None
) -> tuple[float, float] | None:
    if text is None:
        return None
    with suppress(ValueError):
        black, white = map(float, text.split(","))
        if math.isfinite(white - black) and white != black:
            return black, white
    raise click.BadParameter("give the values of black and white, such as 0,4095.")


tones_option = click.option(
    "--tones",
    callback=_tones,
    metavar="BLACK,WHITE",
    help="The range of the photos' values.  [default: what each file tells]",
)
model_options = together(
    click.option(
        "--model",
        default="resnet50.tv_in1k",
        metavar="SPEC",
        help="A timm name, torchvision:NAME, file.py:function, or a finetune folder: DIR or "
        "DIR/epoch-N.",
    ),
    click.option(
        "--weights",
        type=click.Path(path_type=Path),
        help="A checkpoint to load into the model, or FILE:PART for one of its sets of weights.",
    ),
    click.option(
        "--classes", type=FILE, help="The names of the model's classes, one on each line."
    ),
    click.option(
        "--input-size", callback=_input_size, metavar="N|WxH", help="[default: the model's own]"
    ),
    list_option(
        "--mean",
        item=_Number(),
        unique=False,
        metavar="R,G,B",
        help="For photos scaled to [0, 1].  [default: the model's own]",
    ),
    list_option(
        "--std",
        item=POSITIVE_NUMBER,
        unique=False,
        metavar="R,G,B",
        help="Likewise, the deviation.",
    ),
    tones_option,
    _bundle(
        "model", ModelChoice, "model", "weights", "classes", "input_size", "mean", "std", "tones"
    ),
)


def annotation_options(text: str, required: bool = False) -> Callable[[F], F]:
    def build(
        path: Path | None, labels: Path | None, split: str | None, mask_values: str | None
    ) -> Any:
        if path is None:
            given = {"--labels": labels, "--split": split, "--mask-values": mask_values}
            if names := [name for name, value in given.items() if value is not None]:
                raise click.UsageError(f"{names[0]} needs --annotations.")
            return None
        from xaiwsol.data.annotations.mask_files.values import MaskValues
        from xaiwsol.data.annotations.reading import Annotations

        values = None if mask_values is None else MaskValues.parse(mask_values)
        return Annotations(path, labels, split, values)

    return together(
        click.option("--annotations", type=EXISTING, required=required, help=text),
        click.option(
            "--labels",
            type=FILE,
            help="A table of label,class that maps the labels to the model's classes.",
        ),
        click.option(
            "--split",
            type=click.Choice(["train", "val", "test", "all"], case_sensitive=False),
            help="Which of the data set's images to take.  [default: test, else val]",
        ),
        click.option(
            "--mask-values",
            metavar="ROLE=V,…",
            help="What the values in mask files mean, as in object=1,ignore=3.",
        ),
        _bundle("annotations", build, "annotations", "labels", "split", "mask_values"),
    )


def frame_option(name: str) -> Callable[[F], F]:
    text = "The side of the frame in which maps and truth meet."
    return click.option(
        "--frame", name, type=click.IntRange(16, MOST_PIXELS), default=224, metavar="N", help=text
    )


photos_option = click.option(
    "--images", "photos", type=FOLDER, help="Where the photos are, if they have moved."
)
device_option = click.option(
    "--device", metavar="D", help="cpu, cuda or cuda:N.  [default: the best present]"
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**31),
    default=0,
    metavar="N",
    help="The same seed gives the same model.",
)
partial_option = click.option(
    "--partial", is_flag=True, help="Accept unfinished runs, with the maps that they have."
)


def query_options(metrics: str) -> Callable[[F], F]:
    """The runs and how to score them, as the argument `query`."""

    def build(*values: Any) -> Any:
        from xaiwsol.jobs.score import Query

        return Query(*values)

    return together(
        click.argument("runs", metavar="[RUN]...", type=RUN, nargs=-1),
        list_option(
            "--metric",
            "metrics",
            metavar="M,…",
            help=f"v1, v2, v2.1, top1-loc, top5-loc, pointing or pxap.  [default: {metrics}]",
        ),
        list_option(
            "--delta",
            "deltas",
            item=click.INT,
            metavar="D,…",
            help="IoU thresholds in whole percent, in place of the metric's own.",
        ),
        click.option("--tau-step", type=float, default=0.01, metavar="S", help="The step of τ."),
        click.option("--tau", type=float, metavar="T", help="Score at this τ, not at the best."),
        click.option(
            "--tau-from",
            type=RUN,
            help="Take τ from a held-out run. Several are paired by method and layer.",
        ),
        click.option(
            "--tolerance",
            type=float,
            default=15,
            metavar="N",
            help="For pointing, in the photo's pixels.",
        ),
        partial_option,
        _bundle(
            "query",
            build,
            "runs",
            "metrics",
            "deltas",
            "tau_step",
            "tau",
            "tau_from",
            "tolerance",
            "partial",
        ),
    )
