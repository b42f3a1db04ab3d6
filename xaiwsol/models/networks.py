"""Building the network that a model spec names."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import timm
import torchvision
from huggingface_hub import try_to_load_from_cache
from huggingface_hub.constants import HF_HUB_CACHE
from safetensors import SafetensorError
from timm.data import (
    IMAGENET_DEFAULT_MEAN,
    IMAGENET_DEFAULT_STD,
    ImageNetInfo,
    infer_imagenet_subset,
)
from torch import nn

from xaiwsol.data.classes import Classes
from xaiwsol.errors import InputError, UsageError, unknown
from xaiwsol.models.classifier import Preprocessing
from xaiwsol.plugins import code_file, load_function, running

Size = tuple[int, int]
IMAGENET = Preprocessing((224, 224), IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
# wsolevaluation's ResNet-50 has torchvision's keys, but these stages keep their resolution.
WSOL_RESNETS = {"wsol:resnet50": ("layer4",), "wsol:resnet50-large": ("layer3", "layer4")}
# torchvision builds these to rescale their input if, and only if, it is given published weights.
RESCALING = "torchvision:googlenet", "torchvision:inception_v3"


class Network(NamedTuple):
    module: nn.Module
    preprocessing: Preprocessing | None  # unless the network does not say
    classes: Classes | None
    notes: tuple[str, ...] = ()
    derived: Mapping[str, bytes] = {}  # see `Classifier`
    is_zero_shot: bool = False


def build(spec: str, pretrained: bool, size: Size | None = None) -> Network:
    if code_file(spec):
        return _from_file(spec)
    if spec.startswith("wsol:"):
        return _wsol_resnet(spec, pretrained)
    if spec.startswith("torchvision:"):
        return _from_torchvision(spec.partition(":")[2], pretrained)
    if Path(spec).is_file():
        raise UsageError(
            f"{spec} is a file. Give code as {Path(spec).stem}.py:function, and weights with "
            "--weights."
        )
    return _from_timm(spec, pretrained, size)


@contextmanager
def _downloading(name: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):
            yield
    except SafetensorError:
        raise InputError(
            f"The cached weights of {name} are damaged. Delete them from {HF_HUB_CACHE}."
        ) from None
    except OSError as error:
        raise InputError(
            f"The weights of {name} are not cached and could not be downloaded "
            f"({type(error).__name__}). Run `xaiwsol layers --model {name}` once where there is a "
            "network, or give --weights."
        ) from error


def imagenet_classes(subset: str) -> Classes:
    info = ImageNetInfo(subset)
    return Classes(
        [(*info.label_name_to_description(wnid).split(", "), wnid) for wnid in info.label_names()]
    )


def _from_timm(spec: str, pretrained: bool, size: Size | None) -> Network:
    published = timm.list_pretrained()
    known = timm.is_model_pretrained(spec) if pretrained else timm.is_model(spec)
    if spec not in published and not (known and "." not in spec):
        raise unknown("model", spec, published)
    config = timm.get_pretrained_cfg(spec)
    options: dict[str, Any] = {}
    if size and config and config.fixed_input_size and size != tuple(config.input_size[1:]):
        options["img_size"] = size
    # The hub would be asked for a newer file first, and a node with no network waits on that.
    if pretrained and config and config.hf_hub_id and not config.hf_hub_filename:
        cached = try_to_load_from_cache(config.hf_hub_id, "model.safetensors")
        if isinstance(cached, str):
            options["pretrained_cfg_overlay"] = {"file": cached, "custom_load": False}
    try:
        with _downloading(spec):
            module: Any = timm.create_model(spec, pretrained=pretrained, **options)
    except (TypeError, AssertionError) as error:
        if "img_size" not in options:
            raise
        raise UsageError(
            f"timm cannot build {spec} for that input size ({error}). Leave out --input-size."
        ) from error
    return from_module(module)


def from_module(module: Any) -> Network:
    """With the preprocessing and the classes that a model of timm's carries."""
    if not (config := getattr(module, "pretrained_cfg", None)):
        return Network(module, None, None)
    subset = infer_imagenet_subset(module)
    return Network(
        module, Preprocessing.from_timm(config), imagenet_classes(subset) if subset else None
    )


def _from_torchvision(spec: str, pretrained: bool) -> Network:
    name, _, version = spec.partition(".")
    if name not in (names := torchvision.models.list_models(torchvision.models)):
        raise unknown("torchvision model", name, names)
    versions = torchvision.models.get_model_weights(name).__members__
    if (version := version.upper() or "DEFAULT") not in [*versions, "NONE"]:
        raise unknown("version of the weights", version, [*versions, "NONE"])
    if pretrained and version == "NONE":
        raise UsageError(f"torchvision:{spec} has no weights. Give a checkpoint with --weights.")
    weights, rescales = versions.get(version, versions["DEFAULT"]), version != "NONE"
    options, notes = {}, []
    if f"torchvision:{name}" in RESCALING:
        options = {"transform_input": rescales, "init_weights": False}
        notes = [f"The network's transform_input is {'on' if rescales else 'off'}."]
    with _downloading(f"torchvision:{spec}"):
        module = torchvision.models.get_model(
            name, weights=weights if pretrained else None, **options
        )
    transform = weights.transforms()
    preprocessing = Preprocessing(
        (transform.crop_size[0],) * 2, tuple(transform.mean), tuple(transform.std)
    )
    return Network(module, preprocessing, imagenet_classes("imagenet-1k"), tuple(notes))


def _wsol_resnet(spec: str, pretrained: bool) -> Network:
    if spec not in WSOL_RESNETS:
        raise unknown("model", spec, WSOL_RESNETS)
    if pretrained:
        raise UsageError(f"{spec} has no published weights. Give a checkpoint with --weights.")
    network = _from_torchvision("resnet50", False)
    for stage in WSOL_RESNETS[spec]:
        for conv in ("conv2", "downsample.0"):
            network.module.get_submodule(f"{stage}.0.{conv}").stride = 1, 1  # type: ignore[assignment]
    return network


def _from_file(spec: str) -> Network:
    function = load_function(spec)
    with running(spec):
        module = function()
    if not isinstance(module, nn.Module):
        raise InputError(f"{spec} returns {type(module).__name__}, not a torch module.")
    return from_module(module)._replace(classes=None)
