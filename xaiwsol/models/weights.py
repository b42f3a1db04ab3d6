"""Users' own checkpoints."""

import argparse
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from xaiwsol.errors import InputError, some
from xaiwsol.models.heads import head_name, replace_head

_NESTS = "state_dict", "model_state_dict", "model", "net", "model_state", "weights"
_WRAPPERS = "module.", "_orig_mod.", "model.", "net."
_AUXILIARY = "aux1.", "aux2.", "AuxLogits."  # heads that only training uses
# Plain data that training scripts save beside their weights. None of it runs code.
_HARMLESS = [
    argparse.Namespace,
    np.dtype,
    np.float64(0).__reduce__()[0],
    *(type(np.dtype(t)) for t in "fdl"),
]


def read_weights(path: Path, wsol_network: bool) -> dict[str, Tensor]:
    try:
        with torch.serialization.safe_globals(_HARMLESS):  # type: ignore[arg-type]
            saved: Any = (
                load_file(path)
                if path.suffix == ".safetensors"
                else torch.load(path, "cpu", weights_only=True)
            )
    except pickle.UnpicklingError:
        raise InputError(
            f"{path} holds more than weights, and opening it could run code. Save "
            "model.state_dict() alone."
        ) from None
    except (RuntimeError, SafetensorError, EOFError, KeyError, IndexError, ValueError):
        raise InputError(f"{path} is damaged, or is not a PyTorch checkpoint.") from None
    if (
        isinstance(saved, Mapping)
        and "state_dict" in saved
        and saved.get("architecture") == "resnet50"
        and not wsol_network
    ):
        raise InputError(
            f"{path} is a checkpoint of wsolevaluation, whose ResNet-50 has other strides. Use "
            "--model wsol:resnet50, or wsol:resnet50-large if it was trained with "
            "--large_feature_map."
        )
    while isinstance(saved, Mapping) and (
        nest := next((n for n in _NESTS if isinstance(saved.get(n), Mapping)), None)
    ):
        saved = saved[nest]
    if (
        not isinstance(saved, Mapping)
        or not saved
        or not all(isinstance(t, Tensor) for t in saved.values())
    ):
        raise InputError(f"{path} holds no state_dict. Save model.state_dict().")
    return dict(saved)


def load_weights(
    module: nn.Module, weights: dict[str, Tensor], name: object, any_classes: bool
) -> bool:
    """Load all of them, or none. With `any_classes`, tell whether the head had to be resized."""
    own = module.state_dict()
    while weights.keys().isdisjoint(own):
        wrapper = next((w for w in _WRAPPERS if all(key.startswith(w) for key in weights)), None)
        if not wrapper:
            break
        weights = {key.removeprefix(wrapper): tensor for key, tensor in weights.items()}
    head = f"{head_name(module)}.weight"
    resized = (
        any_classes
        and head in weights
        and weights[head].shape[1:] == own[head].shape[1:]
        and len(weights[head]) != len(own[head])
    )
    if resized:
        replace_head(module, len(weights[head]))
        own = module.state_dict()

    def used(keys: Mapping[str, Tensor]) -> list[str]:
        return [
            k
            for k in keys
            if not k.startswith(_AUXILIARY) and not k.endswith("num_batches_tracked")
        ]

    faults = {
        "it lacks": [key for key in used(own) if key not in weights],
        "the model has no": [key for key in used(weights) if key not in own],
        "the shape differs for": [
            k for k in used(own) if k in weights and weights[k].shape != own[k].shape
        ],
    }
    for fault, keys in faults.items():
        if keys:
            raise InputError(f"{name} does not fit the model: {fault} {some(keys)}. Check --model.")
    module.load_state_dict(
        {
            key: weights[key]
            for key in own
            if key in weights and weights[key].shape == own[key].shape
        },
        strict=False,
    )
    return resized
