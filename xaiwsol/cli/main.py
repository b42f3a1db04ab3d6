"""The `xaiwsol` command. The twins are imported late, so that `--help` is quick."""

import io
import os
import signal
import sys
import threading
from typing import Any, NoReturn

import click

from xaiwsol import __version__
from xaiwsol.cli import models, options, runs, scores
from xaiwsol.errors import InputError, UsageError
from xaiwsol.memory import collect_rarely, keep_freed_memory
from xaiwsol.messages import warn

_GRACE_SECONDS = 2


def _fail(ctx: click.Context, message: object, exit_code: int = 1) -> NoReturn:
    warn(f"Error: {message}")
    ctx.exit(exit_code)


def _interrupt(*_: object) -> NoReturn:
    """SIGTERM unwinds like Ctrl-C, which stores the finished maps."""
    signal.signal(signal.SIGTERM, lambda *_: None)  # Slurm and torchrun each send one
    raise KeyboardInterrupt


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        before = signal.signal(signal.SIGTERM, _interrupt)
        try:
            return super().invoke(ctx)
        except InputError as error:
            _fail(ctx, error, 2 if isinstance(error, UsageError) else 1)
        except BrokenPipeError:
            raise
        except OSError as error:
            _fail(ctx, f"{error.filename}: {error.strerror}." if error.filename else error)
        except MemoryError:
            _fail(ctx, "The memory ran out. Use a smaller --batch-size, --input-size or --frame.")
        finally:
            signal.signal(signal.SIGTERM, before)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(__version__)
@options.workspace
def main() -> None:
    """Measure how well a classifier's heatmaps find the object."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # whatever the locale: tables hold τ and δ
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")


for module in (runs, scores, models):
    for command in vars(module).values():
        if isinstance(command, click.Command) and command not in scores.plot.commands.values():
            main.add_command(command)


def _exit_soon(code: Any) -> None:
    """After a failure, the process does not wait for a thread's long batch."""
    timer = threading.Timer(_GRACE_SECONDS, os._exit, [code])
    timer.daemon = True
    timer.start()


def run() -> None:
    """The process's entry."""
    collect_rarely()
    keep_freed_memory()
    try:
        main(prog_name="xaiwsol")
    except SystemExit as end:
        if end.code:
            _exit_soon(end.code)
        raise
    except Exception as error:
        if os.environ.get("XAIWSOL_TRACEBACK"):
            raise
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        warn(f"Error: {cause}\nThis was not foreseen. XAIWSOL_TRACEBACK=1 shows where it arose.")
        _exit_soon(1)
        sys.exit(1)
