"""`heatmaps/`: a folder for each run, with its description, its truth and its parts."""

import hashlib
import json
import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from xaiwsol.data.classes import Classes
from xaiwsol.data.samples import Key, Sample
from xaiwsol.data.text import read_json
from xaiwsol.errors import InputError, check_version, some
from xaiwsol.files import atomic, delete, is_temporary, sweep, temporary_name, write_text
from xaiwsol.runs import names
from xaiwsol.runs.identity import Identity, Origin, as_record, classes_hash, from_record
from xaiwsol.runs.store import hdf5
from xaiwsol.runs.store.hdf5 import FORMAT_VERSION, DamagedError
from xaiwsol.runs.store.parts import Entry, pack_part, read_entries, read_maps
from xaiwsol.runs.store.truth import Truth, read_samples

_HASH = "[0-9a-f]" * 24
# A run's own files, and what file managers and NFS leave in any folder.
_DISPOSABLE = re.compile(
    rf"(run|classes)\.json|(part|truth)-{_HASH}\.(h5|damaged)|\.DS_Store|Thumbs\.db|\.(_|nfs).*"
)


@dataclass(frozen=True)
class Description:
    name: str
    identity: Identity
    origin: Origin = field(default_factory=Origin)
    classes: Classes | None = None  # the model's; kept in a file of their own, and read on demand


@dataclass(frozen=True)
class Index:
    """Where each sample's map lies. Of two maps for a sample, the first part's counts."""

    entries: dict[Key, Entry]
    rows: dict[Path, dict[Key, int]]
    damaged: list[Path]

    def map(self, key: Key) -> np.ndarray:
        part = next(part for part, rows in self.rows.items() if key in rows)
        return next(read_maps(part, [self.rows[part][key]]))

    def maps(self, wanted: Mapping[Key, Any]) -> Iterator[tuple[Any, np.ndarray]]:
        """`(wanted[key], map)` for each wanted sample that has a map, part by part."""
        for part, rows in self.rows.items():
            if keys := [key for key in rows if key in wanted]:
                maps = read_maps(part, [rows[key] for key in keys])
                yield from zip((wanted[key] for key in keys), maps, strict=True)


def is_run(folder: Path) -> bool:
    """Whether xaiwsol made this folder. Either of two files says so, as one may be damaged."""
    if folder.name[:1] == "." or names.folder_name(names.run_name(folder.name)) != folder.name:
        return False
    with suppress(OSError, ValueError, TypeError):
        if {"format_version", "settings", "truth"} <= set(_read_record(folder)):
            return True
    with suppress(OSError):
        return any(folder.glob(f"truth-{_HASH}.h5"))
    return False


