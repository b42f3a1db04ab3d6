"""The parts of a pretrained network that a small set leaves as they are."""

from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from xaiwsol.attribution.layers import Layers


def batch_norms(module: nn.Module) -> list[_BatchNorm]:
    parts = (part for part in module.modules() if isinstance(part, _BatchNorm))
    return [norm for norm in parts if norm.running_var is not None]


def has_been_trained(module: nn.Module) -> bool | None:
    """By its batch norms' statistics. None, if it has none."""
    is_moved = [bool((norm.running_var != 1).any()) for norm in batch_norms(module)]  # type: ignore[union-attr]
    return any(is_moved) if is_moved else None


def freeze_up_to(module: nn.Module, layers: Layers, number: int) -> None:
    """No gradient then needs to pass the early layers, which also saves a third of the time."""
    if not (layer := layers.stages.get(str(number))):
        return
    for name, outputs in layers.program.modules.items():
        if max(outputs) <= layer.value:
            module.get_submodule(name).requires_grad_(False)
