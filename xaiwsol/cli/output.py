"""Results go to standard output or a file; progress and notes go to standard error."""

import io
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from xaiwsol.errors import InputError
from xaiwsol.files import write_text
from xaiwsol.report.comparison import Comparison
from xaiwsol.report.markup import MARKUPS
from xaiwsol.report.records import Record, as_csv, flattened, score_records
from xaiwsol.report.table import Table
from xaiwsol.report.terminal import print_tables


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
    comparison: Comparison,
    form: str,
    tables: Callable[[Comparison], Sequence[Table]],
    curves: bool = False,
    output: Path | None = None,
) -> None:
    """The runs that could be scored, and then an error for those that could not."""
    if comparison.lines and form in ("json", "csv"):
        records = score_records(comparison, curves)
        write(as_json(records) if form == "json" else as_csv(list(flattened(records))), output)
    elif comparison.lines:
        write(tables(comparison) if form == "table" else MARKUPS[form](tables(comparison)), output)
    fail_if_left_out(comparison.left_out)


def as_json(records: Sequence[Any]) -> str:
    """One list, with a line for each record."""
    return "[\n" + ",\n".join(json.dumps(record, allow_nan=False) for record in records) + "\n]\n"


def fail_if_left_out(reasons: Sequence[str]) -> None:
    if reasons:
        more = f" {len(reasons) - 1} more runs were left out too." if len(reasons) > 1 else ""
        raise InputError(reasons[0] + more)
