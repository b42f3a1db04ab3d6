"""Running a trainer epoch by epoch, with checks and checkpoints."""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from xaiwsol import messages
from xaiwsol.attribution.program import record
from xaiwsol.distributed import World
from xaiwsol.errors import InputError
from xaiwsol.models.checkpoint import Checkpoints, State
from xaiwsol.models.classifier import Classifier
from xaiwsol.models.devices import free_memory
from xaiwsol.training.loader import Loader, split
from xaiwsol.training.replica import LEAST_SHARE, busy_processes
from xaiwsol.training.settings import PAPERS_RATE
from xaiwsol.training.trainer import Trainer, diverged

SAVE_SECONDS = 60
_CPU_CHUNK_BYTES = 2**30


def run_epochs(
    trainer: Trainer, check: Loader, card: dict[str, Any], checkpoints: Checkpoints
) -> None:
    """Train the epochs that the card's history lacks, and add each one's figures on `check`."""
    world, loader, size = trainer.world, trainer.loader, trainer.settings.batch_size
    if world.is_first:
        checkpoints.write_card(card)
    shared = f", shared by {world.size} processes" if world.size > 1 else ""
    messages.note(f"{len(loader):,} photos in batches of {size} on {loader.device}{shared}.")
    if busy_processes(size, world) < world.size:
        messages.note(f"Some have nothing to do below --batch-size {LEAST_SHARE * world.size}.")
    for epoch in range(len(card["history"]), trainer.settings.epochs + 1):
        _train_epoch(trainer, epoch, checkpoints)
        batches = shared_batches(check, trainer.chunk, f"Checking epoch {epoch}", world)
        figures = trainer.evaluate(batches)
        train_loss = trainer.loss_sum / trainer.steps_in_epoch if epoch else None
        if train_loss is not None:
            _check_course(train_loss, figures["accuracy"], card)
        card["history"].append({"epoch": epoch, **figures, "train_loss": train_loss})
        if world.is_first:
            checkpoints.save(checkpoints.epoch_path(epoch), State(trainer.module.state_dict(), {}))
            checkpoints.write_card(card)
        shares = (f"{k.replace('_', ' ')} {v:.2f} %" for k, v in figures.items() if "accuracy" in k)
        messages.note(f"Epoch {epoch}: loss {figures['loss']:.3f}, {', '.join(shares)}.")


def _check_course(loss: float, accuracy: float, card: dict[str, Any]) -> None:
    """The training loss can also stay finite while it explodes, or while the network dies."""
    first, classes = card["history"][0], len(card["classes"])
    weight = sum(max(card["recipe"][name]) for name in ("plain_weight", "tree_weight"))
    has_exploded = loss > 100 * max(first["loss"], weight * math.log(classes))
    was_good = first["accuracy"] >= min(90, 300 / classes)
    # At a usual rate, such a fall is only the batch norms' statistics settling.
    is_fast = card["recipe"]["lr"] >= 10 * PAPERS_RATE
    has_died = (
        is_fast and was_good and accuracy <= 120 / classes and loss >= 0.9 * math.log(classes)
    )
    if has_exploded or has_died:
        raise diverged(
            f"in epoch {len(card['history'])}, the loss is {loss:.3g} and the accuracy "
            f"{accuracy:.1f} %, from {first['loss']:.3g} and {first['accuracy']:.1f} %"
        )


def _train_epoch(trainer: Trainer, epoch: int, checkpoints: Checkpoints) -> None:
    saved, end = time.monotonic(), epoch * trainer.steps_in_epoch
    if trainer.step >= end:
        return
    for _ in messages.tracked(trainer.epoch(), f"Epoch {epoch}", end - trainer.step):
        due = trainer.step == end or time.monotonic() - saved > SAVE_SECONDS
        if due and trainer.world.is_first:
            checkpoints.save(checkpoints.resume_path, trainer.state())
            saved = time.monotonic()


def shared_batches(
    loader: Loader, size: int, task: str, world: World
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """This process's photos. The shares are uneven, as padding them would count photos twice."""
    rows = np.array_split(np.arange(len(loader)), world.size)[world.rank]
    with messages.progress(task, len(rows)) as advance:
        for inputs, labels in loader.batches(split(rows, size)):
            if len(labels):
                yield inputs, labels
            advance(len(labels))


def chunk_size(classifier: Classifier, device: torch.device) -> int:
    """How many photos' activations fit the memory at once."""
    program = record(classifier.module, classifier.preprocessing.blank().to(device))
    if program.final_activation:
        raise InputError(
            f"The model ends in a {program.final_activation}, and training needs its logits. "
            "Remove that step."
        )
    each = 4 * sum(shape.numel() for shape in program.shapes)
    if device.type != "cuda":
        return int(np.clip(_CPU_CHUNK_BYTES // each, 8, 256))
    # A power of two, so that a resumed job finds the same size although free memory varies.
    return 2 ** int(np.log2(np.clip(0.8 * free_memory(device) / each, 8, 256)))
