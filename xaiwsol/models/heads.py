"""A classifier's final linear layer."""

from torch import nn

from xaiwsol.errors import InputError


def _find(module: nn.Module) -> tuple[str, nn.Linear]:
    layers = [(name, part) for name, part in module.named_modules() if isinstance(part, nn.Linear)]
    named = getattr(module, "pretrained_cfg", {}).get("classifier")
    if named:
        layers = [(name, part) for name, part in layers if name == named]
    if not layers:
        raise InputError("The model does not end in one linear layer, which a tree needs.")
    return layers[-1]


def final_layer(module: nn.Module) -> nn.Linear:
    return _find(module)[1]


def replace_head(module: nn.Module, classes: int) -> nn.Linear:
    name, old = _find(module)
    head = nn.Linear(old.in_features, classes, device=old.weight.device)
    parent, _, attribute = name.rpartition(".")
    setattr(module.get_submodule(parent), attribute, head)
    return head
