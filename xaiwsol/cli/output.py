"""Results go to standard output or a file; progress and notes go to standard error."""

import io
import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from xaiwsol.distributed import ALONE, Team
from xaiwsol.errors import InputError
from xaiwsol.files import write_text
from xaiwsol.jobs.monitor import Monitor
from xaiwsol.report.markup import MARKUPS
from xaiwsol.report.records import Record, as_csv, flattened, score_records
from xaiwsol.report.sheet import Sheet
from xaiwsol.report.table import Table
from xaiwsol.report.terminal import print_tables, printable

_LOG_SECONDS = 30


class Stderr(Monitor):
    def __init__(self, team: Team = ALONE) -> None:
        self._team = team

    def note(self, text: str) -> None:
        if self._team.leads:
            self.fault(text)

    def fault(self, text: str) -> None:
        print(printable(text), file=sys.stderr, flush=True)

    @contextmanager
    def progress(self, task: str, total: int) -> Iterator[Callable[[int], None]]:
        if self._team.size > 1:
            task += f" (process 0 of {self._team.size})"
        if not (sys.stderr.isatty() and self._team.leads):
            yield self._logger(task, total)
            return
        from rich import progress
        from rich.console import Console

        with progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        ) as bar:
            row = bar.add_task(printable(task), total=total)
            yield lambda steps: bar.advance(row, steps)

    def _logger(self, task: str, total: int) -> Callable[[int], None]:
        """For a log file: a plain line now and then."""
        done, started = 0, time.monotonic()
        last = started

        def advance(steps: int) -> None:
            nonlocal done, last
            done += steps
            if (now := time.monotonic()) - last > _LOG_SECONDS and done:
                last, left = now, timedelta(seconds=round((now - started) * (total - done) / done))
                self.note(f"{task}: {done:,} of {total:,}, {left} left")

        return advance


def write(content: str | Sequence[Table], output: Path | None = None) -> None:
    if isinstance(content, str):
        if output:
            write_text(output, content)
        else:
            click.echo(content, nl=False)
    elif output:
        print_tables(content, text := io.StringIO())
        write_text(output, text.getvalue())
    else:
        print_tables(content)


def write_records(records: Sequence[Record], form: str, tables: Sequence[Table]) -> None:
    if form == "csv":
        write(as_csv([{k: v for k, v in r.items() if not isinstance(v, dict)} for r in records]))
    else:
        write(as_json(records) if form == "json" else tables)


def write_sheet(
    sheet: Sheet,
    form: str,
    tables: Callable[[Sheet], Sequence[Table]],
    curves: bool = False,
    output: Path | None = None,
) -> None:
    """The runs that could be scored, and then an error for those that could not."""
    if sheet.lines and form in ("json", "csv"):
        records = score_records(sheet, curves)
        write(as_json(records) if form == "json" else as_csv(list(flattened(records))), output)
    elif sheet.lines:
        write(tables(sheet) if form == "table" else MARKUPS[form](tables(sheet)), output)
    fail_if_left_out(sheet.left_out)


def as_json(records: Sequence[Any]) -> str:
    """One list, with a line for each record."""
    return "[\n" + ",\n".join(json.dumps(record, allow_nan=False) for record in records) + "\n]\n"


def fail_if_left_out(reasons: Sequence[str]) -> None:
    if reasons:
        more = f" {len(reasons) - 1} more runs were left out too." if len(reasons) > 1 else ""
        raise InputError(reasons[0] + more)
