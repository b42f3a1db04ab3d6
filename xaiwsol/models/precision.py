"""Computing in float32 or better, whatever torch's flags and the model ask for."""

import copy
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from threading import Lock
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

HALVES = torch.float16, torch.bfloat16

# torch's flags belong to the process, so the last thread to leave `full_precision` restores them.
_lock = Lock()
_undo = ExitStack()
_users = 0


@contextmanager
def full_precision() -> Iterator[None]:
    """No TF32 or bfloat16 inside float32 operations: TF32 moves gradients by more than 1 %."""
    global _users
    with _lock:
        if not _users:
            _switch_off_rounding()
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _undo.close()


def _set(owner: Any, flag: str, value: object) -> None:
    if (before := getattr(owner, flag)) != value:
        _undo.callback(setattr, owner, flag, before)
        setattr(owner, flag, value)


def _switch_off_rounding() -> None:
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    if hasattr(backends, "fp32_precision"):
        # Parents first: a flag that inherits then needs no change, and goes on inheriting.
        on_gpu = cudnn, cudnn.conv, cudnn.rnn, backends.cuda.matmul
        for owner in (backends, *on_gpu, mkldnn.conv, mkldnn.rnn, mkldnn.matmul):
            _set(owner, "fp32_precision", "ieee")
        _set(cudnn, "flags", _cudnn_flags)
        return
    _set(cudnn, "allow_tf32", False)
    if getattr(mkldnn, "allow_tf32", None):
        _set(mkldnn, "allow_tf32", False)
    _undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
    torch.set_float32_matmul_precision("highest")


@contextmanager
def _cudnn_flags(enabled: bool = False, *_: object, **__: object) -> Iterator[None]:
    """For a model's or plug-in's code. torch's own refuses the newer flags, and turns TF32 on."""
    before, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, enabled
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = before


@contextmanager
def _no_autocast() -> Iterator[None]:
    with ExitStack() as stack:
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps", "xpu")):
            stack.enter_context(torch.autocast(device, enabled=False))
        yield


@contextmanager
def exact_inference() -> Iterator[None]:
    """Full precision, outside the caller's autocast, inference mode and gradient recording."""
    with full_precision(), _no_autocast(), torch.inference_mode(False), torch.no_grad():
        yield


@contextmanager
def unrounded() -> Iterator[None]:
    """For a model's own code: uncompiled, and without its autocast and casts to half precision."""
    compiled = "torch._dynamo" in sys.modules  # or asking would import the compiler
    with torch.compiler.set_stance("force_eager") if compiled else nullcontext(), _Unrounded():
        yield


class _Unrounded(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.half, Tensor.bfloat16):
            func = Tensor.float
        kwargs = {key: _widened(value) for key, value in (kwargs or {}).items()}
        with _no_autocast():
            return func(*map(_widened, args), **kwargs)


def _widened(argument: Any) -> Any:
    return torch.float32 if isinstance(argument, torch.dtype) and argument in HALVES else argument


def has_float64(device: torch.device) -> bool:
    return device.type != "mps"


def copied(module: nn.Module) -> nn.Module:
    """A deep copy, also where weight_norm has left a computed weight, which torch will not copy."""
    computed = {
        id(value): value.detach().clone()
        for part in module.modules()
        for value in vars(part).values()
        if isinstance(value, Tensor) and not value.is_leaf
    }
    with torch.inference_mode(False), torch.no_grad():
        return copy.deepcopy(module, computed)
