"""The folder that `finetune` writes: `model.json`, `tree.json` and each epoch's weights."""

import json
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from xaiwsol.data.text import read_json
from xaiwsol.errors import InputError, check_version
from xaiwsol.files import atomic, write_text

FORMAT_VERSION = 1
_EPOCH = re.compile(r"epoch-(\d+)(\.safetensors)?")


class State(NamedTuple):
    tensors: Mapping[str, Tensor]
    facts: dict[str, Any]


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    crc = 0
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].view(-1).view(torch.uint8).numpy().data, crc)
    return str(crc)


def save_state(path: Path, state: State) -> None:
    tensors = {
        name: t.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, t in state.tensors.items()
    }
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "crc32": _checksum(tensors),
        "facts": json.dumps(state.facts),
    }
    with atomic(path) as temporary:
        temporary.write_bytes(save(tensors, metadata))


def load_state(path: Path, way_out: str = "use another epoch") -> State:
    if not path.is_file():
        raise InputError(f"The checkpoint {path} is missing. Restore it from a copy, or {way_out}.")
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            check_version(path, int(metadata["format_version"]), FORMAT_VERSION)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if _checksum(tensors) == metadata["crc32"]:
            return State(tensors, json.loads(metadata["facts"]))
    except (SafetensorError, KeyError, TypeError):
        pass
    raise InputError(f"The checkpoint {path} is damaged. Restore it from a copy, or {way_out}.")


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.card_path = folder / "model.json"
        self.tree_path = folder / "tree.json"
        self.resume_path = folder / "resume.safetensors"
        self._written: str | None = None

    @classmethod
    def named_by(cls, spec: str) -> "tuple[Checkpoints, int | None] | None":
        """The folder that a model spec names, as `DIR` or `DIR/epoch-N`, and the epoch."""
        path = Path(spec)
        if match := _EPOCH.fullmatch(path.name):
            return cls(path.parent), int(match[1])
        is_folder = (path / "model.json").exists() or path.is_dir() or spec.endswith("/")
        return (cls(path), None) if is_folder else None

    def epoch_path(self, epoch: int) -> Path:
        return self.folder / f"epoch-{epoch}.safetensors"

    def read_card(self) -> dict[str, Any]:
        if not self.card_path.exists():
            raise InputError(f"{self.card_path} is missing. Name a folder that `finetune` wrote.")
        card = read_json(self.card_path)
        if not isinstance(card, dict) or not {"format_version", "history"} <= card.keys():
            raise InputError(f"{self.card_path} is not a file that `finetune` wrote.")
        check_version(self.card_path, card["format_version"], FORMAT_VERSION)
        return card

    def write_card(self, card: Mapping[str, Any]) -> None:
        self._check_unreplaced()
        self._written = json.dumps({"format_version": FORMAT_VERSION, **card}, indent=1) + "\n"
        write_text(self.card_path, self._written)

    def save(self, path: Path, state: State) -> None:
        self._check_unreplaced()
        save_state(path, state)

    def _check_unreplaced(self) -> None:
        if self._written and self.card_path.read_text(encoding="utf-8") != self._written:
            raise InputError(f"Another training writes to {self.folder}. Give each its own -o.")

    def best_epoch(self) -> int:
        """The epoch that scores best on the validation photos, or without those the last."""
        card = self.read_card()
        history = card["history"]
        if len(history) <= card["recipe"]["epochs"]:
            raise InputError(
                f"The training in {self.folder} is unfinished. Repeat the finetune command, or "
                f"name an epoch, as in {self.folder / 'epoch-0'}."
            )
        # Epoch 0 would pass off weights that were never fine-tuned as the result.
        trained = history[1:] or history
        key = card["best_by"] or "epoch"
        return max(trained, key=lambda row: (row[key], row["epoch"]))["epoch"]

    def epoch_paths(self) -> list[Path]:
        return [p for p in self.folder.glob("epoch-*.safetensors") if _EPOCH.fullmatch(p.name)]

    def foreign_files(self) -> list[Path]:
        """The files that have the name of a training's, though no training wrote them."""
        paths = [self.card_path, self.tree_path, self.resume_path, *self.epoch_paths()]
        if _is_state(self.resume_path):  # it is written first
            return []
        with suppress(InputError):
            self.read_card()
            return []
        return [path for path in paths if path.exists() and not _is_state(path)]

    def clear(self) -> None:
        """Delete the card and the epochs' weights."""
        for path in (self.card_path, *self.epoch_paths()):
            path.unlink(missing_ok=True)


def _is_state(path: Path) -> bool:
    with suppress(SafetensorError, OSError), safe_open(path, "pt") as file:
        return {"crc32", "facts"} <= set(file.metadata() or ())
    return False
