"""A classifier's final linear layer."""

from typing import Any, cast

from torch import nn

from xaiwsol.errors import InputError

FinalLayer = nn.Linear | nn.Conv2d


def final_layer_name(module: nn.Module) -> str | None:
    """The last linear layer, or a 1×1 convolution that comes after all others."""
    parts = [(n, part) for n, part in module.named_modules() if isinstance(part, FinalLayer)]
    names = [name for name, part in parts if isinstance(part, nn.Linear)]
    names += [name for name, part in parts[-1:] if part.weight.shape[2:] == (1, 1)]
    stated = getattr(module, "pretrained_cfg", {}).get("classifier")
    return next((name for name in reversed(names) if stated in (None, name)), None)


def gives_features(module: nn.Module) -> bool:
    """Whether it is a network of timm's with no classifier, or with CLIP's projection for one."""
    config = getattr(module, "pretrained_cfg", None)
    if not config or not type(module).__module__.startswith("timm."):
        return False
    if not hasattr(module, "get_classifier"):  # as with features_only=True
        return False
    network: Any = module
    name = f"{config.get('architecture')}.{config.get('tag')}"
    published = config.get("num_classes", 1)
    embeds = ("clip" in name or "pe_core" in name) and published % 128 == 0  # no ImageNet's count
    layer = network.get_classifier()
    is_projection = embeds and getattr(layer, "out_features", None) == published
    return isinstance(layer, nn.Identity) or is_projection


def no_classifier(name: str) -> InputError:
    return InputError(
        f"{name} has no classifier: it gives features, not classes. Fit one with `xaiwsol "
        "finetune`, or load yours with --weights."
    )


def final_layer(module: nn.Module) -> FinalLayer:
    if not (name := final_layer_name(module)):
        raise InputError("The model does not end in one linear layer, which a tree needs.")
    return cast(FinalLayer, module.get_submodule(name))


def replace_final_layer(module: nn.Module, classes: int) -> FinalLayer:
    """Give the module a new final layer for so many classes, and return that layer."""
    old = final_layer(module)
    sizes, device = (old.weight.shape[1], classes), old.weight.device
    is_linear = isinstance(old, nn.Linear)
    new = nn.Linear(*sizes, device=device) if is_linear else nn.Conv2d(*sizes, 1, device=device)
    module.set_submodule(str(final_layer_name(module)), new)
    return new
