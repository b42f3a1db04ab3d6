"""`results.db`: each run's outcomes and hit counts."""

import io
import json
import os
import sqlite3
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from xaiwsol.errors import InputError, check_version
from xaiwsol.evaluation.outcomes import CONTOUR_RULES, Outcomes, tau_grid
from xaiwsol.runs.identity import Identity, Origin, as_record, from_record
from xaiwsol.runs.store.judgements import Judgements
from xaiwsol.threads import READING_NPY, ordered_map

FORMAT_VERSION = 1
_HERE = Path(__file__).parent
_TABLES = {"runs", "outcomes", "curves"}
_COLUMNS = "run", "fingerprint", "cohort", "images"
_NEEDS = {"pxap": "masks", "top1-loc": "top class", "top5-loc": "top five"}  # 0.2.0 kept metrics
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
    identity: Identity
    origin: Origin
    missing: int = 0  # samples that had no map yet
    top1_accuracy: float | None = None
    top5_accuracy: float | None = None
    without_objects: int = 0  # samples that the box metrics leave out
    tiny: int = 0  # samples whose boxes span too few pixels of the frame
    lacks: dict[str, str] = field(default_factory=dict)  # what metrics may need, with the reason
    photos: int | None = None  # among the samples scored
    constant: int = 0  # samples whose map is constant
    first_constant: Sequence[str] = ()  # a few of their ids
    geometry: str | None = None  # equal for cohorts that also agree in the photos' own pixels
    trivial_key: str | None = None  # of its trivial baselines; in 0.2.0 that was the cohort

    def trivial(self, name: str) -> str:
        """The name under which one of its trivial baselines is stored."""
        return f"/{name}/{self.trivial_key or self.cohort}"


