"""A command is its options and help text. It calls its twin in Python, and prints the result."""

import inspect
import sys
from collections.abc import Callable
from functools import reduce
from typing import Any

import click

import xaiwsol
from xaiwsol.cli import options
from xaiwsol.cli.examples import EXAMPLES
from xaiwsol.distributed import torchrun_place


def find_twin(name: str) -> Callable[..., Any]:
    return reduce(getattr, name.split("."), xaiwsol)  # type: ignore[return-value]


def command(twin: str) -> Callable[[Callable[[], None]], click.Command]:
    """For a function that has only a docstring and options. `twin` is a name in `xaiwsol`."""

    def call(**given: Any) -> None:
        function, folder = find_twin(twin), click.get_current_context().meta.get("workspace")
        if twin.startswith("Workspace."):
            given["self"] = xaiwsol.Workspace(folder)
        elif "workspace" in inspect.signature(function).parameters:
            given["workspace"] = folder
        to_file = twin == "Workspace.report" and given["output"]
        try:
            result = function(**given)
        except xaiwsol.IncompleteError as error:
            _show(None if to_file else error.output)
            raise
        _show(None if to_file else result)

    def decorate(declaration: Callable[[], None]) -> click.Command:
        made = click.command(declaration.__name__.replace("_", "-"))(options.workspace(declaration))
        made.params.append(made.params.pop(0))  # --workspace goes last
        made.epilog = f"\b\nExample:\n  xaiwsol {EXAMPLES[twin]}"
        made.callback, made.twin = call, twin  # type: ignore[attr-defined]
        return made

    return decorate


def _show(result: Any) -> None:
    if torchrun_place()[0]:
        return
    if isinstance(result, list):
        click.echo("".join(f"{name}\n" for name in result), nl=False)
    elif isinstance(result, xaiwsol.Output):
        if result.format == "table" and sys.stdout.isatty():
            from xaiwsol.report.terminal import print_tables

            print_tables(result.tables)  # in colour
        else:
            click.echo(result.text(), nl=False)
