"""`finetune`: labelled photos in, a folder of checkpoints out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

from xaiwsol import messages
from xaiwsol.arguments import (
    PathName,
    Several,
    existing,
    number,
    one_of,
    parameters,
    schedule,
    whole,
)
from xaiwsol.attribution.layers import Layers
from xaiwsol.attribution.program import record
from xaiwsol.data.classes import WORDNET_ID, Classes
from xaiwsol.data.folders import Labelled
from xaiwsol.distributed import World, joined
from xaiwsol.errors import InputError, UsageError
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
from xaiwsol.plugins import is_users_code
from xaiwsol.report.output import Output, check_format
from xaiwsol.runs.outputs import check_outputs
from xaiwsol.runs.store.stores import Stores
from xaiwsol.runs.truth import annotations_of
from xaiwsol.training.card import TrainingIdentity, is_same_file, recorded_settings, resumable
from xaiwsol.training.epochs import chunk_size, run_epochs, shared_batches
from xaiwsol.training.final_layer import FinalLayerFit
from xaiwsol.training.freezing import freeze_up_to, has_been_trained
from xaiwsol.training.history import history_table
from xaiwsol.training.loader import Loader
from xaiwsol.training.photos import Folders, Photos, files_of, find_photos
from xaiwsol.training.recipes import RECIPES, adl_layers, recipe_parameters
from xaiwsol.training.settings import Settings
from xaiwsol.training.trainer import Trainer

_FITTING_PHOTOS = 50_000  # the most whose features are held to fit a new final layer
_CHECK_PHOTOS = 5_000  # of the training photos, where there are none for validation


@out_of_memory("Free it of other programs, or use a smaller --batch-size or --input-size.")
def finetune(
    train: PathName,
    *,
    output: PathName,
    val: PathName | None = None,
    hold_out: float | None = None,
    annotations: PathName | None = None,
    labels: PathName | None = None,
    split: str | None = None,
    recipe: str = "nbdt",
    param: Mapping[str, Several] | Several = (),
    model: Any = DEFAULT_MODEL,
    weights: PathName | None = None,
    classes: PathName | Sequence[str] | None = None,
    prompt: str | None = None,
    input_size: Several = None,
    mean: Several = (),
    std: Several = (),
    tones: Several = None,
    tree: PathName | None = None,
    tree_weight: Several = None,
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
    """Fine-tune a copy of the model by a `recipe`, or go on with it. Each record is an epoch.

    `train` has a folder for each class, or the photos of `annotations`, whose split `val` may name.
    The `output` folder is then a `model`, or for a module of your own its `weights`. A weight is a
    number or `(start, end)`. Under torchrun, every process must make this call.

    >>> history = xaiwsol.training.finetune("train", model=model, epochs=1, output="tuned")
    >>> [record["epoch"] for record in history.records()]
    [0, 1]
    >>> xaiwsol.attribute(model, "train/red/0.png", "gradcam", 4, weights="tuned").names
    ['red']
    """
    choice = ModelChoice.of(model, weights, classes, prompt, input_size, mean, std, tones)
    folder, format, root = Path(output), check_format(format), existing(train, "folder")
    labelled = annotations_of(annotations, labels, split, None)
    is_split = labelled and isinstance(val, str) and val in ("train", "val", "test")
    validation: Any = val if is_split else existing(val, "folder")
    check_outputs(
        Stores(workspace),
        [folder],
        photos=[root, None if is_split else validation],
        are_folders=True,
    )
    recipe = one_of("recipe", recipe, RECIPES)
    if tree_weight is None:
        tree_weight = int(recipe == "nbdt")
    elif recipe != "nbdt" and any(schedule("--tree-weight", tree_weight)):
        raise UsageError("--tree-weight is for the recipe nbdt.")
    if lr is not None and number("--lr", lr) <= 0:
        raise UsageError("--lr takes a number above 0.")
    if hold_out is not None and (val or not number("--hold-out", hold_out, 0, 1)):
        raise UsageError("--hold-out takes a share such as 0.2, in place of --val.")
    settings = Settings(
        whole("--epochs", epochs, 0),
        whole("--batch-size", batch_size, 2) or 0,
        float(lr or 0),
        whole("--seed", seed, 0),
        schedule("--plain-weight", plain_weight),
        schedule("--tree-weight", tree_weight),
        "nbdt" if recipe == "plain" else recipe,
        recipe_parameters(recipe, parameters(param)),
        float(hold_out or 0),
    )
    with joined() as world, repeatable(place := training_device(device, world)):
        checkpoints, given = Checkpoints(folder), existing(tree)
        photos = find_photos(root, labelled, validation, settings.hold_out, settings.seed, world)
        card = _train(choice, given, photos, settings, checkpoints, overwrite, place, world)
        best = world.from_first(checkpoints.best_epoch)
    return Output(card["history"], [history_table(card, best, folder)], format)


def _train(
    choice: ModelChoice,
    tree: Path | None,
    photos: Photos,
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
    train, val = photos.train, photos.val
    recorded = None if overwrite else world.from_first(lambda: recorded_settings(checkpoints))
    is_trained = has_been_trained(classifier.module)
    if is_trained is None:
        is_trained = bool(choice.weights) or not is_users_code(choice.spec)
    settings = settings.completed(len(files_of(train)), is_trained, recorded)
    if not (keeps_final_layer := _has_classes(classifier, list(train))):
        classifier = replace(classifier, classes=Classes([[name] for name in train]), tree=None)
    hierarchy = world.from_first(lambda: load_tree(tree, classifier) if tree else None)
    unreadable = cache(lambda cause: messages.warn(f"{cause} It is left out."))
    loader = Loader(_labelled(train, classifier), classifier.preprocessing, device, unreadable)
    check = (
        replace(loader, photos=_labelled(val, classifier)) if val else loader.spread(_CHECK_PHOTOS)
    )

    program = record(classifier.module, classifier.preprocessing.blank())
    if settings.recipe == "adl":
        adl_layers(Layers(program))
    identity = TrainingIdentity.of(classifier, settings, hierarchy, program, photos)
    for name, value in identity.by_name().items():
        world.agree(name.replace("_", " "), value)
    card = identity.new_card(classifier.architecture) | {"held_out": photos.held_out}
    resumed = world.from_first(lambda: resumable(checkpoints, identity, choice, tree, overwrite))
    module = classifier.module.to(device)
    card["history"] = resumed["history"] if resumed else []
    if world.is_first and (left := settings.epochs + 1 - len(card["history"])):
        sweep(checkpoints.folder)
        size = sum(tensor.nbytes for tensor in module.state_dict().values())
        check_space(checkpoints.folder, (left + 4) * size)
    fitting = min(world.gather(chunk_size(classifier, device)))
    if resumed:  # a CPU's size is only a budget, and another would change the batch norms
        fitting = min(resumed["chunk"], fitting * (1 if device.type == "cuda" else 3))
    card["chunk"] = chunk = fitting

    if resumed:
        if not keeps_final_layer:
            replace_final_layer(module, len(train))
        hierarchy = world.from_first(lambda: load_tree(checkpoints.tree_path, classifier))
    elif keeps_final_layer:
        hierarchy = hierarchy or world.from_first(lambda: tree_for(classifier, None))
    else:
        hierarchy = _fit_final_layer(classifier, hierarchy, settings, loader, chunk, world)
    objective = TreeObjective(hierarchy, settings.weights)
    layers = Layers(record(module, classifier.preprocessing.blank().to(device)))
    freeze_up_to(module, layers, settings.regime.frozen_layers)
    change = RECIPES[settings.recipe](module, layers, **settings.parameters)
    trainer = Trainer(module, objective, settings, loader, chunk, world, change)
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
