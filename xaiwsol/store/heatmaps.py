"""`heatmaps/`: a folder for each run, with its description, its truth and its parts."""

import hashlib
import json
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from xaiwsol.data.classes import Classes
from xaiwsol.data.samples import Key, Sample
from xaiwsol.data.text import read_json
from xaiwsol.errors import InputError, check_version
from xaiwsol.files import atomic, sweep, temporary_name, write_text
from xaiwsol.store import hdf5, names
from xaiwsol.store.hdf5 import FORMAT_VERSION, DamagedError
from xaiwsol.store.parts import Entry, read_entries, read_maps, write_part
from xaiwsol.store.truth import Truth, read_samples


@dataclass(frozen=True)
class Description:
    name: str
    settings: dict[str, Any]  # what decides the maps: a run continues only with the same
    origin: dict[str, Any] = field(default_factory=dict)  # what is merely good to know
    classes: Classes | None = None  # the model's; kept in a file of their own, and read on demand

    @property
    def checks(self) -> dict[str, Any]:
        return self.origin.get("checks", {})


@dataclass(frozen=True)
class Index:
    """Where each sample's map lies. Of two maps for a sample, the first part's counts."""

    entries: dict[Key, Entry]
    rows: dict[Path, dict[Key, int]]
    damaged: list[Path]

    def maps(self, wanted: Mapping[Key, Any]) -> Iterator[tuple[Any, np.ndarray]]:
        """`(wanted[key], map)` for each wanted sample that has a map, part by part."""
        for part, rows in self.rows.items():
            if keys := [key for key in rows if key in wanted]:
                maps = read_maps(part, [rows[key] for key in keys])
                yield from zip((wanted[key] for key in keys), maps, strict=True)


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / "run.json"
        try:
            record = json.loads(path.read_text(encoding="utf-8"))
            check_version(path, record["format_version"], FORMAT_VERSION)
            self.description = Description(
                names.run_name(folder.name), record["settings"], record["origin"]
            )
            self.truth_file: str = record["truth"]
        except (FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            raise InputError(
                f"{path} is missing or damaged. Make the run again, with --overwrite."
            ) from None

    @property
    def name(self) -> str:
        return self.description.name

    def parts(self) -> list[Path]:
        return sorted(self.folder.glob("part-*.h5"))

    def fingerprint(self, parts: Iterable[Path], origin: Mapping[str, Any]) -> str:
        """Changes whenever the maps or the truth do, and opens no HDF5 file."""
        state = [self.description.settings, origin, self.truth_file, [part.name for part in parts]]
        return hashlib.sha256(json.dumps(state, sort_keys=True).encode()).hexdigest()

    def samples(self) -> list[Sample]:
        return read_samples(self.folder / self.truth_file)

    def classes(self) -> Classes | None:
        path = self.folder / "classes.json"
        return Classes(read_json(path)) if path.exists() else None

    def index(
        self, parts: Sequence[Path] | None = None, verify: Callable[[Key], bool] | None = None
    ) -> Index:
        """A part with a sample to `verify` is read whole, to find damage among its maps too."""
        index = Index({}, {}, [])
        for part in self.parts() if parts is None else parts:
            try:
                entries = read_entries(part)
                if verify and any(verify(entry.key) for entry in entries):
                    hdf5.verify(part)
            except DamagedError:
                index.damaged.append(part)
                continue
            index.rows[part] = {
                entry.key: row
                for row, entry in enumerate(entries)
                if index.entries.setdefault(entry.key, entry) is entry
            }
        return index

    def add_part(self, items: Sequence[tuple[Entry, np.ndarray]], compress: bool = False) -> None:
        self._check_unreplaced()
        write_part(self.folder / f"part-{secrets.token_hex(12)}.h5", items, compress)

    def copy_part(self, part: Path) -> None:
        self._check_unreplaced()
        with atomic(self.folder / part.name) as temporary:
            temporary.write_bytes(part.read_bytes())

    def set_aside(self, part: Path) -> None:
        with suppress(FileNotFoundError):  # another shard was first
            part.replace(part.with_suffix(".damaged"))

    def set_truth(self, truth: Truth) -> None:
        truth.save(self.folder)
        if self.truth_file != truth.file_name:
            self.truth_file = truth.file_name
            _describe(self.folder, self.description, self.truth_file)

    def set_checks(self, checks: Mapping[str, Any]) -> None:
        self.truth_file = self._check_unreplaced().truth_file
        self.description.origin["checks"] = checks
        _describe(self.folder, self.description, self.truth_file)

    def _check_unreplaced(self) -> "Run":
        """Maps must never land in another command's run of the same name."""

        def identity(run: Run) -> object:
            return run.description.settings, run.description.origin | {"checks": None}

        if not self.folder.exists() or identity(now := Run(self.folder)) != identity(self):
            raise InputError(
                f"Another command has removed or replaced the run {self.name}. Give each its own "
                "--name."
            )
        return now


def _describe(folder: Path, description: Description, truth_file: str) -> None:
    record = {
        "format_version": FORMAT_VERSION,
        "name": description.name,
        "settings": description.settings,
        "origin": description.origin,
        "truth": truth_file,
    }
    write_text(folder / "run.json", json.dumps(record, indent=2) + "\n")


class HeatmapStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def names(self) -> list[str]:
        folders = self.folder.glob("[!.]*/")
        return names.in_order(names.run_name(folder.name) for folder in folders)

    def run(self, name: str) -> Run:
        return Run(self.folder / names.folder_name(name))

    def create(self, description: Description, truth: Truth) -> Run:
        """The new run, or the one that has that name, which another process may just have made."""
        folder = self.folder / names.folder_name(description.name)
        if folder.exists():
            return Run(folder)
        try:
            with atomic(folder) as temporary:
                truth.save(temporary)
                if description.classes:
                    write_text(temporary / "classes.json", json.dumps(description.classes.names))
                _describe(temporary, description, truth.file_name)
        except OSError:
            if not folder.exists():
                raise
        return Run(folder)

    def remove(self, name: str) -> None:
        folder = self.folder / names.folder_name(name)
        with suppress(FileNotFoundError):
            shutil.rmtree(folder.rename(temporary_name(folder)))

    def sweep(self) -> None:
        for folder in (self.folder, *self.folder.glob("[!.]*/")):
            sweep(folder)
