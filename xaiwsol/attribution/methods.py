"""Every method by name, and the cells that a request means."""

import math
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import entry_points
from itertools import product
from typing import Any, NamedTuple

from xaiwsol.attribution.adapters import ADAPTED, users_method
from xaiwsol.attribution.attention_maps import ATTENTION_METHODS
from xaiwsol.attribution.derived_cams import DERIVED_CAMS
from xaiwsol.attribution.fusion.method import FUSION
from xaiwsol.attribution.kinds import AnyMethod, Method
from xaiwsol.attribution.parameters import REQUIRED, Parameter, Setting, as_text
from xaiwsol.attribution.recipes import RECIPES
from xaiwsol.attribution.sampling import SAMPLING
from xaiwsol.attribution.scorecam import SCORECAM
from xaiwsol.errors import UsageError, some, unknown
from xaiwsol.evaluation.trivial import TRIVIAL_METHODS
from xaiwsol.plugins import code_file, load_function, running

METHODS: dict[str, AnyMethod] = {
    **RECIPES,
    **DERIVED_CAMS,
    "scorecam": SCORECAM,
    **ATTENTION_METHODS,
    **SAMPLING,
    **ADAPTED,
    "fusion": FUSION,
}
GRID = ("gradcam", "saliency", "deeplift", "gbp")
# Above zero is for the target, and below against.
SIGNED = {"gradcam", "deeplift", "occlusion", "lrp", "libragrad"}
ENTRY_POINTS = "xaiwsol.methods"
_MOST_SETTINGS = 1000  # of one method in one command
Settings = tuple[tuple[str, Setting], ...]


class Cell(NamedTuple):
    name: str
    layer: str  # "" for a method that takes none
    method: AnyMethod  # with the settings applied
    method_named: bool = True  # by the user, and not by default
    layer_named: bool = True
    settings: Settings = ()  # of the parameters that the user has named
    changed: Settings = ()  # those of them that are not the defaults

    def __str__(self) -> str:
        method = self.name + "".join(f"@{name}={as_text(value)}" for name, value in self.settings)
        return f"{method}/{self.layer.removeprefix('.')}" if self.layer else method


def method_names() -> list[str]:
    return list(dict.fromkeys([*METHODS, *sorted(entry_points(group=ENTRY_POINTS).names)]))


def find_method(spec: Any) -> tuple[str, AnyMethod]:
    """From a name, `file.py:function` or a function to its name in runs, and the method."""
    if callable(spec):
        name = getattr(getattr(spec, "func", spec), "__name__", type(spec).__name__).strip("<>")
        return _unreserved(name), users_method(spec, name, is_live=True)
    if (spec := str(spec)) in METHODS:
        return spec, METHODS[spec]
    if code_file(spec):
        return _unreserved(spec.rpartition(":")[2]), users_method(load_function(spec), spec)
    for point in entry_points(group=ENTRY_POINTS, name=spec):
        with running(point.value):
            return spec, users_method(point.load(), point.value)
    if spec in TRIVIAL_METHODS:
        raise UsageError(f"{spec} explains no model. Only a workspace's `attribute` makes it.")
    raise unknown("method", spec, [*method_names(), *TRIVIAL_METHODS])


def _unreserved(name: str) -> str:
    if name in METHODS or name in TRIVIAL_METHODS:
        raise UsageError(f"{name} is the name of a built-in method. Rename the function.")
    return name


def _usual_layers(method: AnyMethod) -> Sequence[str]:
    constant = isinstance(method, Method) and method.gradient_only
    return [layer for layer in method.layers if not (constant and layer == "4")]


def choose_cells(
    specs: Sequence[Any], layers: Sequence[str], asked: Mapping[str, Sequence[Any]] = {}
) -> list[Cell]:
    """Every method at every layer, with every mix of the `asked` values of its parameters.

    `select_cells` says which of them a model allows.
    """
    methods = [find_method(spec) for spec in dict.fromkeys(specs or GRID)]
    names = some([name for name, _ in methods])
    if len(dict(methods)) < len(methods):
        raise UsageError("Two of these methods have the same name. Rename one function.")
    if layers and not any(method.layers for _, method in methods):
        raise UsageError(f"No layer can be chosen for {names}. Leave out --layer.")
    known = [parameter.name for _, method in methods for parameter in method.parameters]
    if asked and not known:
        raise UsageError(f"There are no parameters for {names}. Leave out --param.")
    for parameter in sorted(asked.keys() - known):
        raise unknown("parameter", parameter, dict.fromkeys(known))
    cells = [
        Cell(
            name, layer, method.tuned(dict(settings)), bool(specs), bool(layers), settings, changed
        )
        for name, method in methods
        for settings, changed in _settings(name, method.parameters, asked)
        for layer in (dict.fromkeys(layers or _usual_layers(method)) if method.layers else [""])
    ]
    if len(set(map(str, cells))) < len(cells):
        raise UsageError(
            "A stage and a module of the same number would share a name. Give them separate "
            "commands and names."
        )
    return cells


def _settings(
    method: str, parameters: Sequence[Parameter], asked: Mapping[str, Sequence[Any]]
) -> Iterator[tuple[Settings, Settings]]:
    """Each mix of values, with those in it that are not the defaults."""
    for name in (p.name for p in parameters if p.default is REQUIRED and p.name not in asked):
        raise UsageError(f"{method} has no default for {name}. Give --param {name}=VALUE.")
    named = [parameter for parameter in parameters if parameter.name in asked]
    choices = [{as_text(v): v for v in map(p.parse, asked[p.name])}.values() for p in named]
    if (count := math.prod(map(len, choices))) > _MOST_SETTINGS:
        raise UsageError(
            f"That is {count:,} settings of {method}; the limit is {_MOST_SETTINGS:,}."
        )
    for values in product(*choices):
        pairs = list(zip(named, values, strict=True))
        yield (
            tuple((p.name, value) for p, value in pairs),
            tuple((p.name, value) for p, value in pairs if value != p.default),
        )
