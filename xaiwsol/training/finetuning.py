"""`finetune`: class folders in, a folder of checkpoints out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

from xaiwsol import messages
from xaiwsol.arguments import PathName, Several, existing, number, schedule, whole
from xaiwsol.data.classes import WORDNET_ID, Classes
from xaiwsol.data.folders import Labelled, class_folders
from xaiwsol.distributed import World, joined
from xaiwsol.errors import InputError, UsageError, some
from xaiwsol.files import check_space, sweep
from xaiwsol.models.checkpoint import Checkpoints, load_state
from xaiwsol.models.choice import DEFAULT_MODEL, ModelChoice
from xaiwsol.models.classifier import Classifier
from xaiwsol.models.devices import out_of_memory, repeatable, training_device
from xaiwsol.models.final_layer import replace_final_layer
from xaiwsol.models.loading import load_classifier
from xaiwsol.nbdt.hierarchy import Hierarchy
from xaiwsol.nbdt.objective import TreeObjective
from xaiwsol.nbdt.trees import load_tree, tree_for
from xaiwsol.report.output import Output, check_format
from xaiwsol.runs.outputs import check_outputs
from xaiwsol.runs.store.stores import Stores
from xaiwsol.training.card import Folders, TrainingIdentity, is_same_file, resumable
from xaiwsol.training.epochs import chunk_size, run_epochs, shared_batches
from xaiwsol.training.final_layer import FinalLayerFit
from xaiwsol.training.history import history_table
from xaiwsol.training.loader import Loader
from xaiwsol.training.settings import Settings, default_batch_size, default_lr
from xaiwsol.training.trainer import Trainer

_FITTING_PHOTOS = 50_000  # the most whose features are held to fit a new final layer
_CHECK_PHOTOS = 5_000  # of the training photos, where there are none for validation


@out_of_memory("Free it of other programs, or use a smaller --batch-size or --input-size.")
def finetune(
    train: PathName,
    *,
    output: PathName,
    val: PathName | None = None,
    model: Any = DEFAULT_MODEL,
    weights: PathName | None = None,
    classes: PathName | Sequence[str] | None = None,
    prompt: str | None = None,
    input_size: Several = None,
    mean: Several = (),
    std: Several = (),
    tones: Several = None,
    tree: PathName | None = None,
    tree_weight: Several = 1,
    plain_weight: Several = 1,
    epochs: int = 14,
    batch_size: int | None = None,
    lr: float | None = None,
    seed: int = 0,
    device: Any = None,
    format: str = "table",
    overwrite: bool = False,
    workspace: PathName | None = None,
) -> Output:
    """Fine-tune a copy of the model on class folders, or go on with it. Each record is an epoch.

    The `output` folder is then a `model`, or for a module of your own its `weights`. A weight is a
    number or `(start, end)`. Under torchrun, every process must make this call.

    >>> history = xaiwsol.training.finetune("train", model=model, epochs=1, output="tuned")
    >>> [record["epoch"] for record in history.records()]
    [0, 1]
    >>> xaiwsol.attribute(model, "train/red/0.png", "gradcam", 4, weights="tuned").names
    ['red']
    """
    choice = ModelChoice.of(model, weights, classes, prompt, input_size, mean, std, tones)
    folder, format = Path(output), check_format(format)
    roots = existing(train, "folder"), existing(val, "folder")
    check_outputs(Stores(workspace), [folder], photos=roots, are_folders=True)
    training, validation = (class_folders(root) if root else {} for root in roots)
    if strangers := [name for name in validation if name not in training]:
        raise InputError(f"{val} has classes that {train} lacks: {some(strangers)}.")
    photos = sum(map(len, training.values()))
    size = whole("--batch-size", batch_size, 2) or default_batch_size(photos)
    if lr is not None and number("--lr", lr) <= 0:
        raise UsageError("--lr takes a number above 0.")
    settings = Settings(
        whole("--epochs", epochs, 0),
        size,
        float(lr or default_lr(size)),
        whole("--seed", seed, 0),
        schedule("--plain-weight", plain_weight),
        schedule("--tree-weight", tree_weight),
    )
    with joined() as world, repeatable(place := training_device(device, world)):
        checkpoints, given = Checkpoints(folder), existing(tree)
        card = _train(
            choice, given, training, validation, settings, checkpoints, overwrite, place, world
        )
        best = world.from_first(checkpoints.best_epoch)
    return Output(card["history"], [history_table(card, best, folder)], format)


def _train(
    choice: ModelChoice,
    tree: Path | None,
    train: Folders,
    val: Folders,
    settings: Settings,
    checkpoints: Checkpoints,
    overwrite: bool,
    device: torch.device,
    world: World,
) -> dict[str, Any]:
    """Return the folder's card. Only the first process reads and writes the folder."""
    classifier = load_classifier(choice, for_training=True)
    for note in classifier.notes:
        messages.note(note)
    if not (keeps_final_layer := _has_classes(classifier, list(train))):
        classifier = replace(classifier, classes=Classes([[name] for name in train]), tree=None)
    hierarchy = world.from_first(lambda: load_tree(tree, classifier) if tree else None)
    unreadable = cache(lambda cause: messages.warn(f"{cause} It is left out."))
    loader = Loader(_labelled(train, classifier), classifier.preprocessing, device, unreadable)
    check = (
        replace(loader, photos=_labelled(val, classifier)) if val else loader.spread(_CHECK_PHOTOS)
    )

    identity = TrainingIdentity.of(classifier, settings, hierarchy, train, val, world)
    for name, value in identity.by_name().items():
        world.agree(name.replace("_", " "), value)
    card = identity.new_card(classifier.architecture)
    resumed = world.from_first(lambda: resumable(checkpoints, identity, choice, tree, overwrite))
    module = classifier.module.to(device)
    card["history"] = resumed["history"] if resumed else []
    if world.is_first and (left := settings.epochs + 1 - len(card["history"])):
        sweep(checkpoints.folder)
        size = sum(tensor.nbytes for tensor in module.state_dict().values())
        check_space(checkpoints.folder, (left + 4) * size)
    fitting = min(world.gather(chunk_size(classifier, device)))
    card["chunk"] = chunk = min(fitting, resumed["chunk"]) if resumed else fitting

    if resumed:
        if not keeps_final_layer:
            replace_final_layer(module, len(train))
        hierarchy = world.from_first(lambda: load_tree(checkpoints.tree_path, classifier))
    elif keeps_final_layer:
        hierarchy = hierarchy or world.from_first(lambda: tree_for(classifier, None))
    else:
        hierarchy = _fit_final_layer(classifier, hierarchy, settings, loader, chunk, world)
    objective = TreeObjective(hierarchy, settings.weights)
    trainer = Trainer(module, objective, settings, loader, chunk, world)
    if resumed:
        way_out = "start again with --overwrite"
        trainer.restore(world.from_first(lambda: load_state(checkpoints.resume_path, way_out)))
        messages.note(f"Going on from step {trainer.step:,}.")
    elif world.is_first:
        checkpoints.clear()
        checkpoints.save(checkpoints.resume_path, trainer.state())
        if not is_same_file(checkpoints.tree_path, tree):
            hierarchy.save(checkpoints.tree_path)
    run_epochs(trainer, check, card, checkpoints)
    return card


