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
    default=10,
    metavar="N",
    help="How many classes and images a table lists.",
)
@options.partial_option
@options.format_option("table", "json", "csv")
@options.workspace_option
def misses(top: int, form: str, **asked: Any) -> None:
    """Show why a run misses, by object size and by class."""
    from xaiwsol.cli.output import Stderr, write_records
    from xaiwsol.jobs.misses import misses
    from xaiwsol.report.misses import miss_tables

    lines, records = misses(options.workspace(), **asked, monitor=Stderr())
    write_records(records, form, miss_tables(lines, records, top))
