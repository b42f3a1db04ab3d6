import click

from xaiwsol.cli import options


@click.command()
@options.format_option("table", "json")
@options.workspace_option
def methods(form: str) -> None:
    """List every method with its recipe, source and cost."""
    from xaiwsol.attribution.methods import find_method, method_names
    from xaiwsol.cli.output import write_records
    from xaiwsol.report.table import Cell, Table

    records = [
        {"method": name, "layers": list(method.layers), **method.about._asdict()}
        for name, method in map(find_method, method_names())
    ]
    records += [
        {
            "method": name,
            "layers": [],
            "recipe": recipe,
            "source": "a trivial baseline",
            "cost": "0",
        }
        for name, recipe in (("center", "a Gaussian in the middle"), ("noise", "uniform noise"))
    ]
    header = ["method", "recipe", "source", "cost"]
    notes = [
        "a: a layer's activation. g: the gradient by it. Σc: over channels. Cost: about so many "
        "forward passes."
    ]
    write_records(
        records,
        form,
        [
            Table(
                "Methods",
                header,
                [[Cell(r[key]) for key in header] for r in records],
                notes,
                labels=4,
            )
        ],
    )
