"""Methods on the input, most of which run many changed copies of it. Their maps are captum's."""

import zlib
from collections.abc import Callable, Iterator
from itertools import product
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor

from xaiwsol.attribution.engine import Engine
from xaiwsol.attribution.kinds import About, Explain, Method, Procedure, Setup
from xaiwsol.attribution.parameters import Between, parameters_of
from xaiwsol.attribution.program import record
from xaiwsol.attribution.rules import Gradient
from xaiwsol.threads import batched

_AT_ONCE = 5  # copies in one pass, and in one draw of noise
_Samples = Annotated[int, Between(1, 10_000)]
_Noise = Annotated[float, Between(0, 10)]  # a deviation, as a share of the image's range
_INPUT_GRADIENT = Method(Gradient, lambda _, g: g, at_input=lambda _, g: g)
# From copies of an image to the target's gradient by each, or else its score.
Run = Callable[[Tensor], Tensor]


def seed_of(image: Tensor) -> int:
    """By the pixels, so that shards and resumed jobs agree."""
    return zlib.crc32(image.cpu().contiguous().numpy().data)


def _integrated_gradients(
    x: Tensor, run: Run, steps: Annotated[int, Between(2, 1000)] = 50
) -> Tensor:
    places, weights = np.polynomial.legendre.leggauss(steps)
    shares, widths = (
        x.new_tensor(v).view(-1, 1, 1, 1).split(_AT_ONCE) for v in (places + 1, weights)
    )
    total = sum(
        (run(share / 2 * x) * width / 2).sum(0) for share, width in zip(shares, widths, strict=True)
    )
    return (total * x[0]).abs().sum(0)


def _noisy(x: Tensor, samples: int, noise: float) -> Iterator[Tensor]:
    generator = torch.Generator(x.device).manual_seed(seed_of(x))
    deviation = noise * (x.max() - x.min()).item()
    for first in range(0, samples, _AT_ONCE):
        shape = min(_AT_ONCE, samples - first), *x.shape[1:]
        yield x + deviation * torch.randn(shape, generator=generator, device=x.device)


def _smoothgrad(x: Tensor, run: Run, samples: _Samples = 25, noise: _Noise = 0.15) -> Tensor:
    sizes = [run(copies).abs().sum((0, 1)) for copies in _noisy(x, samples, noise)]
    return torch.stack(sizes).sum(0) / samples


def _gradient_shap(x: Tensor, run: Run, samples: _Samples = 5, noise: _Noise = 0.15) -> Tensor:
    shares = x.new_tensor(np.random.RandomState(seed_of(x)).uniform(0, 1, samples))
    pairs = zip(_noisy(x, samples, noise), shares.view(-1, 1, 1, 1).split(_AT_ONCE), strict=True)
    total = sum((run(share * copies) * copies).sum(0) for copies, share in pairs)
    return torch.as_tensor(total).abs().sum(0) / samples


def _occlusion(x: Tensor, run: Run, windows: Annotated[int, Between(2, 100)] = 7) -> Tensor:
    def spans(side: int) -> list[slice]:
        length, stride = max(1, side // windows), max(1, side // (2 * windows))
        return [slice(start, start + length) for start in range(0, side - length + stride, stride)]

    falls, counts = x.new_zeros(2, *x.shape[2:])
    nothing = slice(0), slice(0)
    for group in batched([nothing, *product(*map(spans, x.shape[2:]))], _AT_ONCE):
        copies = x.repeat(len(group), 1, 1, 1)
        for copy, (rows, columns) in zip(copies, group, strict=True):
            copy[:, rows, columns] = 0
        for window, score in zip(group, run(copies), strict=True):
            if window is nothing:
                intact = score
            falls[window] += intact - score
            counts[window] += 1
    return x.shape[1] * falls / counts  # each channel has the whole fall


def _engine(setup: Setup, example: Tensor, by_gradient: bool, is_averaged: bool) -> Engine[str]:
    """Of a model that ends in a softmax, these methods explain the log probability."""
    program = record(setup.module, example)

    def readout(logits: Tensor) -> Tensor:
        is_softmax = program.final_activation in ("softmax", "log_softmax")
        scores = logits.log_softmax(1) if is_softmax else logits
        return setup.readout(scores) if setup.readout else scores

    readings = {"gradient": (_INPUT_GRADIENT, "0")} if by_gradient else {}
    return Engine(setup.module, example, readings, readout, program, is_coarse=is_averaged)


def _input_x_gradient(setup: Setup) -> Explain:
    engine = _engine(setup, setup.example, by_gradient=True, is_averaged=False)

    def explain(batch: Tensor, targets: Tensor) -> Tensor:
        return (batch * engine.explain(batch, targets.tolist()).maps["gradient"]).abs().sum(1)

    return explain


def _procedure(draw: Callable[..., Tensor], about: About, by_gradient: bool = True) -> Procedure:
    def build(setup: Setup, **settings: Any) -> Explain:
        copies = setup.example[:1].expand(_AT_ONCE, -1, -1, -1)
        engine = _engine(setup, copies, by_gradient, is_averaged=True)

        def one(image: Tensor, target: int) -> Tensor:
            def run(copies: Tensor) -> Tensor:
                made = engine.explain(copies, [target] * len(copies))
                return made.maps["gradient"] if by_gradient else made.scores[:, target]

            return draw(image[None], run, **settings)

        return lambda batch, targets: torch.stack(list(map(one, batch, targets.tolist())))

    return Procedure(build, about, (), parameters_of(draw, 2), reentrant=True, slow=True)


SAMPLING = {
    "integrated-gradients": _procedure(
        _integrated_gradients,
        About("Σc |x · mean g| on the line from zeros", "Sundararajan et al. 2017", "70"),
    ),
    "input-x-gradient": Procedure(
        _input_x_gradient, About("Σc |x · g|", "Shrikumar et al. 2016", "2"), reentrant=True
    ),
    "gradient-shap": _procedure(
        _gradient_shap,
        About("Σc |mean x · g| at noisy points from zeros", "Lundberg and Lee 2017", "8"),
    ),
    "smoothgrad": _procedure(
        _smoothgrad, About("Σc mean |g| over noisy copies", "Smilkov et al. 2017", "35")
    ),
    "occlusion": _procedure(
        _occlusion,
        About("the logit's fall under a sliding window", "Zeiler and Fergus 2014", "110"),
        by_gradient=False,
    ),
}
