import copy
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import xaiwsol
from tests.attribution.networks import Net, X
from xaiwsol.attribution.engine import Engine
from xaiwsol.models.precision import full_precision

METHODS = "gradcam,deeplift,eigencam,scorecam,input-x-gradient"
newer_flags = pytest.mark.skipif(
    not hasattr(torch.backends, "fp32_precision"), reason="this torch has only the older flags"
)
# In a process of its own: torch has no way back to a flag's first state.
FLAGS = """
import torch
from xaiwsol.models.precision import full_precision

b = torch.backends
leaves = b.cudnn.conv, b.cudnn.rnn, b.cuda.matmul, b.mkldnn.conv, b.mkldnn.rnn, b.mkldnn.matmul

def state():
    found = []
    own = b.fp32_precision
    for parent in (own, "ieee", "tf32", own):  # shows which flags inherit
        b.fp32_precision = parent
        found.append([owner.fp32_precision for owner in (b.cudnn, *leaves)])
    return found

for setting in (
    "pass",
    "b.fp32_precision = 'ieee'",
    "b.fp32_precision = 'tf32'",
    "b.fp32_precision = 'none'; torch.set_float32_matmul_precision('medium')",
    "b.cudnn.allow_tf32 = True",
    "b.cudnn.fp32_precision = 'tf32'; b.mkldnn.conv.fp32_precision = 'bf16'",
):
    exec(setting)
    before = state()
    with full_precision():
        with full_precision():
            pass
        assert {owner.fp32_precision for owner in leaves} == {"ieee"}, setting
    assert state() == before, setting
"""


@newer_flags
def test_the_newer_flags_are_switched_off_and_restored():
    subprocess.run([sys.executable, "-c", FLAGS], check=True)


def test_the_older_flags_are_switched_off_and_restored(monkeypatch):
    cudnn, matmul = SimpleNamespace(allow_tf32=True), ["high"]
    monkeypatch.setattr(torch, "backends", SimpleNamespace(cudnn=cudnn, mkldnn=None))
    monkeypatch.setattr(torch, "get_float32_matmul_precision", lambda: matmul[-1])
    monkeypatch.setattr(torch, "set_float32_matmul_precision", matmul.append)
    with full_precision():
        assert (cudnn.allow_tf32, matmul[-1]) == (False, "highest")
    assert (cudnn.allow_tf32, matmul[-1]) == (True, "high")


@newer_flags
def test_an_engine_is_at_full_precision_wherever_it_is_used():
    seen = []

    def note(tensor):
        seen.append(torch.backends.cudnn.conv.fp32_precision)
        return tensor

    Engine(Net(before=note), X, {}, readout=note).explain(X)
    assert seen == ["ieee"] * 3


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_half_precision_is_explained_in_float32(half):
    model, x = Net().to(half), X.to(half)
    expected = xaiwsol.attribute(copy.deepcopy(model).float(), x.float(), METHODS, 4)
    np.testing.assert_equal(xaiwsol.attribute(model, x, METHODS, 4), expected)
    assert all(parameter.dtype == half for parameter in model.parameters())


class Rounding(Net):
    def forward(self, x):
        with torch.autocast("cpu", torch.bfloat16):
            return super().forward(x.half()).to(torch.bfloat16)


@pytest.mark.parametrize(
    ("network", "around"),
    [
        (Rounding, nullcontext),
        (Net, lambda: torch.autocast("cpu", torch.bfloat16)),
        (Net, torch.inference_mode),
        (Net, torch.no_grad),
    ],
)
def test_autocast_and_autograd_modes_change_nothing(network, around):
    expected = xaiwsol.attribute(Net(activation=nn.SiLU), X, METHODS, 3)
    with around():
        maps = xaiwsol.attribute(network(activation=nn.SiLU), X.clone(), METHODS, 3)
    np.testing.assert_equal(maps, expected)


@newer_flags
def test_a_models_own_cudnn_flags_work_and_leave_tf32_off():
    with full_precision(), torch.backends.cudnn.flags(enabled=False):
        assert not torch.backends.cudnn.enabled
        assert torch.backends.cudnn.conv.fp32_precision == "ieee"
    assert torch.backends.cudnn.enabled
