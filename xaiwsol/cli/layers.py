import click

from xaiwsol.cli import options
from xaiwsol.models.choice import ModelChoice


@click.command()
@options.model_options
@click.option("--all", "every", is_flag=True, help="List every module that can be a layer.")
@options.format_option("table", "json")
@options.workspace_option
def layers(model: ModelChoice, every: bool, form: str) -> None:
    """List a model's layers. This also fetches its weights, for use with no network."""
    from xaiwsol.cli.output import write_records
    from xaiwsol.jobs.layers import list_layers
    from xaiwsol.report.table import Cell, Table

    classifier, records = list_layers(model, every)
    rows = [
        [r["layer"] or "", r["module"], str(r["channels"]), f"{r['width']}×{r['height']}"]
        for r in records
    ]
    notes = [f"Photos are {classifier.preprocessing}.", *classifier.notes]
    for note in classifier.notes if form == "json" else ():
        click.echo(note, err=True)
    header = ["layer", "module", "channels", "size"]
    title = f"{classifier.name}, {len(classifier.classes):,} classes"
    write_records(
        records,
        form,
        [Table(title, header, [list(map(Cell, row)) for row in rows], notes, labels=2)],
    )
