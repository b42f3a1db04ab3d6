"""From a model spec to a classifier."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import timm
from timm.data import ImageNetInfo, infer_imagenet_subset

from xaiwsol.data.classes import Classes
from xaiwsol.errors import InputError, unknown
from xaiwsol.models.checkpoint import Checkpoints, load_state
from xaiwsol.models.classifier import Classifier, Preprocessing
from xaiwsol.models.heads import replace_head


def load_classifier(spec: str) -> Classifier:
    if found := Checkpoints.named_by(spec):
        return _from_checkpoint(*found)
    return _from_timm(spec, pretrained=True)


def _from_checkpoint(checkpoints: Checkpoints, epoch: int | None) -> Classifier:
    card = checkpoints.read_card()
    epoch = checkpoints.best_epoch() if epoch is None else epoch
    weights = load_state(checkpoints.epoch_path(epoch)).tensors
    classifier = untrained(card)
    try:
        classifier.module.load_state_dict(weights)
    except RuntimeError:
        raise InputError(
            f"{checkpoints.epoch_path(epoch)} does not fit {checkpoints.card_path}."
        ) from None
    name = f"{checkpoints.folder.resolve().name}/epoch-{epoch}"
    return replace(classifier, name=name, tree=checkpoints.tree_path)


def untrained(card: Mapping[str, Any]) -> Classifier:
    """The network that a checkpoint's `model.json` describes, with nothing downloaded."""
    base, classes = _from_timm(card["architecture"], pretrained=False), Classes(card["classes"])
    if card["new_head"]:
        replace_head(base.module, len(classes))
    return replace(
        base,
        preprocessing=Preprocessing.from_record(card["preprocessing"]),
        classes=classes,
        new_head=card["new_head"],
    )


def _from_timm(spec: str, pretrained: bool) -> Classifier:
    published = timm.list_pretrained()
    if spec not in published and not (timm.is_model_pretrained(spec) and "." not in spec):
        raise unknown("model", spec, published)
    try:
        module: Any = timm.create_model(spec, pretrained=pretrained).eval()
    except OSError as error:
        raise InputError(
            f"The weights of {spec} are not cached and could not be downloaded "
            f"({type(error).__name__}). Run this once where huggingface.co can be reached."
        ) from error
    preprocessing = Preprocessing.from_timm(module.pretrained_cfg)
    return Classifier(spec, module, preprocessing, _classes(module), spec)


def _classes(module: Any) -> Classes:
    subset = infer_imagenet_subset(module)
    if subset is None:
        return Classes.numbered(module.num_classes)
    info = ImageNetInfo(subset)
    return Classes(
        [(*info.label_name_to_description(wnid).split(", "), wnid) for wnid in info.label_names()]
    )
