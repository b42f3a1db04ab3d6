"""The ways to train. Each may change the batches or, while it trains, the network."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xaiwsol.attribution.layers import Layer, Layers
from xaiwsol.attribution.parameters import Between, Setting, parameters_of
from xaiwsol.errors import InputError, UsageError, unknown

# From inputs and labels to new ones. Labels may become rows of the classes' shares.
Change = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
_Share = Annotated[float, Between(0, 1)]


def _unchanged(module: nn.Module, layers: Layers) -> None:
    return None


def hide_and_seek(
    module: nn.Module,
    layers: Layers,
    grid: Annotated[int, Between(1, 4096)] = 4,
    drop_rate: _Share = 0.5,
) -> Change:
    """Singh and Lee 2017: cells of a grid are hidden by the mean colour, which is zero here."""

    def change(inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        shown = (torch.rand(len(inputs), 1, grid, grid) >= drop_rate).to(inputs)
        return inputs * F.interpolate(shown, inputs.shape[2:]), labels

    return change


def cutmix(
    module: nn.Module,
    layers: Layers,
    beta: Annotated[float, Between(0.01, 100)] = 1.0,
    probability: _Share = 1.0,
) -> Change:
    """Yun et al. 2019: a box comes from another photo, and its share of the label with it."""
    classes = layers.program.shapes[layers.program.output][1]

    def change(inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        if torch.rand(()) >= probability:
            return inputs, labels
        side = float(torch.distributions.Beta(beta, beta).sample()) ** 0.5
        box = []
        for length in inputs.shape[2:]:
            middle, reach = int(torch.randint(length, ())), int(length * side) // 2
            box.append(slice(max(0, middle - reach), middle + reach))
        others, mixed = torch.randperm(len(inputs)).to(inputs.device), inputs.clone()
        patches = inputs[:, :, box[0], box[1]][others]
        mixed[:, :, box[0], box[1]] = patches
        shares = F.one_hot(labels, classes).float()
        return mixed, shares.lerp(shares[others], patches.numel() / inputs.numel())

    return change


def adl_layers(layers: Layers) -> list[Layer]:
    stages = [layers.stages[number] for number in "34" if number in layers.stages]
    if not stages or any(len(layers.program.shapes[layer.value]) != 4 for layer in stages):
        raise InputError("ADL needs a convolutional network with layers 3 and 4.")
    return stages


def attention_dropout(
    module: nn.Module, layers: Layers, drop_rate: _Share = 0.75, threshold: _Share = 0.9
) -> None:
    """ADL (Choe and Shim 2019): at layers 3 and 4, drop the strongest places or stress them."""

    def hook(channels: int) -> Callable[..., Tensor]:
        def change(_: nn.Module, __: Any, features: Tensor) -> Tensor:
            if not module.training:
                return features
            attention = features.mean(channels, keepdim=True)
            if torch.rand(()) >= drop_rate:
                return features * attention.sigmoid()
            return features * (attention < threshold * attention.amax((1, 2, 3), keepdim=True))

        return change

    for layer in adl_layers(layers):
        module.get_submodule(layer.module).register_forward_hook(
            hook(3 if layer.channels_last else 1)
        )


RECIPES: dict[str, Callable[..., Change | None]] = {
    "nbdt": _unchanged,  # its objective has the tree's loss
    "plain": _unchanged,
    "has": hide_and_seek,
    "cutmix": cutmix,
    "adl": attention_dropout,
}


def recipe_parameters(recipe: str, asked: Mapping[str, Sequence[Any]]) -> dict[str, Setting]:
    """All of them, so that a folder does not depend on the defaults."""
    parameters = {parameter.name: parameter for parameter in parameters_of(RECIPES[recipe], 2)}
    values = {name: parameter.default for name, parameter in parameters.items()}
    for name, given in asked.items():
        if not parameters:
            raise UsageError(f"The recipe {recipe} has no parameters. Leave out --param.")
        if name not in parameters:
            raise unknown("parameter", name, parameters)
        if len(given) > 1:
            raise UsageError(f"A training takes one value of {name}. Give each its own folder.")
        values[name] = parameters[name].parse(given[0])
    return values
