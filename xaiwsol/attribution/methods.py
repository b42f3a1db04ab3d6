"""Every method by name, and the cells that a request means."""

from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import Any, NamedTuple

from xaiwsol.attribution.adapters import ADAPTED, users_method
from xaiwsol.attribution.fusion import FUSION
from xaiwsol.attribution.kinds import Method, Procedure
from xaiwsol.attribution.recipes import RECIPES
from xaiwsol.attribution.scorecam import SCORECAM
from xaiwsol.errors import UsageError, some, unknown
from xaiwsol.evaluation.trivial import TRIVIAL_METHODS
from xaiwsol.plugins import code_file, load_function, running

METHODS: dict[str, Method | Procedure] = {
    **RECIPES,
    "scorecam": SCORECAM,
    **ADAPTED,
    "fusion": FUSION,
}
GRID = ("gradcam", "saliency", "deeplift", "gbp")
SIGNED = {"gradcam", "deeplift", "occlusion", "lrp"}  # above zero is for the target, below against
ENTRY_POINTS = "xaiwsol.methods"


class Cell(NamedTuple):
    name: str
    layer: str  # "" for a method that takes none
    method: Method | Procedure
    method_named: bool = True  # by the user, and not by default
    layer_named: bool = True

    def __str__(self) -> str:
        return f"{self.name}/{self.layer.removeprefix('.')}" if self.layer else self.name


def method_names() -> list[str]:
    return list(dict.fromkeys([*METHODS, *sorted(entry_points(group=ENTRY_POINTS).names)]))


def find_method(spec: Any) -> tuple[str, Method | Procedure]:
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


def _usual_layers(method: Method | Procedure) -> Sequence[str]:
    constant = isinstance(method, Method) and method.gradient_only
    return [layer for layer in method.layers if not (constant and layer == "4")]


def choose_cells(specs: Sequence[Any], layers: Sequence[str]) -> list[Cell]:
    """Every method at every layer. `select_cells` says which of them a model allows."""
    methods = [find_method(spec) for spec in dict.fromkeys(specs or GRID)]
    if len(dict(methods)) < len(methods):
        raise UsageError("Two of these methods have the same name. Rename one function.")
    if layers and not any(method.layers for _, method in methods):
        raise UsageError(
            f"No layer can be chosen for {some([name for name, _ in methods])}. Leave out --layer."
        )
    cells = [
        Cell(name, layer, method, bool(specs), bool(layers))
        for name, method in methods
        for layer in (dict.fromkeys(layers or _usual_layers(method)) if method.layers else [""])
    ]
    if len(set(map(str, cells))) < len(cells):
        raise UsageError(
            "A stage and a module of the same number would share a name. Give them separate "
            "commands and names."
        )
    return cells
