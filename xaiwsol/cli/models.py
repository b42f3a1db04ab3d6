"""The commands for trees, training and visual words."""

import click

from xaiwsol.cli import options
from xaiwsol.cli.options import PATH, choice, count, flag, path, several, text
from xaiwsol.cli.twins import command

_CLASSIFIERS = "linear-svm, random-forest, adaboost or chi2-svm."
_of_a_bovw_model = options.together(
    click.argument("model", type=PATH),
    click.argument("images", type=PATH),
    text("--class class_", "CLASS", "[default: each photo's own]"),
    several("--classifier", "C", f"{_CLASSIFIERS}  [default: all of the model's]"),
    options.format,
)


@command("nbdt.induce_tree")
@options.model
@path("-o --output", "The tree's JSON file. Without it, a finetune folder shows its own tree.")
@path("--draw", "Also draw it, to .svg or .html.")
@count("--depth", "How many levels to print.", default=3)
@flag("--overwrite", "Replace another tree in that file.")
def induce_tree() -> None:
    """Cluster a model's classes into a decision tree."""


@command("training.finetune")
@click.argument("train", type=PATH)
@text("--val", "DIR|SPLIT", "Class folders to validate on, or a split of --annotations.")
@text("--hold-out", "SHARE", "Or validate on this seeded share of each class.", type=float)
@path("--annotations", "The photos' labels, in place of class folders.")
@path("--labels", "A table of label,class that renames or joins the labels.")
@choice("--split", ["train", "val", "test", "all"], "The part to train on.  [default: train]")
@choice("--recipe", ["nbdt", "plain", "has", "cutmix", "adl"], "How to train.", "nbdt")
@text(
    "--param",
    "NAME=V",
    "For has: grid=4, drop_rate=0.5. cutmix: beta=1, probability=1. adl: drop_rate=0.75, "
    "threshold=0.9.",
    multiple=True,
)
@options.model
@options.model_tree
@text("--tree-weight", "W|START:END", "ω, of nbdt's tree loss.  [default: 1]")
@text("--plain-weight", "W|START:END", "β, of the cross-entropy.", default="1")
@count("--epochs", "With 0, only a new head is fitted.", default=14)
@count("--batch-size", "[default: 256, or down to 16 for fewer than 5,120 photos]")
@text("--lr", "R", "The learning rate.  [default: 0.001, less with a batch below 256]", type=float)
@options.seed
@options.device
@options.format
@path("-o --output", "The new model's folder.", required=True)
@flag("--overwrite", "Delete the folder's checkpoints and start again.")
def finetune() -> None:
    """Fine-tune on TRAIN: a folder for each class, or the photos of --annotations.

    Repeat the command to resume it. The output folder is a --model for the other commands.
    Under torchrun, the processes share each batch.
    """


@command("nbdt.decisions")
@click.argument("image", metavar="PHOTO...", type=PATH, nargs=-1, required=True)
@options.model
@options.model_tree
@text("--class class_", "CLASS", "[default: the tree's prediction]")
@text("--method", "M", "Any method of `attribute`.  [default: gradcam]")
@text("--layer", "L", "Its layer, if it takes one.  [default: 4]")
@options.param
@options.device
@options.format
@path("-o --output", "Draw one photo's heatmaps (.png, .svg, .pdf), or the tree (.svg, .html).")
def decisions() -> None:
    """Show a photo's path through the tree, and the evidence for each decision.

    For several photos or a folder, give the accuracy at each node. Their folders are their classes.
    """


@command("bovw.train")
@click.argument("images", type=PATH)
@text(
    "--background",
    "CLASS",
    "The negatives of every class.  [default: a folder named background or BACKGROUND_Google, "
    "else all other classes]",
)
@choice("--preset", ["paper", "best"], "The features.", "paper")
@several("--classifier", "C", f"{_CLASSIFIERS}  [default: all; linear-svm for best]")
@options.tones
@options.seed
@options.format
@path("-o --output", "The model's file.", required=True)
@flag("--overwrite", "Replace that file.")
def bovw_train() -> None:
    """Train bag-of-visual-words classifiers.

    IMAGES has a folder for each class. Half of each trains, and the other half tests.
    """


@command("bovw.visualize")
@_of_a_bovw_model
@options.annotations("The truth. Only annotated photos are taken.")
@options.name
@flag("--scales", "Also draw the evidence of each SIFT scale apart.")
@path("-o --output", "Draw pictures into this folder.")
@flag("--overwrite", "Replace runs of the same names.")
def bovw_visualize() -> None:
    """Make a BoVW model's heatmaps, and look for bias.

    IMAGES is a photo or a folder, of which the model's training photos are left out. A folder's
    maps become the runs NAME/CLASSIFIER. Unlabelled photos are explained for their likeliest class.
    """


@command("bovw.evaluate")
@_of_a_bovw_model
@path("--groups", "A table with the columns image and group.")
def bovw_evaluate() -> None:
    """Give each photo's confidence, or compare groups of photos."""
