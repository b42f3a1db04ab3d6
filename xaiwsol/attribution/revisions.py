"""Which revision of a method a map is. A run goes on only with the same."""

from xaiwsol.attribution.deeplift import DeepLift
from xaiwsol.attribution.fusion.shifted_views import patch_grid
from xaiwsol.attribution.kinds import Method
from xaiwsol.attribution.layers import Layer
from xaiwsol.attribution.methods import Cell
from xaiwsol.attribution.operations import Kind, kind
from xaiwsol.attribution.placement import WHOLE, trace_positions
from xaiwsol.attribution.program import Program

_STEEP_AT_ZERO = {"pow", "sqrt", "rsqrt", "log"}


def revision(cell: Cell, layer: Layer, program: Program) -> int:
    """The method's own, and one more on the few networks where 0.2.0 made other maps."""
    if isinstance(cell.method, Method):
        changed = layer.placement != WHOLE or layer.trailing_tokens > 0
        if cell.method.rule is DeepLift:
            steps = program.after([layer.value])
            kinds = set(map(kind, steps))
            changed |= {Kind.MAX_POOL, Kind.RECTIFIER} <= kinds
            changed |= any(step.name in _STEEP_AT_ZERO for step in steps)
    else:
        last = trace_positions(program)[program.output].settled
        changed = cell.name in ("fusion", "scorecam") and last != WHOLE
        changed |= cell.name == "fusion" and bool(patch_grid(program))
    return cell.method.revision + changed
