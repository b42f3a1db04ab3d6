"""A classifier's final linear layer."""

from typing import cast

from torch import nn

from xaiwsol.errors import InputError


def head_name(module: nn.Module) -> str | None:
    names = [name for name, part in module.named_modules() if isinstance(part, nn.Linear)]
    stated = getattr(module, "pretrained_cfg", {}).get("classifier")
    return next((name for name in reversed(names) if stated in (None, name)), None)


def final_layer(module: nn.Module) -> nn.Linear:
    if not (name := head_name(module)):
        raise InputError("The model does not end in one linear layer, which a tree needs.")
    return cast(nn.Linear, module.get_submodule(name))


def replace_head(module: nn.Module, classes: int) -> nn.Linear:
    old = final_layer(module)
    head = nn.Linear(old.in_features, classes, device=old.weight.device)
    parent, _, attribute = str(head_name(module)).rpartition(".")
    setattr(module.get_submodule(parent), attribute, head)
    return head
