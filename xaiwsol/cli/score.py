from pathlib import Path
from typing import Any

import click

from xaiwsol.cli import options


@click.command()
@click.argument("runs", metavar="[RUN]...", nargs=-1)
@click.option("--annotations", type=options.EXISTING, help="Truth for runs that lack it.")
@click.option("--overwrite", is_flag=True, help="Let --annotations replace the runs' truth.")
@options.variant_options("all three")
@click.option("--curves", is_flag=True, help="Add the hits at each τ, in JSON or CSV.")
@options.format_option("table", "json", "csv")
@options.workspace_option
def score(
    runs: tuple[str, ...],
    annotations: Path | None,
    overwrite: bool,
    metrics: tuple[str, ...],
    partial: bool,
    curves: bool,
    form: str,
    **variant: Any,
) -> None:
    """Score runs against their truth.

    RUN is a name, a prefix of whole parts, or a glob; the default is every run. Heatmaps are read
    once; any further metric, δ or τ comes from the stored counts.
    """
    from xaiwsol.cli.output import Stderr, as_json, fail_if_left_out, write
    from xaiwsol.jobs.score import Query, score
    from xaiwsol.report.records import as_csv, flattened, score_records
    from xaiwsol.report.scores import score_table

    if curves and form == "table":
        raise click.UsageError("--curves needs --format json or --format csv.")
    variants = options.variants(metrics or ("v1", "v2", "v2.1"), **variant)
    query = Query(runs, variants, None, partial, annotations, overwrite)
    sheet = score(options.workspace(), query, Stderr())
    if sheet.rows and form == "table":
        write([score_table(sheet)])
    elif sheet.rows:
        records = score_records(sheet, curves)
        write(as_json(records) if form == "json" else as_csv(list(flattened(records))))
    fail_if_left_out(sheet.left_out)
