from pathlib import Path

import click

from xaiwsol.cli import options


@click.command()
@click.argument("patterns", metavar="[RUN]...", type=options.RUN, nargs=-1)
@options.format_option("table", "json")
@options.workspace_option
def runs(patterns: tuple[str, ...], form: str) -> None:
    """List the runs, and how far each has come."""
    from xaiwsol.cli.output import as_json, write
    from xaiwsol.report.table import Cell, Table
    from xaiwsol.runs.listing import list_runs

    workspace = options.workspace()
    records = list_runs(workspace, patterns)
    rows = [
        [
            Cell(r["run"]),
            Cell(r["origin"].get("model", "")),
            Cell(f"{r['maps']:,}"),
            Cell(f"{r['samples']:,}"),
            Cell(f"{r['bytes'] / 1e6:,.1f}"),
        ]
        for r in records
    ]
    table = Table(
        f"Runs in {workspace.folder}", ["run", "model", "maps", "samples", "MB"], rows, labels=2
    )
    write(as_json(records) if form == "json" else [table])


@click.command()
@click.argument("patterns", metavar="RUN...", type=options.RUN, nargs=-1, required=True)
@options.workspace_option
def remove(patterns: tuple[str, ...]) -> None:
    """Delete runs, with their heatmaps and counts."""
    from xaiwsol.cli.output import write
    from xaiwsol.runs.listing import remove_runs

    write("".join(f"{name}\n" for name in remove_runs(options.workspace(), patterns)))


@click.command()
@click.argument("sources", metavar="WORKSPACE...", type=options.FOLDER, nargs=-1, required=True)
@options.list_option("--run", "patterns", metavar="RUN,…", help="[default: all]")
@options.workspace_option
def merge(sources: tuple[Path, ...], patterns: tuple[str, ...]) -> None:
    """Copy other workspaces' runs into this one.

    Shards of one run are joined. The sources stay as they are.
    """
    from xaiwsol.cli.output import write
    from xaiwsol.runs.merge import merge

    write("".join(f"{name}\n" for name in merge(options.workspace(), sources, patterns)))
