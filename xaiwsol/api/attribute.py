"""`xaiwsol.attribute`."""

import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from xaiwsol.attribution.batches import batch_size_for, explain_all
from xaiwsol.attribution.methods import choose_cells
from xaiwsol.attribution.program import record
from xaiwsol.attribution.selection import select_cells
from xaiwsol.data import images as photos
from xaiwsol.errors import UsageError
from xaiwsol.models.classifier import Preprocessing, check_input_size
from xaiwsol.models.devices import choose_device
from xaiwsol.models.final_layer import gives_features, no_classifier
from xaiwsol.models.loading import load_classifier
from xaiwsol.models.precision import HALVES, copied, has_float64


@torch.inference_mode(False)
def attribute(
    model: nn.Module | str,
    images: Tensor | np.ndarray | Sequence[str | PathLike[str] | Image.Image],
    method: str | Sequence[str] = (),
    layer: int | str | Sequence[int | str] = (),
    target: int | Sequence[int] | Tensor | np.ndarray | None = None,
    *,
    batch_size: int | None = None,
    device: str | torch.device | None = None,
) -> dict[str, np.ndarray]:
    """Heatmaps by `METHOD/LAYER`, each images × height × width, signed and at its own resolution.

    `model` is a module, which is left as it was, or a model spec. `images` are the model's input,
    already normalised (images × channels × height × width), or, where the model carries its
    preprocessing as timm's do, paths or Pillow images. `target` is one class, a class for each
    image, or None for the predicted ones. The default is the paper's 18 cells; a
    warning names those of them that the model does not allow.

    A module in half precision is explained in float32, on a copy. Autocast is not applied.
    """
    cells = choose_cells(_listed(method), _listed(layer))
    module, preprocessing = _on_device(model, device)
    weight = next((p for p in module.parameters() if p.is_floating_point()), torch.zeros(()))
    if isinstance(images, str | PathLike | Image.Image):
        images = [images]
    if not len(images):
        raise UsageError("There are no images.")
    if batch_size is not None and batch_size < 1:
        raise UsageError("batch_size must be 1 or more.")
    targets = None
    if target is not None:
        classes = torch.as_tensor(target).cpu()
        if classes.is_floating_point() or classes.shape not in ((), (len(images),)):
            raise UsageError(f"target must be one class number, or {len(images)} of them.")
        targets = classes.expand(len(images)).tolist()

    def prepare(rows: slice) -> tuple[Tensor, list[int] | None]:
        batch = _as_input(images[rows], preprocessing).to(weight.dtype).to(weight.device)
        return batch, targets and targets[rows]

    image, _ = prepare(slice(1))
    program = record(module, image)
    layers, notes = select_cells(program, image, cells)
    for note in notes:
        warnings.warn(note, stacklevel=3)
    size = batch_size or batch_size_for(program, image, layers)
    batches = (slice(start, start + size) for start in range(0, len(images), size))
    found: dict[str, np.ndarray] = {}
    for rows, explained in explain_all(module, list(layers), batches, prepare):
        for cell, maps in explained.maps.items():
            if str(cell) not in found:
                found[str(cell)] = np.empty((len(images), *maps.shape[1:]), maps.dtype)
            found[str(cell)][rows] = maps
    return found


def _listed(choice: Any) -> list[str]:
    words = str(choice).split(",") if isinstance(choice, str | int) else choice
    return [str(word).strip() for word in words]


def _on_device(
    model: nn.Module | str, device: str | torch.device | None
) -> tuple[nn.Module, Preprocessing | None]:
    """A user's module runs where it is. For another device or precision it is copied."""
    name = None if device is None else str(device)
    if isinstance(model, str):
        classifier = load_classifier(model)
        return classifier.module.to(choose_device(name)), classifier.preprocessing
    if gives_features(model):
        raise no_classifier("The model")
    config = getattr(model, "pretrained_cfg", None)
    tensors = [*model.parameters(), *model.buffers()]
    own = tensors[0].device if tensors else torch.device("cpu")
    place = torch.zeros(0, device=choose_device(name)).device if name else own
    if any(tensor.dtype in HALVES for tensor in tensors) or (
        place != own and not has_float64(place)
    ):
        model = copied(model).float().to(place)
    elif place != own:
        model = copied(model).to(place)
    return model, Preprocessing.from_timm(config) if config else None


def _as_input(images: Any, preprocessing: Preprocessing | None) -> Tensor:
    if isinstance(images[0], Tensor | np.ndarray):
        for image in images:
            check_input_size(image.shape[1:])
        batch = torch.stack([torch.as_tensor(image) for image in images]).detach()
        if batch.ndim != 4 or not batch.is_floating_point():
            raise UsageError(
                "Arrays must be the model's normalised input: floats, images × channels × height "
                "× width. For one image, add the first axis."
            )
        return batch
    if preprocessing is None:
        raise UsageError(
            "This model does not say how to prepare photos. Pass its input as a tensor."
        )
    check_input_size(preprocessing.size)
    opened = (
        photos.upright_rgb(image, preprocessing.tones)
        if isinstance(image, Image.Image)
        else preprocessing.load(Path(image))
        for image in images
    )
    pixels = np.stack([preprocessing.pixels(photo) for photo in opened])
    return preprocessing.normalized(torch.from_numpy(pixels))
