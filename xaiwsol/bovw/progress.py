"""What a killed `bovw-train` has finished, in a hidden folder beside its output."""

import hashlib
import io
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from xaiwsol import __version__
from xaiwsol.bovw.model import Model
from xaiwsol.errors import InputError
from xaiwsol.files import atomic, is_stream, is_temporary

_OWN = re.compile(r"[0-9a-f]{24}-[a-z]+\d*\.np[yz]")


class Progress:
    """Its files are named by all that decides the model, so another training's are never read."""

    def __init__(self, output: Path, identity: object) -> None:
        self._folder = output.with_name(f".{output.name[:200]}.progress")
        self._key = hashlib.sha256(repr((__version__, identity)).encode()).hexdigest()[:24]
        self._is_kept = not is_stream(output)
        self.has_begun = any(self._folder.glob(f"{self._key}-*"))

    def array(self, name: str, make: Callable[[], np.ndarray]) -> np.ndarray:
        path = self._folder / f"{self._key}-{name}.npy"
        with suppress(OSError, ValueError, EOFError):
            return np.load(path)
        array = make()
        if self._is_kept:
            np.save(content := io.BytesIO(), array)  # NumPy hides why a write fails
            with atomic(path) as temporary:
                temporary.write_bytes(content.getbuffer())
        return array

    def model(self) -> Model | None:
        """With the classes that are fitted so far."""
        with suppress(OSError, InputError):
            return Model.load(self._folder / f"{self._key}-model.npz")
        return None

    def keep(self, model: Model) -> None:
        if self._is_kept:
            model.save(self._folder / f"{self._key}-model.npz")

    def clear(self) -> None:
        for path in list(self._folder.glob("*")):
            if _OWN.fullmatch(path.name) or is_temporary(path):
                path.unlink(missing_ok=True)
        with suppress(OSError):
            self._folder.rmdir()
