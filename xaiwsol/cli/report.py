from pathlib import Path
from typing import Any

import click

from xaiwsol.cli import options


@click.command()
@click.argument("runs", metavar="[RUN]...", nargs=-1)
@click.option("--baseline", metavar="RUN", help="Show differences from this run.")
@options.variant_options("v2.1")
@options.format_option("table", "json", "csv")
@click.option("-o", "--output", type=options.NEW_FILE, help="Write to this file.")
@options.workspace_option
def report(
    runs: tuple[str, ...],
    baseline: str | None,
    metrics: tuple[str, ...],
    partial: bool,
    form: str,
    output: Path | None,
    **variant: Any,
) -> None:
    """Compare runs: layers by methods, with models side by side."""
    from xaiwsol.cli.output import Stderr, as_json, fail_if_left_out, write
    from xaiwsol.jobs.score import Query, score
    from xaiwsol.report.records import as_csv, flattened, score_records
    from xaiwsol.report.scores import report_tables

    query = Query(runs, options.variants(metrics or ("v2.1",), **variant), baseline, partial)
    sheet = score(options.workspace(), query, Stderr())
    if sheet.rows and form == "table":
        write(report_tables(sheet), output)
    elif sheet.rows:
        records = score_records(sheet)
        write(as_json(records) if form == "json" else as_csv(list(flattened(records))), output)
    fail_if_left_out(sheet.left_out)
