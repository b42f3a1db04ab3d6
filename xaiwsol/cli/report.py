from pathlib import Path
from typing import Any

import click

from xaiwsol.cli import options

_BY_SUFFIX = {".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex", ".html": "html"}


@click.command()
@options.query_options("v2.1, or pxap for masks")
@click.option("--baseline", type=options.RUN, help="Show differences from this run.")
@click.option(
    "--by-dataset", is_flag=True, help="One table, with methods as rows and data sets as columns."
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", *_BY_SUFFIX.values()], case_sensitive=False),
    help="[default: by the file's extension, else table]",
)
@click.option("-o", "--output", type=options.NEW_FILE, help="Write to this file.")
@options.photos_option
@options.workspace_option
def report(
    query: Any,
    baseline: str | None,
    by_dataset: bool,
    form: str | None,
    output: Path | None,
    photos: Path | None,
) -> None:
    """Compare runs, with intervals and the trivial baselines."""
    from xaiwsol.cli.output import fail_if_left_out, write, write_sheet
    from xaiwsol.jobs.report import report
    from xaiwsol.report.differences import dataset_tables, report_tables
    from xaiwsol.runs.outputs import check_outputs

    check_outputs(options.workspace(), [output])
    form = form or _BY_SUFFIX.get(output.suffix.lower() if output else "", "table")
    if photos and form != "html":
        raise click.UsageError("--images is for the pictures of --format html.")
    if form == "html":
        from xaiwsol.jobs.page import report_page

        comparison, page = report_page(options.workspace(), query, baseline, by_dataset, photos)
        if page:
            write(page, output)
        fail_if_left_out(comparison.left_out)
    else:
        comparison = report(options.workspace(), query, baseline)
        write_sheet(
            comparison, form, dataset_tables if by_dataset else report_tables, output=output
        )
