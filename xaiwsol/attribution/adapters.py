"""Other libraries' methods and users' own, as procedures."""

import importlib.util
import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor

from xaiwsol.attribution.kinds import About, Explain, Procedure, Setup
from xaiwsol.attribution.modules import Layered, Scores
from xaiwsol.attribution.operations import Kind, kind
from xaiwsol.attribution.parameters import Between, parameters_of
from xaiwsol.attribution.program import Program
from xaiwsol.attribution.sampling import seed_of
from xaiwsol.code_hashes import file_hash, function_hash, imports_hash
from xaiwsol.errors import InputError
from xaiwsol.plugins import running


@contextmanager
def _seeded(inputs: Tensor) -> Iterator[None]:
    """The caller's generators are kept."""
    seed, before = seed_of(inputs), np.random.get_state()
    with torch.random.fork_rng([inputs.device] if inputs.is_cuda else []), torch.enable_grad():
        torch.manual_seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(before)


def _in_groups(
    attribute: Callable[[Tensor, Tensor], Tensor], size: int, signed: bool = False
) -> Explain:
    """Of exactly `size` images. A map sums the channels' sizes, or for `signed`, their values."""

    def explain(batch: Tensor, targets: Tensor) -> Tensor:
        maps = []
        for images, classes in zip(batch.split(size), targets.split(size), strict=True):
            rows = torch.arange(size, device=batch.device) % len(images)
            with _seeded(images), warnings.catch_warnings(action="ignore", category=UserWarning):
                values = attribute(images[rows].requires_grad_(), classes[rows])
            maps.append(values[: len(images)].detach())
        return (torch.cat(maps) if signed else torch.cat(maps).abs()).sum(1)

    return explain


def _deconvolution(setup: Setup) -> Explain:
    import captum.attr

    network = Layered(setup).requires_grad_(False).to(memory_format=torch.channels_last)
    method = captum.attr.Deconvolution(network)
    return _in_groups(lambda x, classes: method.attribute(x, target=classes), len(setup.example))


def _only_relus(title: str) -> Callable[[Program], str | None]:
    def refusal(program: Program) -> str | None:
        known = Kind.LINEAR, Kind.RELU, Kind.MAX_POOL
        steps = (step for step in program.steps if step.name != program.final_activation)
        strange = next((step.name for step in steps if kind(step) not in known), None)
        return strange and f"{title} is not defined for this model's operation '{strange}'."

    return refusal


def _lrp(setup: Setup, epsilon: Annotated[float, Between(0, 100)] = 1e-6) -> Explain:
    from zennit.composites import EpsilonPlusFlat
    from zennit.layer import Sum

    network = Layered(setup, Sum)

    def attribute(images: Tensor, targets: Tensor) -> Tensor:
        with EpsilonPlusFlat(epsilon=epsilon).context(network):
            return torch.autograd.grad(network(images).gather(1, targets[:, None]).sum(), images)[0]

    return _in_groups(attribute, len(setup.example), signed=True)


def _lrp_refusal(program: Program) -> str | None:
    if not importlib.util.find_spec("zennit"):
        return "LRP needs zennit, which is under the LGPL and so optional: pip install zennit."
    return _only_relus("LRP")(program)


ADAPTED = {
    "deconvolution": Procedure(
        _deconvolution,
        About("Σc |·| (captum)", "Zeiler and Fergus 2014", "4"),
        refusal=_only_relus("Deconvolution"),
    ),
    "lrp": Procedure(
        _lrp,
        About("Σc; ε, z⁺ and flat rules (zennit)", "Bach et al. 2015", "15"),
        parameters=parameters_of(_lrp, 1),
        refusal=_lrp_refusal,
    ),
}


def users_method(function: Callable[..., Any], spec: str, is_live: bool = False) -> Procedure:
    """`function(model, images, targets)` returns maps: images × [channels ×] height × width."""

    def build(setup: Setup, **settings: Any) -> Explain:
        model = Scores(setup)

        def explain(batch: Tensor, targets: Tensor) -> Tensor:
            with running(spec), _seeded(batch):
                made = function(model, batch.clone(), targets.clone(), **settings)
                maps = torch.as_tensor(made).detach()
            if maps.ndim not in (3, 4) or len(maps) != len(batch) or not maps.numel():
                raise InputError(
                    f"{spec} gave the shape {tuple(maps.shape)} for {len(batch)} images. Return "
                    "images × height × width."
                )
            maps = maps.to(torch.promote_types(maps.dtype, torch.float32))
            return maps.sum(1) if maps.ndim == 4 else maps

        return explain

    about = About((inspect.getdoc(function) or "").partition("\n")[0], spec, "")
    method = Procedure(build, about, parameters=parameters_of(function, 3))
    if is_live or not (module := inspect.getmodule(function)):
        return replace(method, code=function_hash(function))
    with running(spec):  # where its neighbours can be found
        return replace(method, code=file_hash(module), imports=imports_hash(module))