def _read_record(folder: Path) -> Any:
    return json.loads((folder / "run.json").read_text(encoding="utf-8"))


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / "run.json"
        try:
            record = _read_record(folder)
            check_version(path, record["format_version"], FORMAT_VERSION)
            identity = from_record(Identity, record["settings"])
            origin = from_record(Origin, record["origin"])
            self.truth_file: str = record["truth"]
            self._token: str | None = record.get("token")  # tells it from its replacement
        except (FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            raise InputError(
                f"{path} is missing or damaged. Make the run again, with --overwrite."
            ) from None
        if not identity.classes and (classes := self.classes()):  # 0.2.0 kept only the names
            identity = replace(identity, classes=classes_hash(classes))
        self.description = Description(names.run_name(folder.name), identity, origin)

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def identity(self) -> Identity:
        return self.description.identity

    @property
    def origin(self) -> Origin:
        return self.description.origin

    def parts(self) -> list[Path]:
        return sorted(self.folder.glob(f"part-{_HASH}.h5"))

    def fingerprint(self, parts: Iterable[Path]) -> str:
        """Changes whenever the maps or the truth do, and opens no HDF5 file."""
        state = [as_record(self.identity), self.truth_file, [part.name for part in parts]]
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
        self._write(f"part-{secrets.token_hex(12)}.h5", pack_part(items, compress))

    def copy_part(self, part: Path) -> None:
        self._write(part.name, part.read_bytes())

    def set_aside(self, part: Path) -> None:
        with suppress(FileNotFoundError):  # another shard was first
            part.replace(part.with_suffix(".damaged"))

    def set_truth(self, truth: Truth) -> None:
        if not truth.is_saved_in(self.folder):
            self._write(truth.file_name, truth.content)
        if self.truth_file != truth.file_name:
            self._describe(self._stored().description, truth.file_name)

    def learn(self, identity: Identity, origin: Origin) -> None:
        """Record what a command that agrees with the run knows, and the run does not."""
        now = self._stored()
        joined = Description(self.name, now.identity.joined(identity), now.origin.joined(origin))
        if joined != now.description:
            self._describe(joined, now.truth_file)

    def _describe(self, description: Description, truth_file: str) -> None:
        self._write("run.json", _as_json(description, truth_file, self._token).encode())
        self.description, self.truth_file = description, truth_file

    def _write(self, name: str, content: bytes | memoryview) -> None:
        self._stored()
        with atomic(self.folder / name) as temporary:
            temporary.write_bytes(content)
            self._stored()  # a replacement from here on takes the temporary file with it

    def _stored(self) -> "Run":
        """The run as it is now. Nothing must land in another command's run of the same name."""
        now = Run(self.folder) if is_run(self.folder) else None
        if not now or now._token != self._token or now.identity.differences(self.identity):
            raise InputError(
                f"Another command has removed or replaced the run {self.name}. Give each its own "
                "--name."
            )
        return now


def _as_json(description: Description, truth_file: str, token: str | None) -> str:
    record = {
        "format_version": FORMAT_VERSION,
        "name": description.name,
        "token": token,
        "settings": as_record(description.identity),
        "origin": as_record(description.origin),
        "truth": truth_file,
    }
    return json.dumps(record, indent=2) + "\n"


class HeatmapStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _folders(self) -> list[Path]:
        return list(filter(is_run, self.folder.glob("*/")))

    def _folder_of(self, name: str) -> Path:
        return self.folder / names.folder_name(name)

    def names(self) -> list[str]:
        return names.in_order(names.run_name(folder.name) for folder in self._folders())

    def run(self, name: str) -> Run:
        return Run(self._folder_of(name))

    def readable_runs(self) -> Iterator[Run]:
        """Every run but those that are damaged, or that another process is just removing."""
        for folder in self._folders():
            with suppress(InputError):
                yield Run(folder)

    def check_replaceable(self, name: str) -> None:
        """Refuse a name whose folder holds anything that is not the run's own."""
        folder = self._folder_of(name)
        if folder.is_file() or (foreign := _foreign_files(folder)):
            what = folder if folder.is_file() else some(foreign, 1)
            raise InputError(
                f"The run {name} would take the place of {what}, which xaiwsol did not make. Move "
                "that, or choose another --name or workspace."
            )

    def create(self, description: Description, truth: Truth) -> Run:
        """The new run, or the one that has that name, which another process may just have made."""
        folder = self._folder_of(description.name)
        if is_run(folder):
            return Run(folder)
        try:
            with atomic(folder) as temporary:
                with atomic(temporary / truth.file_name) as file:
                    file.write_bytes(truth.content)
                if description.classes:
                    write_text(temporary / "classes.json", json.dumps(description.classes.names))
                record = _as_json(description, truth.file_name, secrets.token_hex(8))
                write_text(temporary / "run.json", record)
        except OSError:
            if not is_run(folder):
                raise
        return Run(folder)

    def remove(self, name: str) -> None:
        """Delete a run. Files that others have put into its folder stay there."""
        if not is_run(folder := self._folder_of(name)):
            return
        with suppress(FileNotFoundError):  # another process was first
            if foreign := _foreign_files(folder):
                for path in sorted(set(folder.iterdir()) - set(foreign)):
                    delete(path)
            else:
                delete(folder.rename(temporary_name(folder)))

    def sweep(self) -> None:
        for folder in (self.folder, *self._folders()):
            sweep(folder)


def _foreign_files(folder: Path) -> list[Path]:
    paths = sorted(folder.glob("*"))
    if not is_run(folder):
        return [path for path in paths if path.exists()]  # unless a run was just removed
    return [path for path in paths if not (_DISPOSABLE.fullmatch(path.name) or is_temporary(path))]
