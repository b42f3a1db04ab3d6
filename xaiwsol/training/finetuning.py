"""`finetune`: class folders in, a folder of checkpoints out."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from xaiwsol import messages
from xaiwsol.attribution.program import record
from xaiwsol.data.classes import WORDNET_ID, Classes
from xaiwsol.data.folders import Labelled, class_folders
from xaiwsol.distributed import ALONE, World
from xaiwsol.errors import InputError, UsageError, some
from xaiwsol.files import check_space, sweep
from xaiwsol.memory import keep_freed_memory
from xaiwsol.models.checkpoint import Checkpoints, State, load_state
from xaiwsol.models.classifier import Classifier
from xaiwsol.models.devices import choose_device, free_memory, out_of_memory
from xaiwsol.models.final_layer import replace_final_layer
from xaiwsol.models.loading import load_classifier
from xaiwsol.nbdt import Hierarchy, TreeLoss
from xaiwsol.nbdt.trees import load_tree, tree_for
from xaiwsol.threads import processes_here
from xaiwsol.training.card import Folders, Training, TrainingIdentity, is_given_tree, resumable
from xaiwsol.training.final_layer import FinalLayerFit
from xaiwsol.training.loader import Loader, split
from xaiwsol.training.replica import LEAST_SHARE
from xaiwsol.training.settings import Settings, default_batch_size, default_lr
from xaiwsol.training.trainer import Trainer, joint_loss

SAVE_SECONDS = 60
_HEAD_PHOTOS = 50_000  # the most whose features are held to fit a new head
_CHECK_PHOTOS = 5_000  # of the training photos, where there are none for validation
_CPU_CHUNK_BYTES = 2 * 2**30


@out_of_memory("Free it of other programs, or use a smaller --batch-size or --input-size.")
def finetune(asked: Training, world: World = ALONE) -> tuple[dict[str, Any], int]:
    """Train, or go on training. Return the folder's card and its best epoch.

    Only the world's leader reads and writes the output folder.
    """
    train = class_folders(asked.train)
    val = class_folders(asked.val) if asked.val else None
    if strangers := [name for name in val or () if name not in train]:
        raise InputError(f"{asked.val} has classes that {asked.train} lacks: {some(strangers)}.")
    device = _device(asked.device, world)
    keep_freed_memory()
    torch.backends.cudnn.deterministic = True
    classifier = load_classifier(asked.model, for_training=True)
    for note in classifier.notes:
        messages.note(note)
    if not (keeps_final_layer := _has_classes(classifier, list(train))):
        classifier = replace(classifier, classes=Classes([[name] for name in train]), tree=None)
    hierarchy = world.from_first(lambda: load_tree(asked.tree, classifier) if asked.tree else None)

    loader = Loader(
        _labelled(train, classifier),
        classifier.preprocessing,
        device,
        cache(lambda cause: messages.warn(f"{cause} It is left out.")),
    )
    check = replace(
        loader, photos=_labelled(val, classifier) if val else _spread(loader.photos, _CHECK_PHOTOS)
    )
    batch_size = asked.batch_size or default_batch_size(len(loader))
    settings = Settings(
        asked.epochs,
        batch_size,
        asked.lr or default_lr(batch_size),
        asked.seed,
        asked.plain_weight,
        asked.tree_weight,
    )
    identity = TrainingIdentity.of(classifier, settings, hierarchy, train, val, world)
    for name, value in identity.by_name().items():
        world.agree(name.replace("_", " "), value)
    card = identity.new_card(classifier.architecture)
    checkpoints = Checkpoints(asked.output)
    resumed = world.from_first(lambda: resumable(checkpoints, identity, asked))
    module = classifier.module.to(device)
    card["history"] = resumed["history"] if resumed else []
    if world.is_first and (left := asked.epochs + 1 - len(card["history"])):
        sweep(asked.output)
        check_space(asked.output, (left + 4) * sum(t.nbytes for t in module.state_dict().values()))
    fitting = min(world.gather(_chunk_size(classifier, device)))
    card["chunk"] = chunk = min(fitting, resumed["chunk"]) if resumed else fitting

    if resumed:
        if not keeps_final_layer:
            replace_final_layer(module, len(train))
        hierarchy = world.from_first(lambda: load_tree(checkpoints.tree_path, classifier))
    elif keeps_final_layer:
        hierarchy = hierarchy or world.from_first(lambda: tree_for(classifier, None))
    else:
        hierarchy = _fit_final_layer(classifier, hierarchy, settings, loader, chunk, world)
    trainer = Trainer(module, hierarchy, settings, loader, chunk, world)
    if resumed:
        way_out = "start again with --overwrite"
        trainer.restore(world.from_first(lambda: load_state(checkpoints.resume_path, way_out)))
        messages.note(f"Going on from step {trainer.step:,}.")
    elif world.is_first:
        checkpoints.clear()
        checkpoints.save(checkpoints.resume_path, trainer.state())
        if not is_given_tree(checkpoints.tree_path, asked):
            hierarchy.save(checkpoints.tree_path)
    if world.is_first:
        checkpoints.write_card(card)
    shared = f", shared by {world.size} processes" if world.size > 1 else ""
    messages.note(f"{len(loader):,} photos in batches of {batch_size} on {device}{shared}.")
    if world.size > max(1, batch_size // LEAST_SHARE):
        messages.note(f"Some have nothing to do below --batch-size {LEAST_SHARE * world.size}.")
    for epoch in range(len(card["history"]), settings.epochs + 1):
        _train_epoch(trainer, epoch, checkpoints)
        _close_epoch(trainer, check, card, checkpoints)
    return card, world.from_first(checkpoints.best_epoch)


def _device(name: str | None, world: World) -> torch.device:
    device = choose_device(name, world)
    if device.type == "cuda" and processes_here() > (
        1 if name and ":" in name else torch.cuda.device_count()
    ):
        raise UsageError(
            "Each process needs a GPU of its own. Check --nproc-per-node and --device."
        )
    return device


def _fit_final_layer(
    classifier: Classifier,
    given: Hierarchy | None,
    settings: Settings,
    loader: Loader,
    chunk: int,
    world: World,
) -> Hierarchy:
    """Give the module a head for the folders' classes, and return its tree."""
    messages.note(f"The folders are not the classes of {classifier.name}, so a new head is fitted.")
    sample = replace(loader, photos=_spread(loader.photos, _HEAD_PHOTOS))
    batches = _batches(sample, chunk, "Fitting the head", world)
    head = FinalLayerFit(classifier.module, len(classifier.classes), batches, world)
    head.fit(F.cross_entropy)
    hierarchy = given or world.from_first(lambda: tree_for(classifier, None))
    beta, omega = settings.weights(0)
    if omega:  # a few steps of SGD would not bring it to agree with its tree
        head.fit(partial(joint_loss, TreeLoss(hierarchy), beta, omega))
    return hierarchy


