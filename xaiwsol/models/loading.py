"""From a user's choice of model to a classifier."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from xaiwsol.data.classes import Classes, read_names
from xaiwsol.errors import InputError, UsageError
from xaiwsol.models.checkpoint import Checkpoints, load_state
from xaiwsol.models.choice import ModelChoice
from xaiwsol.models.classifier import Classifier, Preprocessing, check_input_size
from xaiwsol.models.final_layer import gives_features, no_classifier
from xaiwsol.models.hugging_face import Request, build_from_hub, describe_live
from xaiwsol.models.networks import IMAGENET, RESCALING, Network, Size, build, from_module
from xaiwsol.models.outputs import check_one_input, logits_in
from xaiwsol.models.precision import copied, exact_inference, unrounded
from xaiwsol.models.trained_with import as_trained
from xaiwsol.models.weight_files import WeightFile, open_weights
from xaiwsol.models.weights import find_weights, load_weights
from xaiwsol.plugins import is_users_code, running

_GRAY = Preprocessing((224, 224), (0.449,), (0.226,))  # ImageNet's, over its three channels


@torch.random.fork_rng([])  # building a network draws from the caller's generator
def load_classifier(choice: ModelChoice | str, for_training: bool = False) -> Classifier:
    """A network that has no classifier is refused, or `for_training` comes with no classes."""
    choice = ModelChoice(choice) if isinstance(choice, str) else choice
    name, tree = choice.spec, None
    if choice.input_size:
        check_input_size(choice.input_size)
    if not choice.hub_source and Checkpoints.named_by(choice.spec) and choice.weights:
        raise UsageError(f"{choice.spec} has its own weights. Leave out --weights.")
    if training := _training_named_by(choice):
        checkpoints, epoch = training
        epoch = checkpoints.best_epoch() if epoch is None else epoch
        choice, network = _from_training(choice, checkpoints, epoch)
        name, tree = f"{checkpoints.folder.resolve().name}/epoch-{epoch}", checkpoints.tree_path
    elif choice.weights_source:
        choice, network = _from_checkpoint(choice, *choice.weights_source)
        name = f"{name} with {Path(str(choice.weights)).name}"
    else:
        network = _build(choice, True, choice.input_size)
        if gives_features(network.module):
            network = _with_head(network)._replace(classes=Classes([]))
        if network.classes is not None and not len(network.classes) and not for_training:
            if network.is_zero_shot:
                raise UsageError(f"{name} is a zero-shot model. Name its classes with --classes.")
            raise no_classifier(name)
    if choice.prompt and not network.derived:
        raise UsageError(f"--prompt is for a zero-shot model with --classes, which {name} is not.")
    if choice.hub_source and not network.preprocessing and not (choice.mean and choice.std):
        raise InputError(
            f"{name} does not say how to prepare photos. Save its image processor beside it, or "
            "give --mean, --std and --input-size."
        )

    module, preprocessing = network.module.cpu().float().eval(), _preprocessing(network, choice)
    check_input_size(preprocessing.size)
    classes = network.classes
    if classes is None or choice.input_size:
        count = _count_classes(module, preprocessing, choice.spec)
        classes = Classes.numbered(count) if classes is None else classes
    if (named := _named_classes(choice)) is not None:
        if len(named) != len(classes):
            raise InputError(
                f"--classes names {len(named):,} classes, and the model has {len(classes):,}."
            )
        classes = named
    assumed = network.preprocessing is None and not (choice.mean and choice.std)
    is_folder = choice.hub_source == choice.spec
    architecture = str(Path(choice.spec).resolve()) if is_folder else choice.spec
    details = tree, assumed, network.notes, network.derived
    return Classifier(name, module, preprocessing, classes, architecture, *details)


def _build(choice: ModelChoice, pretrained: bool, size: Size | None) -> Network:
    if choice.module is not None:
        return _described(copied(choice.module))
    if source := choice.hub_source:
        names = _class_names(choice)
        return build_from_hub(Request(source, pretrained, size, names, choice.prompt))
    return build(choice.spec, pretrained, size)


def _described(module: nn.Module) -> Network:
    is_of_transformers = type(module).__module__.startswith("transformers.")
    return describe_live(module) if is_of_transformers else from_module(module)


def load_in_place(choice: ModelChoice) -> Network:
    """A live module itself, with what is known of it without running it. Any other is loaded."""
    if choice.module is None or choice.weights or choice.prompt:
        loaded = load_classifier(choice)
        return Network(loaded.module, loaded.preprocessing, loaded.classes, loaded.notes)
    if gives_features(choice.module):
        raise no_classifier("The model")
    network = _described(choice.module)
    is_stated = network.preprocessing or (choice.mean and choice.std)
    preprocessing = _preprocessing(network, choice) if is_stated else None
    return Network(choice.module, preprocessing, _named_classes(choice) or network.classes)


def _class_names(choice: ModelChoice) -> Sequence[str] | None:
    return read_names(choice.classes) if isinstance(choice.classes, Path) else choice.classes


def _named_classes(choice: ModelChoice) -> Classes | None:
    return None if (names := _class_names(choice)) is None else Classes([[name] for name in names])


def _training_named_by(choice: ModelChoice) -> tuple[Checkpoints, int | None] | None:
    """Another program's `epoch-3.safetensors` has no card beside it, and is a plain checkpoint."""
    if choice.hub_source and not choice.weights:
        return None
    training = Checkpoints.named_by(str(choice.weights or choice.spec))
    plain = training and choice.weights and choice.weights.is_file()
    return None if training and plain and not training[0].card_path.exists() else training


