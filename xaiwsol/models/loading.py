"""From a model spec to a classifier."""

from typing import Any

import timm
from timm.data import ImageNetInfo, infer_imagenet_subset

from xaiwsol.errors import InputError, unknown
from xaiwsol.models.classifier import Classifier, Preprocessing


def load_classifier(spec: str) -> Classifier:
    published = timm.list_pretrained()
    if spec not in published and not (timm.is_model_pretrained(spec) and "." not in spec):
        raise unknown("model", spec, published)
    try:
        module: Any = timm.create_model(spec, pretrained=True).eval()
    except OSError as error:
        raise InputError(
            f"The weights of {spec} are not cached and could not be downloaded "
            f"({type(error).__name__}). Run this once where huggingface.co can be reached."
        ) from error
    preprocessing = Preprocessing.from_timm(module.pretrained_cfg)
    return Classifier(spec, module, preprocessing, _class_names(module))


def _class_names(module: Any) -> list[tuple[str, ...]]:
    subset = infer_imagenet_subset(module)
    if subset is None:
        return [(str(index),) for index in range(module.num_classes)]
    info = ImageNetInfo(subset)
    return [
        (*info.label_name_to_description(wnid).split(", "), wnid) for wnid in info.label_names()
    ]
