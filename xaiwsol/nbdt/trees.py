"""`induce-tree`, and finding the tree that belongs to a model."""

from pathlib import Path

from xaiwsol import messages
from xaiwsol.errors import InputError
from xaiwsol.files import is_stream
from xaiwsol.models.checkpoint import Checkpoints
from xaiwsol.models.choice import ModelChoice
from xaiwsol.models.classifier import Classifier
from xaiwsol.models.final_layer import final_layer
from xaiwsol.models.loading import load_classifier
from xaiwsol.nbdt import Hierarchy


def load_tree(path: Path, classifier: Classifier) -> Hierarchy:
    return Hierarchy.load(
        Checkpoints(path).tree_path if path.is_dir() else path, classifier.classes
    )


def induced_tree(classifier: Classifier) -> Hierarchy:
    weight = final_layer(classifier.module).weight
    if len(weight) != len(classifier.classes):
        raise InputError(
            f"The last linear layer of {classifier.name} does not give its logits, as a tree needs."
        )
    return Hierarchy.induce(weight, classifier.classes)


def tree_for(classifier: Classifier, path: Path | None) -> Hierarchy:
    """The given tree, else the one that the model was trained with, else its induced one."""
    path = path or classifier.tree
    return load_tree(path, classifier) if path else induced_tree(classifier)


def induce_tree(model: ModelChoice, output: Path, overwrite: bool) -> Hierarchy:
    classifier = load_classifier(model)
    for note in classifier.notes:
        messages.note(note)
    hierarchy = induced_tree(classifier)
    is_file = output.exists() and not is_stream(output)
    if not overwrite and is_file and output.read_bytes() != hierarchy.as_json().encode():
        raise InputError(f"{output} holds something else. Choose another file, or add --overwrite.")
    hierarchy.save(output)
    return hierarchy
