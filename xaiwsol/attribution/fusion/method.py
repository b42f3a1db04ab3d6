"""Fusion as a method: the evidence that suits the model, and then the spreading."""

from torch import Tensor, nn

from xaiwsol.attribution.fusion.enlarged_views import can_enlarge, enlarged_views, stage_refusal
from xaiwsol.attribution.fusion.shifted_views import patch_grid, shifted_views
from xaiwsol.attribution.fusion.spreading import spread
from xaiwsol.attribution.kinds import About, Explain, Procedure, Setup
from xaiwsol.attribution.program import record


def _build(setup: Setup) -> Explain:
    grid = patch_grid(record(setup.module, setup.example[:1]))
    gather = shifted_views(setup, grid) if grid else enlarged_views(setup)
    return lambda batch, targets: spread(batch, gather(batch, targets))


def _remark(module: nn.Module, image: Tensor) -> str | None:
    if patch_grid(record(module, image)) or can_enlarge(module, image):
        return None
    return "The model works at one input size, so fusion's views are not enlarged."


FUSION = Procedure(
    _build,
    About("evidence from several depths and two views, spread by likeness", "xaiwsol", "3 to 7"),
    refusal=lambda program: None if patch_grid(program) else stage_refusal(program),
    remark=_remark,
    reentrant=True,
)
