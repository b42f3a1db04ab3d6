"""From a user's choice of model to a classifier."""

from dataclasses import replace
from typing import Any

import torch
from torch import nn

from xaiwsol.data.classes import Classes, read_names
from xaiwsol.errors import InputError, UsageError
from xaiwsol.models.checkpoint import Checkpoints, load_state
from xaiwsol.models.choice import ModelChoice
from xaiwsol.models.classifier import Classifier, Preprocessing
from xaiwsol.models.networks import IMAGENET, WSOL_RESNETS, Network, build
from xaiwsol.models.outputs import logits_in
from xaiwsol.models.weights import load_weights, read_weights
from xaiwsol.plugins import is_users_code, running

_GRAY = Preprocessing((224, 224), (0.449,), (0.226,))  # ImageNet's, over its three channels


def load_classifier(choice: ModelChoice | str) -> Classifier:
    choice = ModelChoice(choice) if isinstance(choice, str) else choice
    spec, name, tree = choice.spec, choice.spec, None
    if Checkpoints.named_by(spec) and choice.weights:
        raise UsageError(f"{spec} has its own weights. Leave out --weights.")
    if found := Checkpoints.named_by(str(choice.weights or spec)):
        checkpoints, epoch = found
        card = checkpoints.read_card()
        epoch = checkpoints.best_epoch() if epoch is None else epoch
        path, tree = checkpoints.epoch_path(epoch), checkpoints.tree_path
        spec, name = (
            spec if choice.weights else card["architecture"],
            f"{checkpoints.folder.resolve().name}/epoch-{epoch}",
        )
        if is_users_code(spec) and not choice.weights:  # opening a folder must not run code
            raise InputError(
                f"{choice.spec} was trained from your own code. Give --model {spec} --weights "
                f"{choice.spec}."
            )
        preprocessing = Preprocessing.from_record(card["preprocessing"])
        module = build(spec, False, preprocessing.size).module
        load_weights(module, dict(load_state(path).tensors), path, any_classes=True)
        network = Network(module, preprocessing, Classes(card["classes"]))
    elif choice.weights:
        weights = read_weights(choice.weights, spec in WSOL_RESNETS or is_users_code(spec))
        network, name = build(spec, False, choice.input_size), f"{spec} with {choice.weights.name}"
        if load_weights(network.module, weights, choice.weights, not is_users_code(spec)):
            network = network._replace(classes=None)
    else:
        network = build(spec, True, choice.input_size)

    module, preprocessing = network.module.cpu().float().eval(), _preprocessing(network, choice)
    classes = network.classes
    if classes is None or choice.input_size:
        count = _count_classes(module, preprocessing, spec)
        classes = classes or Classes.numbered(count)
    if choice.classes:
        names = read_names(choice.classes)
        if len(names) != len(classes):
            raise InputError(
                f"{choice.classes} names {len(names):,} classes, and the model has "
                f"{len(classes):,}."
            )
        classes = Classes([[name] for name in names])
    assumed = network.preprocessing is None and not (choice.mean and choice.std)
    return Classifier(name, module, preprocessing, classes, spec, tree, assumed)


def _preprocessing(network: Network, choice: ModelChoice) -> Preprocessing:
    first: Any = next(
        (part for part in network.module.modules() if isinstance(part, nn.Conv2d)), None
    )
    own = network.preprocessing or IMAGENET
    if first and first.in_channels == 1 and len(own.mean) != 1:
        own = replace(_GRAY, size=own.size)
    channels = len(own.mean)
    if {len(choice.mean), len(choice.std)} - {0, 1, channels}:
        raise UsageError(
            f"The model has {channels} input channels. Give --mean and --std one value, or one for "
            "each."
        )
    mean, std = (
        given * (channels // len(given)) if given else usual
        for given, usual in ((choice.mean, own.mean), (choice.std, own.std))
    )
    return Preprocessing(choice.input_size or own.size, mean, std)


def _count_classes(module: nn.Module, preprocessing: Preprocessing, spec: str) -> int:
    """A single logit decides between two."""
    try:
        with torch.no_grad(), running(spec):
            output = module(preprocessing.blank(2))
    except InputError as error:
        height, width = preprocessing.size
        raise InputError(
            f"{error}\nThe input was {width}×{height} pixels; --input-size changes that."
        ) from error
    return max(2, logits_in(output, 2)[0].numel())