def _from_training(
    choice: ModelChoice, checkpoints: Checkpoints, epoch: int
) -> tuple[ModelChoice, Network]:
    card, spec = checkpoints.read_card(), choice.spec
    trained = card["architecture"]
    if not choice.weights and is_users_code(trained):  # opening a folder must not run code
        raise InputError(
            f"{spec} was trained from your own code. Give --model {trained} --weights {spec}."
        )
    if not choice.weights or (
        spec in RESCALING and trained.startswith(spec) and not is_users_code(trained)
    ):
        spec = trained
    preprocessing = Preprocessing.from_record(card["preprocessing"])
    network = _with_head(_build(replace(choice, spec=spec), False, preprocessing.size))
    path = checkpoints.epoch_path(epoch)
    weights, _ = find_weights(network.module, WeightFile(path, load_state(path).tensors), "")
    load_weights(network.module, weights, path, any_classes=True)
    network = network._replace(preprocessing=preprocessing, classes=Classes(card["classes"]))
    return replace(choice, spec=spec), network


def _from_checkpoint(choice: ModelChoice, path: Path, part: str) -> tuple[ModelChoice, Network]:
    file = open_weights(path)
    choice = as_trained(choice, file)
    network = _build(choice, False, choice.input_size)
    if built_in := not is_users_code(choice.spec):
        network = _with_head(network)
    weights, notes = find_weights(network.module, file, part)
    if load_weights(network.module, weights, file.title, built_in) or network.is_zero_shot:
        network = network._replace(classes=None)
    if gives_features(network.module):
        raise no_classifier(choice.spec)
    return choice, network._replace(notes=(*network.notes, *notes))


def _with_head(network: Network) -> Network:
    """A network of timm's that has no final layer gets one, for weights or training to replace."""
    module: Any = network.module
    if gives_features(module) and isinstance(module.get_classifier(), nn.Identity):
        module.reset_classifier(1)
        for parameter in module.get_classifier().parameters():
            nn.init.zeros_(parameter)
    return network


def _preprocessing(network: Network, choice: ModelChoice) -> Preprocessing:
    first = next((part for part in network.module.modules() if isinstance(part, nn.Conv2d)), None)
    usual = network.preprocessing or IMAGENET
    if first and first.in_channels == 1 and len(usual.mean) != 1:
        usual = replace(_GRAY, size=usual.size, tones=usual.tones)
    channels = len(usual.mean)
    if {len(choice.mean), len(choice.std)} - {0, 1, channels}:
        raise UsageError(
            f"The model has {channels} input channels. Give --mean and --std one value, or one for "
            "each."
        )
    mean, std = (
        given * (channels // len(given)) if given else stated
        for given, stated in ((choice.mean, usual.mean), (choice.std, usual.std))
    )
    return Preprocessing(choice.input_size or usual.size, mean, std, choice.tones or usual.tones)


def _count_classes(module: nn.Module, preprocessing: Preprocessing, spec: str) -> int:
    """A single logit decides between two."""
    check_one_input(module)

    def logits(images: int, way_out: str) -> Tensor:
        try:
            with exact_inference(), unrounded(), running(spec):
                output = module(preprocessing.blank(images))
        except InputError as error:
            raise InputError(f"{error}\n{way_out}") from error
        return logits_in(output, images)

    height, width = preprocessing.size
    pair = logits(2, f"The input was {width}×{height} pixels; --input-size changes that.")
    if is_users_code(spec):
        logits(1, "It fails only on a batch of one image. Write flatten(1) for any squeeze().")
    return max(2, pair[0].numel())
