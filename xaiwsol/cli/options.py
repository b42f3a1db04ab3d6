"""Options that several commands share."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from xaiwsol.scoring.metrics import Variant
    from xaiwsol.store.workspace import Workspace

F = TypeVar("F", bound=Callable[..., Any])

EXISTING = click.Path(exists=True, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
POSITIVE = click.IntRange(min=1)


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
    if folder is not None:
        ctx.meta["workspace"] = folder


workspace_option = click.option(
    "-w",
    "--workspace",
    type=NEW_FOLDER,
    metavar="DIR",
    expose_value=False,
    callback=_remember_workspace,
    help="The folder of heatmaps and results.  [default: $XAIWSOL_WORKSPACE, or workspace]",
)


def workspace() -> "Workspace":
    from xaiwsol.store.workspace import Workspace

    chosen = click.get_current_context().meta.get("workspace")
    return Workspace(Path(chosen or os.environ.get("XAIWSOL_WORKSPACE") or "workspace"))


def list_option(
    *names: str, item: click.ParamType = click.STRING, **details: Any
) -> Callable[[F], F]:
    """An option that takes a comma-separated list, and may be repeated."""

    def split(
        ctx: click.Context, parameter: click.Parameter, given: Sequence[str]
    ) -> tuple[Any, ...]:
        words = [word.strip() for text in given for word in text.split(",") if word.strip()]
        if given and not words:
            raise click.BadParameter("the list is empty.")
        return tuple(dict.fromkeys(item.convert(word, parameter, ctx) for word in words))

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


model_option = click.option(
    "--model",
    default="resnet50.tv_in1k",
    metavar="SPEC",
    help="A timm name, or a finetune folder: DIR or DIR/epoch-N.",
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


def variant_options(metrics: str) -> Callable[[F], F]:
    return together(
        list_option(
            "--metric", "metrics", metavar="M,…", help=f"v1, v2 or v2.1.  [default: {metrics}]"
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
        partial_option,
    )


def variants(
    metrics: Sequence[str], deltas: Sequence[int], tau_step: float, tau: float | None
) -> list["Variant"]:
    from xaiwsol.scoring.metrics import Variant

    return list(dict.fromkeys(Variant.of(metric, deltas, tau_step, tau) for metric in metrics))
