"""`finetune`: class folders in, a folder of checkpoints out."""

import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from xaiwsol.attribution.program import record
from xaiwsol.data.classes import WORDNET_ID, Classes
from xaiwsol.data.folders import Labelled, class_folders
from xaiwsol.errors import InputError, some
from xaiwsol.files import check_space
from xaiwsol.jobs.monitor import Monitor
from xaiwsol.jobs.trees import load_tree, tree_for
from xaiwsol.memory import keep_freed_memory
from xaiwsol.models.checkpoint import Checkpoints, State, load_state, save_state
from xaiwsol.models.choice import ModelChoice
from xaiwsol.models.classifier import Classifier
from xaiwsol.models.devices import choose_device
from xaiwsol.models.heads import replace_head
from xaiwsol.models.loading import load_classifier
from xaiwsol.nbdt import Hierarchy, TreeLoss
from xaiwsol.nbdt.feed import Feed, split
from xaiwsol.nbdt.head import HeadFit
from xaiwsol.nbdt.recipe import Recipe, default_batch_size, default_lr
from xaiwsol.nbdt.training import Trainer, joint_loss

SAVE_SECONDS = 60
_HEAD_PHOTOS = 50_000  # the most whose features are held to fit a new head
_CHECK_PHOTOS = 5_000  # of the training photos, where there are none for validation
_CPU_CHUNK_BYTES = 2 * 2**30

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


def finetune(asked: Training, monitor: Monitor) -> tuple[dict[str, Any], int]:
    """Train, or go on training. Return the folder's card and its best epoch."""
    train = class_folders(asked.train)
    val = class_folders(asked.val) if asked.val else None
    if strangers := [name for name in val or () if name not in train]:
        raise InputError(f"{asked.val} has classes that {asked.train} lacks: {some(strangers)}.")
    device = choose_device(asked.device)
    keep_freed_memory()
    torch.backends.cudnn.deterministic = True
    start = load_classifier(asked.model)
    keeps_head = _has_classes(start, list(train))
    classifier = (
        start
        if keeps_head
        else replace(start, classes=Classes([[name] for name in train]), tree=None)
    )
    hierarchy = load_tree(asked.tree, classifier) if asked.tree else None

    feed = Feed(
        _labelled(train, classifier),
        classifier.preprocessing,
        device,
        cache(lambda cause: monitor.note(f"{cause} It is left out.")),
    )
    check = replace(
        feed, photos=_labelled(val, classifier) if val else _spread(feed.photos, _CHECK_PHOTOS)
    )
    batch_size = asked.batch_size or default_batch_size(len(feed))
    recipe = Recipe(
        asked.epochs,
        batch_size,
        asked.lr or default_lr(batch_size),
        asked.seed,
        asked.plain_weight,
        asked.tree_weight,
    )
    card = _card(asked, classifier, recipe, hierarchy, train, val)
    checkpoints = Checkpoints(asked.output)
    resumed = _resumable(checkpoints, card, recipe, asked)
    module = classifier.module.to(device)
    weight_bytes = sum(tensor.nbytes for tensor in module.state_dict().values())
    check_space(
        asked.output, weight_bytes * (asked.epochs + 5 - len(resumed["history"] if resumed else ()))
    )

    if resumed:
        card |= {key: resumed[key] for key in ("history", "chunk")}
        if not keeps_head:
            replace_head(module, len(train))
        hierarchy = load_tree(checkpoints.tree_path, classifier)
    else:
        card["chunk"] = _chunk_size(classifier, device)
        if not keeps_head:
            monitor.note(
                f"The folders are not the classes of {start.name}, so a new head is fitted."
            )
            sample = replace(feed, photos=_spread(feed.photos, _HEAD_PHOTOS))
            head = HeadFit(
                module, len(train), _batches(sample, card["chunk"], "Fitting the head", monitor)
            )
            head.fit(F.cross_entropy)
        hierarchy = hierarchy or tree_for(classifier, None)
        beta, omega = recipe.weights(0)
        if not keeps_head and omega:  # a few steps of SGD would not bring it to agree with its tree
            head.fit(partial(joint_loss, TreeLoss(hierarchy), beta, omega))

    trainer = Trainer(module, hierarchy, recipe, feed, card["chunk"])
    if resumed:
        trainer.restore(load_state(checkpoints.resume_path))
        monitor.note(f"Going on from step {trainer.step:,}.")
    else:
        checkpoints.clear()
        save_state(checkpoints.resume_path, trainer.state())
        hierarchy.save(checkpoints.tree_path)
    checkpoints.write_card(card)
    monitor.note(f"{len(feed):,} photos in batches of {recipe.batch_size} on {device}.")
    for epoch in range(len(card["history"]), recipe.epochs + 1):
        if trainer.step < epoch * trainer.steps_in_epoch:
            _train_epoch(trainer, epoch, checkpoints, monitor)
        result = trainer.evaluate(
            _batches(check, card["chunk"], f"Checking epoch {epoch}", monitor)
        )
        train_loss = trainer.loss_sum / trainer.steps_in_epoch if epoch else None
        card["history"].append({"epoch": epoch, **asdict(result), "train_loss": train_loss})
        save_state(checkpoints.epoch_path(epoch), State(module.state_dict(), {}))
        checkpoints.write_card(card)
        monitor.note(
            f"Epoch {epoch}: loss {result.loss:.3f}, accuracy {result.accuracy:.2f} %, tree "
            f"accuracy {result.tree_accuracy:.2f} %."
        )
    return card, checkpoints.best_epoch()


