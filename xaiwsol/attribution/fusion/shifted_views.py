"""A transformer's evidence. It has one input size, so its second view is moved by half a patch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from xaiwsol.attribution.attention_maps import LEGRAD_BLOCKS, chefer_under, legrad, libragrad
from xaiwsol.attribution.engine import Engine
from xaiwsol.attribution.fusion.spreading import OUTPUT, Evidence, Gather, centred, cosines, resized
from xaiwsol.attribution.kinds import About, Reader, Setup
from xaiwsol.attribution.layers import Layers, UndefinedError
from xaiwsol.attribution.libra import Libra
from xaiwsol.attribution.passes import Passes, Reading, Sweep
from xaiwsol.attribution.program import Program
from xaiwsol.attribution.recipes import unit_range
from xaiwsol.attribution.transformer import find_transformer


def patch_grid(program: Program) -> tuple[int, int] | None:
    """Of a transformer that this evidence is defined for."""
    try:
        layers = Layers(program)
        is_deep = len(find_transformer(layers).blocks) >= LEGRAD_BLOCKS
        return libragrad(layers, "").layer.grid if is_deep else None
    except UndefinedError:
        return None


def _sensitivity(layers: Layers, _: str) -> Reading:
    """The length of each token's gradient. Each block of the later half counts the same."""
    model = find_transformer(layers)
    inputs = [block.input for block in model.blocks[len(model.blocks) // 2 :]]

    def draw(passes: Passes) -> Tensor:
        gradients = passes.gradients(Sweep(Libra))
        lengths = torch.stack([model.on_photo(gradients[value].norm(dim=2)) for value in inputs])
        return F.normalize(lengths, 1, (2, 3), torch.finfo(lengths.dtype).tiny).sum(0)  # type: ignore[arg-type]

    return Reading(model.tokens, [], {Sweep(Libra): inputs}, draw)


def _features(layers: Layers, _: str) -> Reading:
    model = find_transformer(layers)
    tokens, value = model.tokens, model.blocks[-1].input

    def draw(passes: Passes) -> Tensor:
        return tokens.placement.on_photo(centred(tokens.as_map(passes.values[value])), False)

    return Reading(tokens, [value], {}, draw)


_EVIDENCE = {"flow": chefer_under(Libra), "sensitivity": _sensitivity, "class": legrad}
_PLANS = _EVIDENCE | {"features": _features}


def _moved(tensor: Tensor, down: int, right: int, mode: str) -> Tensor:
    return F.pad(tensor, (right, -right, down, -down), mode)


def shifted_views(setup: Setup, grid: tuple[int, int]) -> Gather:
    readings = {name: (Reader(plan, About()), "") for name, plan in _PLANS.items()}
    engine = Engine(setup.module, setup.example, readings, setup.readout)
    halves = 2 * grid[0], 2 * grid[1]
    down, right = (side // n for side, n in zip(setup.example.shape[2:], halves, strict=True))

    def view(batch: Tensor, targets: Tensor) -> Tensor:
        """The kinds of evidence and then the features, as channels on a grid of half patches."""
        maps = engine.explain(batch, targets.tolist()).maps
        kinds = torch.stack([unit_range(maps[name]) for name in _EVIDENCE], 1)
        return F.interpolate(torch.cat([kinds, maps["features"]], 1), halves, mode="bilinear")

    def gather(batch: Tensor, targets: Tensor) -> Evidence:
        second = view(_moved(batch, down, right, "reflect").flip(3), targets)
        both = view(batch, targets) + _moved(second.flip(3), -1, -1, "replicate")
        # The root of their geometric mean.
        evidence = unit_range(both[:, : len(_EVIDENCE)].prod(1)) ** (0.5 / len(_EVIDENCE))
        return Evidence(resized(evidence, OUTPUT, "bilinear"), cosines(both[:, len(_EVIDENCE) :]))

    return gather