class Results:
    def __init__(self, connection: sqlite3.Connection, kept: bool) -> None:
        self._db, self.kept = connection, kept
        self.judgements = Judgements(connection)

    def names(self) -> list[str]:
        return [run for run in self._all_names() if run[:1] != "/"]

    def _all_names(self) -> list[str]:
        return [run for (run,) in _rows(self._db, "SELECT CAST(run AS TEXT) FROM runs") if run]

    def find(self, run: str) -> Result | None:
        query = "SELECT run, fingerprint, cohort, images, about FROM runs WHERE run = ?"
        with _reading(self._db):
            if not (rows := _rows(self._db, query, run)):
                return None
            _check(self._db, run, 0, json.dumps(row := rows[0], default=repr))
        about = _parsed(row[4])
        about["identity"] = from_record(Identity, about.pop("settings"))
        about.setdefault(
            "lacks", {_NEEDS[m]: why for m, why in about.get("unavailable", {}).items()}
        )
        if "boxes" not in about["lacks"]:
            about["lacks"]["fixations"] = "its truth has no fixations"
        about["origin"] = from_record(Origin, about["origin"])
        return from_record(Result, about | dict(zip(_COLUMNS, row, strict=False)))

    def save(self, result: Result, arrays: Mapping[str, np.ndarray]) -> None:
        about = {key: value for key, value in vars(result).items() if key != "identity"}
        about |= {"settings": as_record(result.identity), "origin": as_record(result.origin)}
        columns = [about.pop(name) for name in _COLUMNS]
        row, outcomes = (*columns, json.dumps(about)), Outcomes(arrays)
        texts = {
            rule: [
                json.dumps(hits, separators=(",", ":"))
                for hits in outcomes.hit_counts(rule, tau_grid())[1:].tolist()
            ]
            for rule in CONTOUR_RULES
            if "boxes" not in result.lacks
        }
        checksums = np.array(list(map(_crc, (json.dumps(row), *map("".join, texts.values())))))
        blobs = _blobs(result, {**arrays, _CHECKSUMS: checksums})
        curves = [
            (result.run, rule, delta, text)
            for rule, by_delta in texts.items()
            for delta, text in enumerate(by_delta, 1)
        ]
        with self._db:
            # Outcomes that another process has just stored for the same maps stay.
            self._db.execute("DELETE FROM runs WHERE run = ? AND fingerprint != ?", row[:2])
            update = "ON CONFLICT (run) DO UPDATE SET about = excluded.about"
            self._db.execute(f"INSERT INTO runs VALUES (?, ?, ?, ?, ?) {update}", row)
            self._db.executemany("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?)", blobs)
            self._db.executemany("INSERT OR REPLACE INTO curves VALUES (?, ?, ?, ?)", curves)

    def add(self, result: Result, arrays: Mapping[str, np.ndarray]) -> None:
        """Store further outcomes of a run that is scored."""
        blobs = _blobs(result, arrays)
        with _reading(self._db, result, "IMMEDIATE"):
            self._db.executemany("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?)", blobs)

    def take_judgements(self, other: Path) -> None:
        with suppress(sqlite3.DatabaseError), closing(_read_only(other)) as connection:
            self.judgements.copy_from(connection)

    def remove(self, result: Result) -> None:
        """Unless another process has scored the run anew."""
        query = "DELETE FROM runs WHERE run = ? AND fingerprint = ?"
        with self._db:
            self._db.execute(query, [result.run, result.fingerprint])

    def remove_unused_trivial(self) -> None:
        key = "coalesce(json_extract(about, '$.trivial_key'), cohort)"
        with self._db:
            self._db.execute(
                f"DELETE FROM runs WHERE run LIKE '/%' AND {key} NOT IN "
                f"(SELECT {key} FROM runs WHERE run NOT LIKE '/%')"
            )

    def rescue(self, damaged: Path, but: Collection[str]) -> list[str]:
        """Copy what is still sound in a damaged file. Return the runs that are known to be lost."""
        self.take_judgements(damaged)
        lost = []
        with suppress(sqlite3.DatabaseError), closing(_read_only(damaged)) as connection:
            old = Results(connection, False)
            for name in old._all_names():
                try:
                    if name not in but and (result := old.find(name)):
                        self.save(result, old.arrays(result))
                except sqlite3.DatabaseError:
                    lost.append(name)
        self.remove_unused_trivial()
        return [name for name in lost if name[0] != "/"]

    def arrays(self, result: Result) -> dict[str, np.ndarray]:
        arrays = _StoredArrays(self._db, result)
        of_boxes = () if "boxes" in result.lacks else ("top", "iou_largest", "iou_all")
        return {name: arrays[name] for name in {*arrays, *of_boxes}}

    def outcomes(self, result: Result) -> Outcomes:
        return _StoredOutcomes(self._db, result)


