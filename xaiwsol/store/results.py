"""`results.db`: each run's outcomes and hit counts."""

import io
import json
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from xaiwsol.errors import InputError, check_version
from xaiwsol.scoring.outcomes import CONTOUR_RULES, Outcomes, tau_grid
from xaiwsol.threads import ordered_map

FORMAT_VERSION = 1
_HERE = Path(__file__).parent
_CHECKSUMS = "checksums"  # of the texts; zlib guards the blobs
# Errors of the machine. Any other, in our own fixed queries, comes from the file.
_OUTSIDE = {
    getattr(sqlite3, f"SQLITE_{name}")
    for name in ("BUSY", "CANTOPEN", "FULL", "IOERR", "LOCKED", "NOMEM", "PERM", "READONLY")
}


class DamagedResultsError(InputError):
    pass


class ChangedError(InputError):
    """Another process has scored or removed a run that this one is reading."""


@dataclass(frozen=True)
class Result:
    """What is known of a scored run, besides its counts."""

    run: str
    fingerprint: str
    cohort: str
    images: int
    settings: dict[str, Any]
    origin: dict[str, Any]
    missing: int = 0  # samples that had no map yet
    top1_accuracy: float | None = None
    top5_accuracy: float | None = None
    without_objects: int = 0  # samples that the box metrics leave out
    tiny: int = 0  # samples whose boxes span too few pixels of the frame
    unavailable: dict[str, str] = field(default_factory=dict)  # metrics, with the reason


def baseline_name(baseline: str, cohort: str) -> str:
    return f"/{baseline}/{cohort}"


class Results:
    def __init__(self, connection: sqlite3.Connection, kept: bool) -> None:
        self._db, self.kept = connection, kept

    def names(self) -> list[str]:
        return [run for (run,) in self._db.execute("SELECT run FROM runs") if run[:1] != "/"]

    def find(self, run: str) -> Result | None:
        query = "SELECT run, fingerprint, cohort, images, about FROM runs WHERE run = ?"
        with _reading(self._db):
            if not (row := self._db.execute(query, [run]).fetchone()):
                return None
            _check(self._db, run, 0, json.dumps(row))
            return Result(*row[:4], **json.loads(row[4]))

    def save(self, result: Result, arrays: Mapping[str, np.ndarray]) -> None:
        about = vars(result).copy()
        columns = [about.pop(name) for name in ("run", "fingerprint", "cohort", "images")]
        row, outcomes = (*columns, json.dumps(about)), Outcomes(arrays.__getitem__)
        texts = {
            rule: [
                json.dumps(hits, separators=(",", ":"))
                for hits in outcomes.hit_counts(rule, tau_grid())[1:].tolist()
            ]
            for rule in CONTOUR_RULES
        }
        checksums = np.array(list(map(_crc, (json.dumps(row), *map("".join, texts.values())))))
        named = {**arrays, _CHECKSUMS: checksums}
        blobs = [
            (result.run, *pair)
            for pair in zip(named, ordered_map(_pack, named.values()), strict=True)
        ]
        curves = [
            (result.run, rule, delta, text)
            for rule, own in texts.items()
            for delta, text in enumerate(own, 1)
        ]
        with self._db:
            self._db.execute("DELETE FROM runs WHERE run = ?", [result.run])
            self._db.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?)", row)
            self._db.executemany("INSERT INTO outcomes VALUES (?, ?, ?)", blobs)
            self._db.executemany("INSERT INTO curves VALUES (?, ?, ?, ?)", curves)

    def remove(self, result: Result) -> None:
        """Unless another process has scored the run anew."""
        query = "DELETE FROM runs WHERE run = ? AND fingerprint = ?"
        with self._db:
            self._db.execute(query, [result.run, result.fingerprint])

    def arrays(self, result: Result) -> dict[str, np.ndarray]:
        with _reading(self._db, result):
            rows = self._db.execute("SELECT name, data FROM outcomes WHERE run = ?", [result.run])
            return {name: _unpack(data) for name, data in rows}

    def outcomes(self, result: Result) -> Outcomes:
        return _StoredOutcomes(self._db, result)


