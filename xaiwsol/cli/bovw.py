from typing import Any

import click

from xaiwsol.cli import options

_class_option = click.option(
    "--class", "target", metavar="CLASS", help="[default: each photo's own]"
)


def _classifier_option(default: str) -> Any:
    text = f"linear-svm, random-forest, adaboost or chi2-svm.  [default: {default}]"
    return options.list_option("--classifier", "classifiers", metavar="C,…", help=text)


@click.command("bovw-train")
@click.argument("root", metavar="IMAGES", type=options.FOLDER)
@click.option(
    "--background",
    metavar="CLASS",
    help="The negatives of every class.  [default: a folder named background or "
    "BACKGROUND_Google, else all other classes]",
)
@click.option(
    "--preset",
    "preset_name",
    type=click.Choice(["paper", "best"]),
    default="paper",
    help="The features.",
)
@_classifier_option("all; linear-svm for best")
@options.tones_option
@options.seed_option
@options.format_option("table", "json")
@click.option("-o", "--output", type=options.NEW_FILE, required=True, help="The model's file.")
@click.option("--overwrite", is_flag=True, help="Replace that file.")
@options.workspace_option
def bovw_train(form: str, **asked: Any) -> None:
    """Train bag-of-visual-words classifiers.

    IMAGES has a folder for each class. Half of each trains, and the other half tests.
    """
    from xaiwsol.bovw.tables import precision_table
    from xaiwsol.bovw.training import bovw_train
    from xaiwsol.cli.output import write_records
    from xaiwsol.runs.outputs import check_outputs

    check_outputs(options.workspace(), [asked["output"]], photos=[asked["root"]])
    model, records = bovw_train(**asked)
    write_records(records, form, [precision_table(model, records)])


@click.command("bovw-visualize")
@click.argument("model", type=options.FILE)
@click.argument("images", type=options.EXISTING)
@_class_option
@_classifier_option("all of the model's")
@options.annotation_options("The truth. Only annotated photos are taken.")
@click.option("--name", help="The first part of the runs' names.  [default: the model's name]")
@options.format_option("table", "json")
@click.option("-o", "--output", type=options.NEW_FOLDER, help="Draw pictures into this folder.")
@click.option("--overwrite", is_flag=True, help="Replace runs of the same names.")
@options.workspace_option
def bovw_visualize(form: str, **asked: Any) -> None:
    """Make a BoVW model's heatmaps, and look for bias.

    IMAGES is a photo or a folder, of which the model's training photos are left out. A folder's
    maps become the runs NAME/CLASSIFIER.
    """
    from xaiwsol.bovw.tables import bias_records, bias_tables
    from xaiwsol.bovw.visualization import Visualization, bovw_visualize
    from xaiwsol.cli.output import fail_if_left_out, write_records

    tallies, left_out = bovw_visualize(options.workspace(), Visualization(**asked))
    records = bias_records(tallies)
    write_records(records, form, bias_tables(records))
    fail_if_left_out(left_out)


@click.command("bovw-evaluate")
@click.argument("model_path", metavar="MODEL", type=options.FILE)
@click.argument("images", type=options.EXISTING)
@click.option(
    "--groups",
    "groups_path",
    type=options.FILE,
    metavar="CSV",
    help="A table with the columns image and group.",
)
@_class_option
@_classifier_option("all of the model's")
@options.format_option("table", "json", "csv")
@options.workspace_option
def bovw_evaluate(form: str, **asked: Any) -> None:
    """Give each photo's confidence, or compare groups of photos."""
    from xaiwsol.bovw.evaluation import bovw_evaluate
    from xaiwsol.bovw.tables import confidence_table, group_table
    from xaiwsol.cli.output import fail_if_left_out, write_records

    records, left_out = bovw_evaluate(**asked)
    table = group_table(records) if asked["groups_path"] else confidence_table(records)
    write_records(records, form, [table])
    fail_if_left_out(left_out)
