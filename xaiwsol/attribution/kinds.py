"""The kinds of method: on one layer of the shared passes, on several values, or with own passes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple

from torch import Tensor, nn

from xaiwsol.attribution.deeplift import DeepLift
from xaiwsol.attribution.layers import Layers
from xaiwsol.attribution.parameters import Parameter, Setting, parameters_of
from xaiwsol.attribution.passes import Passes, Reading, Sweep
from xaiwsol.attribution.program import INPUT, Program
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
    """A recipe on one layer's activation and gradient."""

    rule: type[Gradient] | None  # its backward sweep; with none, `g` is the activation again
    recipe: Recipe
    about: About = About()  # noqa: RUF009
    layers: tuple[str, ...] = ("0", "1", "2", "3", "4")  # unless others are asked for
    at_input: Recipe | None = None  # where layer 0 is the input, and not the first convolution
    gradient_only: bool = False  # its map is constant where `g` is, as behind global pooling
    revision: int = 1  # raise it when the maps change
    parameters: ClassVar[tuple[Parameter, ...]] = ()

    def plan(self, layers: Layers, name: str, sweep: Sweep | None = None) -> Reading:
        layer = layers.find(name, first_conv=not self.at_input)
        value, keeps_sum = layer.value, self.rule is DeepLift
        recipe = self.at_input if value == INPUT and self.at_input else self.recipe
        if self.rule and not sweep:
            sweep = Sweep(self.rule, split=value if keeps_sum else None)

        def draw(passes: Passes) -> Tensor:
            a = passes.values[value]
            g = passes.gradients(sweep)[value] if sweep else a
            maps = recipe(layer.as_map(a), layer.as_map(g))
            if keeps_sum and layer.extra_tokens:
                # The class token's share is spread evenly, which keeps the sum and moves no box.
                share = (a * g)[:, layer.extras].sum((1, 2), keepdim=True)
                maps = maps + share / layer.positions
            return layer.placement.on_photo(maps, keeps_sum)

        return Reading(layer, [value], {sweep: [value]} if sweep else {}, draw)

    def tuned(self, _: Mapping[str, Setting]) -> "Method":
        return self


@dataclass(frozen=True)
class Reader:
    """A method that reads any values of the shared passes.

    `plan(layers, layer, **parameters)` raises an `UndefinedError` for a model that it does not fit.
    """

    plan: Callable[..., Reading]
    about: About
    layers: tuple[str, ...] = ()  # none, if it takes no layer
    revision: int = 1  # raise it when the maps change

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return parameters_of(self.plan, 2)

    def tuned(self, settings: Mapping[str, Setting]) -> "Reader":
        return replace(self, plan=partial(self.plan, **settings))


class Setup(NamedTuple):
    module: nn.Module
    example: Tensor  # no batch is larger
    layer: str
    readout: Readout | None


@dataclass(frozen=True)
class Procedure:
    """A method with passes of its own, from `build(setup, **parameters)`."""

    build: Callable[..., Explain]
    about: About
    layers: tuple[str, ...] = ()  # none, if it takes no layer
    parameters: tuple[Parameter, ...] = ()
    refusal: Callable[[Program], str | None] = lambda _: None
    remark: Callable[[nn.Module, Tensor], str | None] = lambda *_: None  # on its recipe for a model
    reentrant: bool = False  # whether two batches may run at once
    slow: bool = False  # a batch would take minutes, so each image is a batch of its own
    revision: int = 1  # raise it when the maps change
    # Hashes of a user's file and of those that it imports, which may change under the same name.
    code: str | None = None
    imports: str | None = None

    def tuned(self, settings: Mapping[str, Setting]) -> "Procedure":
        return replace(self, build=partial(self.build, **settings))


AnyMethod = Method | Reader | Procedure
