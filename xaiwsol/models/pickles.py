"""The weights in a zip of torch's whose pickle also holds objects, read without building them.

Every name in the pickle stands for a fresh inert class. Nothing is imported, and nothing that the
file names is called.
"""

import pickle
from typing import Any
from zipfile import ZipFile

import torch
from torch import Tensor

_DTYPES = {
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}
_DEEPEST = 50


class Inert:
    """Takes the place of an object, and keeps what the pickle would have built it from."""

    origin = ""
    arguments: tuple[Any, ...]
    entries: dict[Any, Any]
    state: Any = None

    def __new__(cls, *arguments: Any, **_: Any) -> "Inert":
        self = super().__new__(cls)
        self.arguments = arguments
        self.entries = {}
        return self

    def __call__(self, *_: Any) -> "Inert":
        return self

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def append(self, _: Any) -> None:
        pass


class _Reader(pickle._Unpickler):
    """The reader in C would allocate gigabytes for one damaged index."""

    def find_class(self, module: str, name: str) -> Any:
        return type("Inert", (Inert,), {"origin": f"{module}.{name}"})

    def persistent_load(self, pid: Any) -> Any:
        return pid


class InertPickle:
    """`content` is the pickle's nested dicts with their tensors. A module is its state dict."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._root = archive.namelist()[0].partition("/")[0]
        self._storages: dict[str, Tensor] = {}
        self._seen: dict[int, Any] = {}
        with archive.open(f"{self._root}/data.pkl") as file:
            self._pickled = _Reader(file).load()
        self.content = self._plain(self._pickled, 0)

    def _plain(self, item: Any, depth: int) -> Any:
        if isinstance(item, list | tuple):
            return [number for number in item if isinstance(number, int | float)]
        if not isinstance(item, dict | Inert) or depth > _DEEPEST:
            return item
        if id(item) not in self._seen:
            self._seen[id(item)] = None  # for whatever refers back to it
            self._seen[id(item)] = self._unpacked(item, depth + 1)
        return self._seen[id(item)]

    def _unpacked(self, item: dict[Any, Any] | Inert, depth: int) -> Any:
        if isinstance(item, dict):
            return {key: self._plain(value, depth) for key, value in item.items()}
        if item.origin in ("torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2"):
            return self._tensor(*item.arguments[:4])
        if item.origin.startswith("torch._utils._rebuild_parameter"):
            return self._plain(item.arguments[0], depth)
        if item.entries or item.origin == "collections.OrderedDict":
            return self._plain(item.entries, depth)
        if not isinstance(item.state, dict):
            return item
        if item.origin == "argparse.Namespace":
            return self._plain(item.state, depth)
        if item.origin.startswith("__torch__."):  # TorchScript's modules hold their parts directly
            return _state_dict(self._plain(item.state, depth))
        if "_modules" not in item.state:
            return item
        parts: dict[str, Any] = {}
        for kind in ("_parameters", "_buffers", "_modules"):
            parts |= self._plain(item.state[kind], depth)
        unsaved = item.state.get("_non_persistent_buffers_set", ())
        for name in unsaved.arguments[0] if isinstance(unsaved, Inert) else unsaved:
            parts.pop(name, None)
        return _state_dict(parts)

    def _tensor(self, storage: Any, offset: int, size: Any, stride: Any) -> Tensor | None:
        _, kind, key, *_ = storage
        if not (dtype := _DTYPES.get(kind.origin.rpartition(".")[2])):
            return None
        if key not in self._storages:
            content = bytearray(self._archive.read(f"{self._root}/data/{key}"))
            self._storages[key] = (
                torch.frombuffer(content, dtype=dtype) if content else torch.empty(0, dtype=dtype)
            )
        return self._storages[key].as_strided(size, stride, offset)


def _state_dict(parts: dict[str, Any]) -> dict[str, Tensor]:
    """A module's tensors and those of its children, by their dotted names."""
    state = {name: part for name, part in parts.items() if isinstance(part, Tensor)}
    for name, part in parts.items():
        if isinstance(part, dict):
            state |= {f"{name}.{key}": t for key, t in part.items() if isinstance(t, Tensor)}
    return state
