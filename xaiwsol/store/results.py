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

FORMAT_VERSION = 1
_HERE = Path(__file__).parent
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class DamagedResultsError(InputError):
    pass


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
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def names(self) -> list[str]:
        return [run for (run,) in self._db.execute("SELECT run FROM runs") if run[0] != "/"]

    def find(self, run: str) -> Result | None:
        query = "SELECT run, fingerprint, cohort, images, about FROM runs WHERE run = ?"
        row = self._db.execute(query, [run]).fetchone()
        return Result(*row[:4], **json.loads(row[4])) if row else None

    def save(self, result: Result, arrays: Mapping[str, np.ndarray]) -> None:
        about = vars(result).copy()
        columns = [about.pop(name) for name in ("run", "fingerprint", "cohort", "images")]
        outcomes = Outcomes(arrays.__getitem__)
        blobs = [(result.run, name, _pack(array)) for name, array in arrays.items()]
        curves = [
            (result.run, rule, delta, json.dumps(hits, separators=(",", ":")))
            for rule in CONTOUR_RULES
            for delta, hits in enumerate(outcomes.hit_counts(rule, tau_grid())[1:].tolist(), 1)
        ]
        with self._db:
            self._db.execute("DELETE FROM runs WHERE run = ?", [result.run])
            self._db.execute(
                "INSERT INTO runs VALUES (?, ?, ?, ?, ?)", [*columns, json.dumps(about)]
            )
            self._db.executemany("INSERT INTO outcomes VALUES (?, ?, ?)", blobs)
            self._db.executemany("INSERT INTO curves VALUES (?, ?, ?, ?)", curves)

    def remove(self, run: str) -> None:
        with self._db:
            self._db.execute("DELETE FROM runs WHERE run = ?", [run])

    def outcomes(self, run: str) -> Outcomes:
        return _StoredOutcomes(self._db, run)


class _StoredOutcomes(Outcomes):
    def __init__(self, connection: sqlite3.Connection, run: str) -> None:
        @cache
        def read(name: str) -> np.ndarray:
            query = "SELECT data FROM outcomes WHERE run = ? AND name = ?"
            if not (row := connection.execute(query, [run, name]).fetchone()):
                raise InputError(
                    f"The run {run} was changed while it was read. Repeat the command."
                )
            return np.load(io.BytesIO(zlib.decompress(row[0])), allow_pickle=False)

        super().__init__(read)
        self._db, self._run = connection, run

    def hit_counts(self, contours: str, taus: np.ndarray, within: int | None = None) -> np.ndarray:
        if within or not np.array_equal(taus, tau_grid()):
            return super().hit_counts(contours, taus, within)
        query = "SELECT hits FROM curves WHERE run = ? AND contours = ? ORDER BY delta"
        rows = ",".join(hits[1:-1] for (hits,) in self._db.execute(query, [self._run, contours]))
        return np.pad(np.fromstring(rows, np.int64, sep=",").reshape(100, -1), ((1, 0), (0, 0)))


def _pack(array: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return zlib.compress(file.getbuffer(), 1)


def _schema() -> str:
    # A wheel carries it beside this module; a checkout has it at the top.
    places = (folder / "results.db.schema" for folder in (_HERE, _HERE.parent.parent))
    return next(filter(Path.exists, places)).read_text(encoding="utf-8")


def _connect(path: Path) -> sqlite3.Connection:
    """The file, or where it cannot be written, a copy in memory. No WAL: it is unsafe on NFS."""
    if all(os.access(p, os.W_OK) for p in (path, path.parent) if p.exists()):
        return sqlite3.connect(path, timeout=600, isolation_level="IMMEDIATE")
    copy = sqlite3.connect(":memory:")
    if path.exists():
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as file:
            file.backup(copy)
    return copy


@contextmanager
def open_results(path: Path) -> Iterator[Results]:
    try:
        with closing(_connect(path)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            check_version(path, version, FORMAT_VERSION)
            if version == 0:
                connection.executescript(f"BEGIN IMMEDIATE; {_schema()} COMMIT;")
            connection.execute("PRAGMA foreign_keys = ON")
            yield Results(connection)
    except (sqlite3.Error, zlib.error) as error:
        if isinstance(error, zlib.error) or getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
            raise DamagedResultsError(f"{path} is damaged. Copy it again, or delete it.") from error
        raise InputError(f"{path}: {error}.") from error
