"""What `finetune` is asked to do, its record in `model.json`, and whether a folder goes on."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xaiwsol.errors import InputError, some
from xaiwsol.models.checkpoint import Checkpoints
from xaiwsol.models.choice import ModelChoice
from xaiwsol.models.classifier import Classifier
from xaiwsol.nbdt import Hierarchy
from xaiwsol.nbdt.recipe import Recipe

Folders = Mapping[str, Mapping[str, Path]]


@dataclass(frozen=True)
class Training:
    train: Path
    val: Path | None
    model: ModelChoice
    tree: Path | None
    epochs: int
    batch_size: int | None
    lr: float | None
    seed: int
    plain_weight: tuple[float, float]
    tree_weight: tuple[float, float]
    device: str | None
    output: Path
    overwrite: bool


def _listing(folders: Folders | None) -> str | None:
    if folders is None:
        return None
    files = [
        (image, path.stat().st_size)
        for photos in folders.values()
        for image, path in photos.items()
    ]
    return hashlib.sha256(repr(files).encode()).hexdigest()[:24]


def new_card(
    asked: Training,
    classifier: Classifier,
    recipe: Recipe,
    hierarchy: Hierarchy | None,
    train: Folders,
    val: Folders | None,
) -> dict[str, Any]:
    return {
        "architecture": classifier.architecture,
        "preprocessing": classifier.preprocessing.record(),
        "recipe": {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in vars(recipe).items()
        },
        "inputs": {
            "model": classifier.weights_hash(),
            "tree": hierarchy and hierarchy.digest(),
            "training photos": _listing(train),
            "validation photos": _listing(val),
        },
        "best_by": val and ("tree_accuracy" if any(recipe.tree_weight) else "accuracy"),
        "history": [],
        "classes": classifier.classes.names,
    }


def resumable(
    checkpoints: Checkpoints, card: Mapping[str, Any], recipe: Recipe, asked: Training
) -> dict[str, Any] | None:
    """The card of the training to go on with, if there is one."""
    source = Checkpoints.named_by(str(asked.model.weights or asked.model.spec))
    if source and source[0].folder.resolve() == asked.output.resolve():
        raise InputError(
            f"{asked.output} holds the model to start from. Choose another folder for -o."
        )
    if asked.overwrite:
        return None
    if not checkpoints.card_path.exists():
        foreign_tree = (
            checkpoints.tree_path.exists()
            and not checkpoints.resume_path.exists()
            and not (asked.tree and asked.tree.samefile(checkpoints.tree_path))
        )
        if foreign_tree or any(asked.output.glob("epoch-*.safetensors")):
            raise InputError(
                f"{asked.output} holds a tree or checkpoints but no model.json. Choose another "
                "folder, or add --overwrite."
            )
        return None
    old = checkpoints.read_card()
    differing = [
        key
        for part in ("recipe", "inputs")
        for key in card[part]
        if card[part][key] != old[part][key]
    ]
    if "epochs" in differing and recipe.is_constant and recipe.epochs >= len(old["history"]) > 0:
        differing.remove("epochs")
    if differing:
        raise InputError(
            f"{asked.output} holds a training with other settings ({some(differing)}). Choose "
            "another folder, or start again with --overwrite."
        )
    return old
