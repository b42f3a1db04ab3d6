"""The methods that read the shared passes. Each names its sweep and makes a map of a layer."""

import torch
import torch.nn.functional as F
from torch import Tensor

from xaiwsol.attribution.deeplift import DeepLift
from xaiwsol.attribution.kinds import About, Method, Recipe
from xaiwsol.attribution.rules import Gradient, Guided

ACTIVATION = Method(None, lambda a, _: a)  # for a procedure that reads a layer as it is


def weighted_sum(weights: Tensor, maps: Tensor) -> Tensor:
    """Each image's sum over its channels, under weights of images × channels."""
    return (maps.permute(0, 2, 3, 1).flatten(1, 2) @ weights[:, :, None]).view(-1, *maps.shape[2:])


def unit_range(maps: Tensor) -> Tensor:
    maps = maps - maps.amin((1, 2), keepdim=True)
    return maps / maps.amax((1, 2), keepdim=True).clamp_min(torch.finfo(maps.dtype).tiny)


def gradcam(a: Tensor, g: Tensor) -> Tensor:
    return weighted_sum(g.mean((2, 3)), a)


def _saliency(a: Tensor, g: Tensor) -> Tensor:
    return F.avg_pool2d(weighted_sum(g.sum((2, 3)), g) / g.shape[1], 2, stride=1, padding=1)


def _steepest(a: Tensor, g: Tensor) -> Tensor:
    return g.abs().amax(1)


def _product(a: Tensor, g: Tensor) -> Tensor:
    return (a * g).sum(1)


def _guided(a: Tensor, g: Tensor) -> Tensor:
    return F.max_pool2d(-g.sum(1), 2, stride=1, padding=1)


def _gradcam_plus_plus(a: Tensor, g: Tensor) -> Tensor:
    # g² / (2g² + Σa · g³) · relu(g), with g² cancelled so that no epsilon is needed.
    positive = g.relu()
    shares = positive.div_((positive * a.sum((2, 3), keepdim=True)).add_(2))
    weights = shares.nan_to_num_(torch.nan, 0, 0).sum((2, 3))  # a negative `a` can cancel the 2
    return weighted_sum(weights, a).relu()


def _xgradcam(a: Tensor, g: Tensor) -> Tensor:
    return weighted_sum((a * g).sum((2, 3)) / (a.sum((2, 3)) + 1e-7), a).relu()


def layercam(a: Tensor, g: Tensor) -> Tensor:
    return g.relu().mul_(a).sum(1).relu()


def _eigh(matrices: Tensor) -> list[Tensor]:
    """Eigenvalues and eigenvectors. MPS has no solver for them."""
    solution = torch.linalg.eigh(matrices.cpu() if matrices.is_mps else matrices)
    return [part.to(matrices.device) for part in solution]


def _eigencam(a: Tensor, _: Tensor) -> Tensor:
    rows = a.flatten(2)
    if rows.shape[1] < rows.shape[2]:
        maps = weighted_sum(_eigh(rows @ rows.mT)[1][..., -1], a)
    else:
        values, vectors = _eigh(rows.mT @ rows)
        maps = (vectors[..., -1] * values[:, -1:].sqrt()).view(-1, *a.shape[2:])
    # An eigenvector's sign is arbitrary: the strongest response is to be positive.
    flat = maps.flatten(1)
    return maps * flat.gather(1, flat.abs().argmax(1, keepdim=True)).sign()[:, None]


def _about(formula: str, source: str) -> About:
    return About(formula, source, cost="1 to 2")


def _cam(recipe: Recipe, formula: str, source: str) -> Method:
    """A method on the plain gradient, at layers 1 to 4."""
    return Method(Gradient, recipe, _about(formula, source), ("1", "2", "3", "4"))


RECIPES = {
    "gradcam": Method(
        Gradient, gradcam, _about("Σc mean(g) · a, with no ReLU", "Selvaraju et al. 2017")
    ),
    "saliency": Method(
        Gradient,
        _saliency,
        _about("|max g|; inside, Σc sum(g) · g, pooled", "Simonyan et al. 2014"),
        at_input=lambda a, g: g.amax(1).abs(),
        gradient_only=True,
    ),
    "deeplift": Method(
        DeepLift,
        _product,
        _about("Σc of the rescale rule, from zeros", "Shrikumar et al. 2017"),
        at_input=_product,
    ),
    "gbp": Method(
        Guided,
        _guided,
        _about("Σc of the guided gradient; inside, negated and pooled", "Springenberg et al. 2015"),
        at_input=lambda a, g: g.sum(1),
        gradient_only=True,
    ),
    "gradient": Method(
        Gradient,
        _steepest,
        _about("max |g| over channels", "Simonyan et al. 2014"),
        ("0",),
        at_input=_steepest,
        gradient_only=True,
    ),
    "gradcam-relu": _cam(
        lambda a, g: gradcam(a, g).relu(), "relu(Σc mean(g) · a)", "Selvaraju et al. 2017"
    ),
    "gradcam++": _cam(
        _gradcam_plus_plus,
        "relu(Σc sum(relu(g) / (2 + sum(a) · g)) · a)",
        "Chattopadhay et al. 2018",
    ),
    "xgradcam": _cam(_xgradcam, "relu(Σc sum(a · g) / sum(a) · a)", "Fu et al. 2020"),
    "hirescam": _cam(
        lambda a, g: _product(a, g).relu(), "relu(Σc g · a)", "Draelos and Carin 2020"
    ),
    "layercam": _cam(layercam, "relu(Σc relu(g) · a)", "Jiang et al. 2021"),
    "eigencam": Method(
        None,
        _eigencam,
        About(
            "a along its first singular vector; ignores the class", "Muhammad and Yeasin 2020", "1"
        ),
        ("4",),
    ),
}