def _fit_final_layer(
    classifier: Classifier,
    given: Hierarchy | None,
    settings: Settings,
    loader: Loader,
    chunk: int,
    world: World,
) -> Hierarchy:
    """Give the module a final layer for the folders' classes, and return its tree."""
    messages.note(f"The folders are not the classes of {classifier.name}, so a new head is fitted.")
    batches = shared_batches(loader.spread(_FITTING_PHOTOS), chunk, "Fitting the head", world)
    fitting = FinalLayerFit(classifier.module, len(classifier.classes), batches, world)
    fitting.fit(F.cross_entropy)
    hierarchy = given or world.from_first(lambda: tree_for(classifier, None))
    if settings.weights(0)[1]:  # a few steps of SGD would not bring it to agree with its tree
        fitting.fit(TreeObjective(hierarchy, settings.weights).loss)
    return hierarchy


def _has_classes(classifier: Classifier, folders: Sequence[str]) -> bool:
    """Whether the folders are WordNet ids that the model knows, or exactly its own classes."""
    classes = classifier.classes
    if all(WORDNET_ID.fullmatch(name) and classes.find(name) for name in folders):
        return True
    if len(folders) < 2:
        raise InputError(f"A new head needs two classes or more, and there is only {folders[0]}.")
    return sorted(map(classes.meanings, folders)) == [[index] for index in range(len(classes))]


def _labelled(folders: Folders, classifier: Classifier) -> list[Labelled]:
    labels = {name: classifier.classes.index(name) for name in folders}
    return [Labelled(path, labels[name]) for name in folders for path in folders[name].values()]
