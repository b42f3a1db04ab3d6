"""A training's identity, its record in `model.json`, and whether a folder goes on."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from xaiwsol.attribution.digest import value_hashes
from xaiwsol.attribution.program import Program
from xaiwsol.errors import InputError, some
from xaiwsol.models.checkpoint import Checkpoints
from xaiwsol.models.choice import ModelChoice
from xaiwsol.models.classifier import Classifier, Preprocessing
from xaiwsol.nbdt.hierarchy import Hierarchy
from xaiwsol.training.photos import Folders, Photos, files_of
from xaiwsol.training.settings import Settings

# The keys of a card's `inputs`.
_INPUTS = {
    "weights": "model",
    "tree": "tree",
    "training_photos": "training photos",
    "validation_photos": "validation photos",
    "network": "network",
    "photo_contents": "photo contents",
}
_UNRECORDED = "network", "photo_contents"  # by 0.2.0


@dataclass(frozen=True)
class TrainingIdentity:
    """All that decides a training's weights. A folder goes on only with the same."""

    settings: Settings
    preprocessing: Preprocessing
    classes: list[list[str]]
    weights: str
    tree: str | None
    training_photos: str | None  # their names and sizes
    validation_photos: str | None
    network: str | None
    photo_contents: str | None

    @classmethod
    def of(
        cls,
        classifier: Classifier,
        settings: Settings,
        hierarchy: Hierarchy | None,
        program: Program,
        photos: Photos,
    ) -> "TrainingIdentity":
        train, val = photos.train, photos.val
        paths = *files_of(train).values(), *files_of(val).values()
        return cls(
            settings,
            classifier.preprocessing,
            classifier.classes.names,
            classifier.weights_hash(),
            hierarchy.digest() if hierarchy else None,
            _listing(train),
            _listing(val) if val else None,
            value_hashes(program, classifier.module)[program.output],
            _hash([crc for crc in map(photos.checksums.get, paths) if crc is not None]),
        )

    @classmethod
    def from_card(cls, card: Mapping[str, Any]) -> "TrainingIdentity":
        return cls(
            Settings.from_record(card["recipe"]),
            Preprocessing.from_record(card["preprocessing"]),
            card["classes"],
            **{name: card["inputs"].get(key) for name, key in _INPUTS.items()},
        )

    def by_name(self) -> dict[str, Any]:
        """Each field, with the settings's among them."""
        return vars(self.settings) | {k: v for k, v in vars(self).items() if k != "settings"}

    def differences(self, stored: "TrainingIdentity") -> list[str]:
        old = stored.by_name()
        return [
            name.replace("_", " ")
            for name, value in self.by_name().items()
            if value != old[name] and not (name in _UNRECORDED and old[name] is None)
        ]

    def new_card(self, architecture: str) -> dict[str, Any]:
        by = "tree_accuracy" if any(self.settings.tree_weight) else "accuracy"
        return {
            "architecture": architecture,
            "preprocessing": self.preprocessing.record(),
            "recipe": self.settings.record(),
            "inputs": {key: getattr(self, name) for name, key in _INPUTS.items()},
            "best_by": self.validation_photos and by,
            "history": [],
            "classes": self.classes,
        }


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]


def _listing(folders: Folders) -> str:
    return _hash([(image, path.stat().st_size) for image, path in files_of(folders).items()])


def recorded_settings(checkpoints: Checkpoints) -> Settings | None:
    with suppress(InputError):
        return Settings.from_record(checkpoints.read_card()["recipe"])
    return None


def resumable(
    checkpoints: Checkpoints,
    identity: TrainingIdentity,
    model: ModelChoice,
    tree: Path | None,
    overwrite: bool,
) -> dict[str, Any] | None:
    """The card of the training to go on with, if there is one."""
    source = Checkpoints.named_by(str(model.weights or model.spec))
    if source and source[0].folder.resolve() == checkpoints.folder.resolve():
        raise InputError(
            f"{checkpoints.folder} holds the model to start from. Choose another folder for -o."
        )
    if foreign := [p for p in checkpoints.foreign_files() if not is_same_file(p, tree)]:
        raise InputError(
            f"{foreign[0]} was not written by `finetune`, which would replace it. Choose another "
            "folder for -o."
        )
    if overwrite:
        return None
    if not checkpoints.card_path.exists():
        if checkpoints.epoch_paths():
            raise InputError(
                f"{checkpoints.folder} holds checkpoints but no model.json. Choose another "
                "folder, or add --overwrite."
            )
        return None
    card = checkpoints.read_card()
    stored, settings = TrainingIdentity.from_card(card), identity.settings
    if settings.is_constant and settings.epochs >= len(card["history"]) > 0:
        stored = replace(stored, settings=replace(stored.settings, epochs=settings.epochs))
    if differing := identity.differences(stored):
        raise InputError(
            f"{checkpoints.folder} holds a training with other settings ({some(differing, 9)}). "
            "Choose another folder, or start again with --overwrite."
        )
    return card


def is_same_file(path: Path, tree: Path | None) -> bool:
    """Whether --tree names this file. The folder's tree may be an input, and is then kept."""
    return bool(tree and path.exists() and tree.samefile(path))