class _StoredOutcomes(Outcomes):
    def __init__(self, connection: sqlite3.Connection, result: Result) -> None:
        @cache
        def read(name: str) -> np.ndarray:
            with _reading(connection, result):
                (array,) = _arrays(connection, result.run, name)
                return array

        super().__init__(read)
        self._db, self._result = connection, result

    def hit_counts(self, contours: str, taus: np.ndarray, within: int | None = None) -> np.ndarray:
        if within or not np.array_equal(taus, tau_grid()):
            return super().hit_counts(contours, taus, within)
        query = "SELECT hits FROM curves WHERE run = ? AND contours = ? ORDER BY delta"
        with _reading(self._db, self._result):
            texts = [hits for (hits,) in self._db.execute(query, [self._result.run, contours])]
            _check(self._db, self._result.run, 1 + CONTOUR_RULES.index(contours), "".join(texts))
            hits = np.fromstring(",".join(text[1:-1] for text in texts), np.int64, sep=",")
            return np.pad(hits.reshape(100, -1), ((1, 0), (0, 0)))


@contextmanager
def _reading(db: sqlite3.Connection, result: Result | None = None) -> Iterator[None]:
    """One state of the file, in which `result` still stands."""
    with db:
        db.execute("BEGIN")
        query = "SELECT 1 FROM runs WHERE run = ? AND fingerprint = ?"
        if result and not db.execute(query, [result.run, result.fingerprint]).fetchone():
            raise ChangedError(f"{result.run} keeps changing while it is read. Repeat the command.")
        try:
            yield
        except (zlib.error, ValueError, TypeError) as error:
            raise sqlite3.DataError from error


def _arrays(db: sqlite3.Connection, run: str, name: str) -> list[np.ndarray]:
    query = "SELECT data FROM outcomes WHERE run = ? AND name = ?"
    return [_unpack(data) for (data,) in db.execute(query, [run, name])]


def _check(db: sqlite3.Connection, run: str, place: int, text: str) -> None:
    if any(checksums[place] != _crc(text) for checksums in _arrays(db, run, _CHECKSUMS)):
        raise sqlite3.DataError


def _crc(text: str) -> int:
    return zlib.crc32(text.encode())


def _unpack(data: bytes) -> np.ndarray:
    return np.load(io.BytesIO(zlib.decompress(data, bufsize=2**24)), allow_pickle=False)


def _pack(array: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return zlib.compress(file.getbuffer(), 1)


def _schema() -> str:
    # A wheel carries it beside this module; a checkout has it at the top.
    places = (folder / "results.db.schema" for folder in (_HERE, _HERE.parent.parent))
    return next(filter(Path.exists, places)).read_text(encoding="utf-8")


def is_writable(path: Path) -> bool:
    return all(os.access(p, os.W_OK) for p in (path, path.parent) if p.exists())


def _connect(path: Path, blank: bool) -> sqlite3.Connection:
    """The file, or where it cannot be written, a copy in memory. No WAL: it is unsafe on NFS."""
    if is_writable(path):
        return sqlite3.connect(path, timeout=600, isolation_level="IMMEDIATE")
    copy = sqlite3.connect(":memory:")
    if path.exists() and not blank:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as file:
            try:
                file.backup(copy)
            except sqlite3.Error as error:  # such as a killed write, which it cannot roll back
                raise sqlite3.DataError from error
    return copy


@contextmanager
def open_results(path: Path, blank: bool = False) -> Iterator[Results]:
    """With `blank`, a read-only file is passed over."""
    try:
        with closing(_connect(path, blank)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            check_version(path, version, FORMAT_VERSION)
            if version == 0:
                connection.executescript(f"BEGIN IMMEDIATE; {_schema()} COMMIT;")
            connection.execute("PRAGMA foreign_keys = ON")
            yield Results(connection, is_writable(path))
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _OUTSIDE:
            raise InputError(f"{path}: {error}. Mend that, and repeat the command.") from error
        raise DamagedResultsError(f"{path} is damaged. Copy it again, or delete it.") from error
