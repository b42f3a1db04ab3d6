"""Opening a user's checkpoint, without running any code in it."""

import argparse
import pickle
import struct
import warnings
from collections.abc import Mapping
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from xaiwsol.errors import InputError
from xaiwsol.models.devices import out_of_memory
from xaiwsol.models.pickles import InertPickle

MOST_BYTES = 64 * 2**30  # unpacked
_SCALAR = np.float64(0).__reduce__()[0]
# Plain data that training scripts save beside their weights. None of it runs code.
_HARMLESS: list[Any] = [
    argparse.Namespace,
    np.dtype,
    _SCALAR,
    (_SCALAR, "numpy.core.multiarray.scalar"),  # as NumPy 1 calls it
    *(type(np.dtype(code)) for code in "efdilq?"),
]
_OLD_FORMAT = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")  # begins files from before torch 1.6
# What the readers raise for bytes that are no checkpoint.
_DAMAGE = (
    *(pickle.UnpicklingError, SafetensorError, BadZipFile, struct.error, EOFError, RuntimeError),
    *(LookupError, ValueError, TypeError, AttributeError, AssertionError, OverflowError),
)


class WeightFile(NamedTuple):
    path: Path
    content: Mapping[Any, Any]
    is_torchscript: bool = False

    @property
    def title(self) -> str:
        return f"The TorchScript model {self.path}" if self.is_torchscript else str(self.path)

    @property
    def arguments(self) -> Mapping[str, Any]:
        """The training script's options, as timm's and torchvision's scripts store them."""
        options = self.content.get("args")
        if isinstance(options, argparse.Namespace):
            return vars(options)
        return options if isinstance(options, Mapping) else {}


def open_weights(path: Path) -> WeightFile:
    if not path.is_file():
        raise InputError(
            f"There is no file {path}. Give --weights a checkpoint, or a folder that `finetune` "
            "wrote."
        )
    try:
        with out_of_memory(f"{path} is too large for it."):
            content, is_torchscript = _read(path)
    except InputError:
        raise
    except _DAMAGE as error:
        cause = shorten(f"{type(error).__name__}: {error}", 100)
        raise InputError(f"{path} is damaged, or is not a PyTorch checkpoint ({cause}).") from error
    return WeightFile(path, content if isinstance(content, Mapping) else {}, is_torchscript)


def _read(path: Path) -> tuple[Any, bool]:
    """The content, and whether it is a TorchScript model's."""
    with path.open("rb") as file:
        start = file.read(32)
    if _OLD_FORMAT in start:
        try:
            return _weights_only(path), False
        except pickle.UnpicklingError:
            raise InputError(
                f"{path} holds more than weights in torch's old format, and opening it could run "
                "code. Save model.state_dict() alone."
            ) from None
    if start[8:9] == b"{" or not is_zipfile(path):
        return load_file(path), False
    with ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of {MOST_BYTES >> 30} GB.")
        if any(name.endswith("/constants.pkl") for name in archive.namelist()):
            return InertPickle(archive).content, True
        try:
            return _weights_only(path), False
        except pickle.UnpicklingError:  # it holds objects, such as Lightning's hyperparameters
            return InertPickle(archive).content, False


def _weights_only(path: Path) -> Any:
    with torch.serialization.safe_globals(_HARMLESS), warnings.catch_warnings(action="ignore"):
        return torch.load(path, "cpu", weights_only=True)