def _train_epoch(trainer: Trainer, epoch: int, checkpoints: Checkpoints) -> None:
    saved, end = time.monotonic(), epoch * trainer.steps_in_epoch
    if trainer.step >= end:
        return
    with messages.progress(f"Epoch {epoch}", end - trainer.step) as advance:
        for _ in trainer.epoch():
            due = trainer.step == end or time.monotonic() - saved > SAVE_SECONDS
            if due and trainer.world.is_first:
                checkpoints.save(checkpoints.resume_path, trainer.state())
                saved = time.monotonic()
            advance(1)


def _close_epoch(
    trainer: Trainer, check: Loader, card: dict[str, Any], checkpoints: Checkpoints
) -> None:
    epoch = len(card["history"])
    result = trainer.evaluate(
        _batches(check, trainer.chunk, f"Checking epoch {epoch}", trainer.world)
    )
    train_loss = trainer.loss_sum / trainer.steps_in_epoch if epoch else None
    card["history"].append({"epoch": epoch, **asdict(result), "train_loss": train_loss})
    if trainer.world.is_first:
        checkpoints.save(checkpoints.epoch_path(epoch), State(trainer.module.state_dict(), {}))
        checkpoints.write_card(card)
    messages.note(
        f"Epoch {epoch}: loss {result.loss:.3f}, accuracy {result.accuracy:.2f} %, tree "
        f"accuracy {result.tree_accuracy:.2f} %."
    )


def _batches(
    loader: Loader, size: int, task: str, world: World
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """This process's photos. The shares are uneven, as padding them would count photos twice."""
    rows = np.array_split(np.arange(len(loader)), world.size)[world.rank]
    with messages.progress(task, len(rows)) as advance:
        for inputs, labels in loader.batches(split(rows, size)):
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
    if device.type != "cuda":
        return int(np.clip(_CPU_CHUNK_BYTES // each, 8, 256))
    # A power of two, so that a resumed job finds the same size although free memory varies.
    return 2 ** int(np.log2(np.clip(0.8 * free_memory(device) / each, 8, 256)))
