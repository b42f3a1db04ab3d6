"""What a user's model takes, and finding the logits in what it returns."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from xaiwsol.errors import InputError, some

_KEYS = "logits", "logit", "out", "output", "pred"


def check_one_input(module: nn.Module) -> None:
    if not inspect.ismethod(module.forward):
        return
    parameters = inspect.signature(module.forward).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    needed = [p.name for p in named if p.default is p.empty]
    if len(needed) > 1:
        raise InputError(
            f"A model takes one input, the images, and this one needs {some(needed)}. Wrap it in a "
            "module whose forward(images) supplies the rest."
        )


def logits_in(output: Any, images: int) -> Tensor:
    """The logits in a model's output. In a dict or tuple, they go by their key or their shape."""
    if hasattr(output, "_asdict"):
        output = output._asdict()
    if isinstance(output, Mapping):
        outputs = dict(output)
        if key := next((key for key in _KEYS if key in outputs), None):
            outputs = {key: outputs[key]}
    else:
        outputs = dict(enumerate(output)) if isinstance(output, list | tuple) else {"": output}
    fitting = {
        key: value
        for key, value in outputs.items()
        if isinstance(value, Tensor)
        and value.is_floating_point()
        and value.shape[2:].numel() == 1
        and (value.shape[:1] == (images,) or (images == 1 and value.ndim < 2))  # after a squeeze()
    }
    if len(fitting) > 1:
        raise InputError(
            f"The model has several outputs that may be its logits: {some(list(fitting))}. Return "
            "one, or a dict with `logits`."
        )
    if not fitting:
        raise InputError(
            "The model must return logits, images by classes: alone, or in a dict or tuple."
        )
    return next(iter(fitting.values()))


def as_columns(input: Tensor, images: int) -> Tensor:
    """Images × classes. A single logit speaks for class 1, and its negative for class 0."""
    logits = input.reshape(images, -1)
    return torch.cat([-logits, logits], 1) if logits.shape[1] == 1 else logits
