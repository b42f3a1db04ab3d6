from typing import Any

import click

from xaiwsol.cli import options


@click.command()
@options.query_options("v1, v2 and v2.1, and pxap for masks")
@options.annotation_options("Truth for runs that lack it.")
@click.option("--overwrite", is_flag=True, help="Let --annotations replace the runs' truth.")
@click.option("--curves", is_flag=True, help="Add the hits at each τ, in JSON or CSV.")
@options.format_option("table", "json", "csv")
@options.workspace_option
def score(query: Any, annotations: Any, overwrite: bool, curves: bool, form: str) -> None:
    """Score runs against their truth.

    RUN is a name, a prefix of whole parts, or a glob; the default is every run. Heatmaps are read
    once; any further metric, δ or τ comes from the stored counts.
    """
    from xaiwsol.cli.output import write_sheet
    from xaiwsol.jobs.score import score
    from xaiwsol.report.scores import score_tables

    if curves and form == "table":
        raise click.UsageError("--curves needs --format json or --format csv.")
    if overwrite and not annotations:
        raise click.UsageError("--overwrite needs --annotations. Counts are renewed without it.")
    if annotations:
        from xaiwsol.runs.truth import give_truth

        give_truth(options.workspace(), query.runs, annotations, overwrite)
    write_sheet(score(options.workspace(), query), form, score_tables, curves)
