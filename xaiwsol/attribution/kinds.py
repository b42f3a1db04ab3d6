"""The two kinds of method: a recipe on the shared passes, and a procedure with its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor, nn

from xaiwsol.attribution.program import Program
from xaiwsol.attribution.rules import Gradient, Readout

# From a layer's activation and gradient (images, channels, height, width) to one map an image.
Recipe = Callable[[Tensor, Tensor], Tensor]
# From a batch and its target classes to one map an image.
Explain = Callable[[Tensor, Tensor], Tensor]


class About(NamedTuple):
    recipe: str = ""
    source: str = ""
    cost: str = ""  # roughly, in forward passes


@dataclass(frozen=True)
class Method:
    rule: type[Gradient] | None  # its backward sweep; with none, `g` is the activation again
    recipe: Recipe
    about: About = About()  # noqa: RUF009
    layers: tuple[str, ...] = ("0", "1", "2", "3", "4")  # unless others are asked for
    at_input: Recipe | None = None  # where layer 0 is the input, and not the first convolution
    gradient_only: bool = False  # its map is constant where `g` is, as behind global pooling
    revision: int = 1  # raise it when the maps change


class Setup(NamedTuple):
    module: nn.Module
    example: Tensor  # no batch is larger
    layer: str
    readout: Readout | None


@dataclass(frozen=True)
class Procedure:
    build: Callable[[Setup], Explain]
    about: About
    layers: tuple[str, ...] = ()  # none, if it takes no layer
    refusal: Callable[[Program], str | None] = lambda _: None
    remark: Callable[[nn.Module, Tensor], str | None] = lambda *_: None  # on its recipe for a model
    reentrant: bool = False  # whether two batches may run at once
    slow: bool = False  # a batch would take minutes, so each image is a batch of its own
    revision: int = 1  # raise it when the maps change
    # Hashes of a user's file and of those that it imports, which may change under the same name.
    code: str | None = None
    imports: str | None = None
