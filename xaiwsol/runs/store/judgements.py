"""What the metrics that run a model have found, by a hash of all that decides each number."""

import hashlib
import sqlite3
import struct
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress


def judgement_key(*decisive: object) -> bytes:
    return hashlib.sha256(repr(decisive).encode()).digest()[:16]


class Judgements:
    """Rows outlive their runs, as any run with the same model, photo and map can use them."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def find(self, keys: Iterable[bytes]) -> dict[bytes, float]:
        query = "SELECT key, value, checksum FROM judgements WHERE key = ?"
        return _sound(row for key in keys for row in self._db.execute(query, [key]).fetchall())

    def save(self, values: Mapping[bytes, float]) -> None:
        rows = [(key, value, _checksum(key, value)) for key, value in values.items()]
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO judgements VALUES (?, ?, ?)", rows)

    def copy_from(self, other: sqlite3.Connection) -> None:
        rows: list[tuple[bytes, float, int]] = []
        with suppress(sqlite3.DatabaseError):  # it has no such table, or is damaged from here on
            rows += other.execute("SELECT key, value, checksum FROM judgements")
        known = self.find(values := _sound(rows))
        self.save({key: value for key, value in values.items() if key not in known})


def _sound(rows: Iterable[tuple[bytes, float, int]]) -> dict[bytes, float]:
    """A damaged row is computed anew."""
    typed = (row for row in rows if tuple(map(type, row)) == (bytes, float, int))
    return {key: value for key, value, checksum in typed if checksum == _checksum(key, value)}


def _checksum(key: bytes, value: float) -> int:
    return zlib.crc32(key + struct.pack("<d", value + 0.0))  # SQLite has no negative zero
