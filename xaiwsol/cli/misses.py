from typing import Any

import click

from xaiwsol.cli import options


@click.command()
@click.argument("run", type=options.RUN)
@click.option(
    "--against", type=options.RUN, help="Also list the images where this run differs most."
)
@click.option(
    "--delta", type=click.IntRange(1, 100), default=50, metavar="D", help="The IoU threshold."
)
@click.option(
    "--top",
    type=options.POSITIVE,
    metavar="N",
    help="How many classes and images to list.  [default: 10, or all in JSON and CSV]",
)
@options.partial_option
@options.format_option("table", "json", "csv")
@options.workspace_option
def misses(top: int | None, form: str, **asked: Any) -> None:
    """Show why a run misses, by object size and by class."""
    from xaiwsol.cli.output import write_records
    from xaiwsol.report.misses import first_of_each, miss_tables
    from xaiwsol.runs.misses import misses

    lines, records = misses(options.workspace(), **asked)
    records = first_of_each(records, top or (10 if form == "table" else None))
    write_records(records, form, miss_tables(lines, records))