def _train_epoch(trainer: Trainer, epoch: int, checkpoints: Checkpoints, monitor: Monitor) -> None:
    saved, end = time.monotonic(), epoch * trainer.steps_in_epoch
    with monitor.progress(f"Epoch {epoch}", end - trainer.step) as advance:
        for _ in trainer.epoch():
            if trainer.step == end or time.monotonic() - saved > SAVE_SECONDS:
                save_state(checkpoints.resume_path, trainer.state())
                saved = time.monotonic()
            advance(1)


def _batches(
    feed: Feed, size: int, task: str, monitor: Monitor
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    with monitor.progress(task, len(feed)) as advance:
        for inputs, labels in feed.batches(split(np.arange(len(feed)), size)):
            if len(labels):
                yield inputs, labels
            advance(len(labels))


def _has_classes(classifier: Classifier, folders: Sequence[str]) -> bool:
    """Whether the folders are WordNet ids that the model knows, or exactly its own classes."""
    classes = classifier.classes
    if all(WORDNET_ID.fullmatch(name) and classes.find(name) for name in folders):
        return True
    if len(folders) < 2:
        raise InputError(f"A new head needs two classes or more, and there is only {folders[0]}.")
    found = [classes.meanings(name) for name in folders]
    return sorted(found) == [[index] for index in range(len(classes))]


def _labelled(folders: Folders, classifier: Classifier) -> list[Labelled]:
    labels = {name: classifier.classes.index(name) for name in folders}
    return [
        Labelled(path, labels[name]) for name, photos in folders.items() for path in photos.values()
    ]


def _spread(photos: Sequence[Labelled], most: int) -> Sequence[Labelled]:
    """About `most` photos at the most, with every class among them."""
    stride = -(-len(photos) // most)
    return [
        p for row, p in enumerate(photos) if row % stride == 0 or p.label != photos[row - 1].label
    ]


def _chunk_size(classifier: Classifier, device: torch.device) -> int:
    """How many photos' activations fit the memory at once."""
    program = record(classifier.module, classifier.preprocessing.blank().to(device))
    if program.squash:
        raise InputError(
            f"The model ends in a {program.squash}, and training needs its logits. Remove that "
            "step."
        )
    each = 4 * sum(shape.numel() for shape in program.shapes)
    budget = torch.cuda.mem_get_info(device)[0] * 0.8 if device.type == "cuda" else _CPU_CHUNK_BYTES
    return int(np.clip(budget // each, 8, 256))


def _listing(folders: Folders | None) -> str | None:
    if folders is None:
        return None
    files = [
        (image, path.stat().st_size)
        for photos in folders.values()
        for image, path in photos.items()
    ]
    return hashlib.sha256(repr(files).encode()).hexdigest()[:24]


def _card(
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


def _resumable(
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