class _StoredArrays(Mapping[str, np.ndarray]):
    """Each is read when it is first asked for."""

    def __init__(self, connection: sqlite3.Connection, result: Result) -> None:
        self._db, self._result = connection, result
        self._read: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._read:
            with _reading(self._db, self._result):
                if not (arrays := _arrays(self._db, self._result.run, name)):
                    raise sqlite3.DataError
            self._read[name] = arrays[0]
        return self._read[name]

    @cached_property
    def _names(self) -> list[str]:
        query = "SELECT name FROM outcomes WHERE run = ? AND name != ?"
        with _reading(self._db, self._result):
            return [name for (name,) in _rows(self._db, query, self._result.run, _CHECKSUMS)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __len__(self) -> int:
        return len(self._names)


class _StoredOutcomes(Outcomes):
    def __init__(self, connection: sqlite3.Connection, result: Result) -> None:
        super().__init__(_StoredArrays(connection, result))
        self._db, self._result = connection, result

    def count(self, with_empty: bool = False) -> int:
        return self._result.images + with_empty * self._result.without_objects

    def hit_counts(self, contours: str, taus: np.ndarray, within: int | None = None) -> np.ndarray:
        if within or not np.array_equal(taus, tau_grid()):
            return super().hit_counts(contours, taus, within)
        query = (
            "SELECT CAST(hits AS TEXT) FROM curves WHERE run = ? AND contours = ? ORDER BY delta"
        )
        with _reading(self._db, self._result):
            texts = [hits or "" for (hits,) in _rows(self._db, query, self._result.run, contours)]
            _check(self._db, self._result.run, 1 + CONTOUR_RULES.index(contours), "".join(texts))
        try:
            hits = np.fromstring(",".join(text[1:-1] for text in texts), np.int64, sep=",")
            return np.pad(hits.reshape(100, len(taus)), ((1, 0), (0, 0)))
        except ValueError as error:  # rows of 0.1.0 have no checksum
            raise sqlite3.DataError from error


@contextmanager
def _reading(
    db: sqlite3.Connection, result: Result | None = None, lock: str = ""
) -> Iterator[None]:
    """One state of the file, in which `result` still stands."""
    with db:
        db.execute(f"BEGIN {lock}")
        query = "SELECT 1 FROM runs WHERE run = ? AND fingerprint = ?"
        if result and not _rows(db, query, result.run, result.fingerprint):
            raise ChangedError(f"{result.run} keeps changing while it is read. Repeat the command.")
        yield


def _rows(db: sqlite3.Connection, query: str, *values: object) -> list[Any]:
    try:
        return db.execute(query, values).fetchall()
    except UnicodeDecodeError as error:  # SQLite's message quotes the broken bytes
        raise sqlite3.DataError from error


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (json.JSONDecodeError, TypeError) as error:
        raise sqlite3.DataError from error


def _arrays(db: sqlite3.Connection, run: str, name: str) -> list[np.ndarray]:
    query = "SELECT data FROM outcomes WHERE run = ? AND name = ?"
    return [_unpack(data) for (data,) in _rows(db, query, run, name)]


def _check(db: sqlite3.Connection, run: str, place: int, text: str) -> None:
    if any(checksums[place] != _crc(text) for checksums in _arrays(db, run, _CHECKSUMS)):
        raise sqlite3.DataError


def _crc(text: str) -> int:
    return zlib.crc32(text.encode())


def _unpack(data: bytes) -> np.ndarray:
    try:
        content = zlib.decompress(data, bufsize=2**24)
    except (zlib.error, TypeError) as error:
        raise sqlite3.DataError from error
    with READING_NPY:
        return np.load(io.BytesIO(content), allow_pickle=False)


def _blobs(result: Result, arrays: Mapping[str, np.ndarray]) -> list[tuple[str, str, bytes]]:
    packed = zip(arrays, ordered_map(_pack, arrays.values()), strict=True)
    return [(result.run, name, data) for name, data in packed]


def _pack(array: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return zlib.compress(file.getbuffer(), 1)


def _schema() -> str:
    # A wheel carries it beside this module; a checkout has it at the top.
    places = (folder / "results.db.schema" for folder in (_HERE, _HERE.parents[2]))
    return next(filter(Path.exists, places)).read_text(encoding="utf-8")


def is_writable(path: Path) -> bool:
    return all(os.access(p, os.W_OK) for p in (path, path.parent) if p.exists())


def _read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)


def _connect(path: Path, blank: bool) -> sqlite3.Connection:
    """The file, or where it cannot be written, a copy in memory. No WAL: it is unsafe on NFS."""
    if is_writable(path):
        return sqlite3.connect(path, timeout=600, isolation_level="IMMEDIATE")
    copy = sqlite3.connect(":memory:")
    if path.exists() and not blank:
        with closing(_read_only(path)) as file:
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
            ((version,),) = _rows(connection, "PRAGMA user_version")
            check_version(path, version, FORMAT_VERSION)
            query = "SELECT name FROM sqlite_master WHERE type = 'table'"
            tables = {name for (name,) in _rows(connection, query)}
            if tables and len(tables & _TABLES) < 2:
                raise InputError(
                    f"{path} is another program's database. Choose another workspace with -w."
                )
            if version == 0 or "judgements" not in tables:  # 0.2.0 had no such table
                connection.executescript(f"BEGIN IMMEDIATE; {_schema()} COMMIT;")
            connection.execute("PRAGMA foreign_keys = ON")
            yield Results(connection, is_writable(path))
    except sqlite3.ProgrammingError:
        raise
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _OUTSIDE:
            raise InputError(f"{path}: {error}. Mend that, and repeat the command.") from error
        raise DamagedResultsError(f"{path} is damaged. Copy it again, or delete it.") from error
