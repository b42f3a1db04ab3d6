"""Every method by name, and the cells that a request means."""

from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import NamedTuple

from xaiwsol.attribution.adapters import ADAPTED, users_method
from xaiwsol.attribution.fusion import FUSION
from xaiwsol.attribution.kinds import Method, Procedure
from xaiwsol.attribution.recipes import RECIPES
from xaiwsol.attribution.scorecam import SCORECAM
from xaiwsol.errors import UsageError, unknown
from xaiwsol.plugins import is_users_code, load_function, running
from xaiwsol.scoring.baselines import BASELINES

METHODS: dict[str, Method | Procedure] = {
    **RECIPES,
    "scorecam": SCORECAM,
    **ADAPTED,
    "fusion": FUSION,
}
GRID = ("gradcam", "saliency", "deeplift", "gbp")
ENTRY_POINTS = "xaiwsol.methods"


class Cell(NamedTuple):
    name: str
    layer: str  # "" for a method that takes none
    method: Method | Procedure

    def __str__(self) -> str:
        return f"{self.name}/{self.layer.removeprefix('.')}" if self.layer else self.name


def method_names() -> list[str]:
    return list(dict.fromkeys([*METHODS, *sorted(entry_points(group=ENTRY_POINTS).names)]))


def find_method(spec: str) -> tuple[str, Method | Procedure]:
    """A method's name in runs, and the method."""
    if spec in METHODS:
        return spec, METHODS[spec]
    if is_users_code(spec):
        name = spec.rpartition(":")[2]
        if name in METHODS or name in BASELINES:
            raise UsageError(f"{name} is the name of a built-in method. Rename the function.")
        return name, users_method(load_function(spec), spec)
    for point in entry_points(group=ENTRY_POINTS, name=spec):
        with running(point.value):
            return spec, users_method(point.load(), point.value)
    raise unknown("method", spec, [*method_names(), *BASELINES])


def choose_cells(specs: Sequence[str], layers: Sequence[str]) -> list[Cell]:
    """Every method at every layer, less the cells that are constant."""
    methods = [find_method(spec) for spec in dict.fromkeys(specs or GRID)]
    if len(dict(methods)) < len(methods):
        raise UsageError("Two of these methods have the same name. Rename one function.")
    asked = [
        Cell(name, layer, method)
        for name, method in methods
        for layer in (dict.fromkeys(layers or method.layers) if method.layers else [""])
    ]
    cells = [
        c
        for c in asked
        if not (c.layer == "4" and isinstance(c.method, Method) and c.method.blank_at_last)
    ]
    if not cells:
        raise UsageError(
            f"{asked[0]} has no map: behind global pooling the gradient is the same at every "
            "position. Choose a layer from 0 to 3, or name a module."
        )
    if len(set(map(str, cells))) < len(cells):
        raise UsageError(
            "A stage and a module of the same number would share a name. Give them separate "
            "commands and names."
        )
    return cells
