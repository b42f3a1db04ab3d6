"""`induce-tree`, and finding the tree that belongs to a model."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from xaiwsol import messages
from xaiwsol.arguments import PathName, Several, existing, path, whole
from xaiwsol.errors import InputError
from xaiwsol.files import is_stream
from xaiwsol.models.checkpoint import Checkpoints
from xaiwsol.models.choice import DEFAULT_MODEL, ModelChoice
from xaiwsol.models.classifier import Classifier
from xaiwsol.models.final_layer import final_layer
from xaiwsol.models.loading import load_classifier
from xaiwsol.nbdt.drawings import check_drawing, draw_tree, top_nodes
from xaiwsol.nbdt.hierarchy import Hierarchy
from xaiwsol.report.output import Output
from xaiwsol.report.table import Table
from xaiwsol.runs.outputs import check_outputs
from xaiwsol.runs.store.stores import Stores


def load_tree(source: Path, classifier: Classifier) -> Hierarchy:
    return Hierarchy.load(
        Checkpoints(source).tree_path if source.is_dir() else source, classifier.classes
    )


def induced_tree(classifier: Classifier) -> Hierarchy:
    weight = final_layer(classifier.module).weight.flatten(1)
    if len(weight) != len(classifier.classes):
        raise InputError(
            f"The last linear layer of {classifier.name} does not give its logits, as a tree needs."
        )
    return Hierarchy.induce(weight, classifier.classes)


def tree_for(classifier: Classifier, given: Path | None) -> Hierarchy:
    """The given tree, else the one that the model was trained with, else its induced one."""
    source = given or classifier.tree
    return load_tree(source, classifier) if source else induced_tree(classifier)


def _holds(file: Path, hierarchy: Hierarchy, classifier: Classifier) -> bool:
    with suppress(InputError):
        return load_tree(file, classifier).digest() == hierarchy.digest()
    return False


def induce_tree(
    model: Any = DEFAULT_MODEL,
    *,
    weights: PathName | None = None,
    classes: PathName | Sequence[str] | None = None,
    prompt: str | None = None,
    input_size: Several = None,
    mean: Several = (),
    std: Several = (),
    tones: Several = None,
    output: PathName | None = None,
    draw: PathName | None = None,
    depth: int = 3,
    overwrite: bool = False,
    workspace: PathName | None = None,
) -> Output:
    """Cluster a model's classes. The result shows the top levels, and its `value` is the tree.

    Without `output`, a fine-tuned model shows the tree that it was trained with.

    >>> xaiwsol.nbdt.induce_tree(model, output="tree.json", draw="tree.svg").value.classes
    7
    """
    choice = ModelChoice.of(model, weights, classes, prompt, input_size, mean, std, tones)
    file, drawing, depth = path(output), path(draw), whole("--depth", depth)
    check_drawing(drawing)
    check_outputs(Stores(workspace), [file, drawing], choice.files)
    classifier = load_classifier(choice)
    for note in classifier.notes:
        messages.note(note)
    hierarchy = induced_tree(classifier) if file else tree_for(classifier, None)
    if file and classifier.tree:
        messages.note(
            "This is a new tree, from the trained weights. For the one that the model was trained "
            f"with, run `xaiwsol plot tree {classifier.tree.parent}`."
        )
    if file:
        is_taken = file.is_file() and not is_stream(file) and not overwrite
        if is_taken and not _holds(file, hierarchy, classifier):
            raise InputError(
                f"{file} holds something else. Choose another file, or add --overwrite."
            )
        if not is_taken:  # the same tree may have other names, the user's own among them
            hierarchy.save(file)
    if drawing:
        draw_tree(hierarchy, drawing)
    records = top_nodes(hierarchy, depth)
    rows = [
        ["  " * record["depth"] + record["node"], f"{record['classes']:,}"] for record in records
    ]
    return Output(
        records, [Table("The top of the tree", ["node", "classes"], rows)], value=hierarchy
    )


def plot_tree(tree: PathName, *, output: PathName, workspace: PathName | None = None) -> None:
    """Draw a tree file, an indented list or a `finetune` folder's tree, to `.svg` or `.html`.

    >>> _ = open("tree.txt", "w").write("pet\\n  cat\\n  dog\\ncar")
    >>> xaiwsol.nbdt.plot_tree("tree.txt", output="tree.html")
    """
    source, drawing = existing(tree), Path(output)
    source = existing(Checkpoints(source).tree_path) if source.is_dir() else source
    check_drawing(drawing)
    check_outputs(Stores(workspace), [drawing], [source])
    draw_tree(Hierarchy.load(source), drawing)
