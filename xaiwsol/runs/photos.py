"""Finding a run's photos again."""

import io
import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from xaiwsol import messages
from xaiwsol.data import images
from xaiwsol.data.samples import Sample
from xaiwsol.data.text import read_bytes
from xaiwsol.data.tones import Tones, UnknownRangeError
from xaiwsol.errors import InputError, some
from xaiwsol.runs.store.heatmaps import Run
from xaiwsol.runs.store.parts import Entry

_MOST_NAMED = 10


def _root(run: Run, moved_to: Path | None) -> Path:
    if not moved_to and not run.origin.images:
        raise InputError(
            f"{run.name} was imported without its photos. Name their folder with --images."
        )
    return moved_to or Path(str(run.origin.images))


def _lacking(root: Path, missing: Sequence[str]) -> InputError:
    return InputError(
        f"The photos were expected in {root}, which lacks {some(missing, 1)}. Name their folder "
        "with --images."
    )


def photo_files(run: Run, samples: Sequence[Sample], moved_to: Path | None) -> dict[str, Path]:
    root = _root(run, moved_to)
    files = images.pair(ids := list(dict.fromkeys(sample.image for sample in samples)), root)
    if missing := [image for image in ids if image not in files]:
        raise _lacking(root, missing)
    return files


def lies_on_stored_pixels(run: Run, sample: Sample, path: Path) -> bool:
    """Whether an imported map is of a turned photo as it is stored, and not as it is shown."""
    return run.identity.imported and sample.size == (size := images.header(path).size)[::-1] != size


class Album:
    """Reads photos to show them. One that is missing or unreadable costs only itself."""

    def __init__(self, moved_to: Path | None, side: int) -> None:
        """Photos are shrunk to about that longest `side`."""
        self._moved_to, self._side = moved_to, side
        self._faults: dict[str, str] = {}
        self._has_any = False

    def files(self, run: Run, samples: Sequence[Sample]) -> dict[str, Path]:
        ids = list(dict.fromkeys(sample.image for sample in samples))
        try:
            files = images.pair(ids, root := _root(run, self._moved_to))
        except InputError as error:
            self._faults[run.name] = str(error)
            return {}
        self._faults |= {image: str(_lacking(root, [image])) for image in ids if image not in files}
        return files

    def photo(
        self, run: Run, sample: Sample, entry: Entry, path: Path | None
    ) -> Image.Image | None:
        """Turned as the map is."""
        tones = (run.identity.preprocessing or {}).get("tones")
        is_own_folder = run.identity.weights and not self._moved_to
        photo = self.read(path, tones, entry.checksum if is_own_folder else None) if path else None
        if path and photo and lies_on_stored_pixels(run, sample, path):
            return images.header(path).turn.back.picture(photo)
        return photo

    def read(
        self, path: Path, tones: Tones | None, checksum: int | None = None
    ) -> Image.Image | None:
        try:
            content = read_bytes(path)
            if checksum not in (None, images.checksum(content)):
                raise InputError(f"{path} has changed since its map was made.")
            with images.opened(io.BytesIO(content), path) as stored:
                scale = self._side / max(stored.size)
                stored.draft(
                    None, (math.ceil(scale * stored.width), math.ceil(scale * stored.height))
                )
                try:
                    photo = images.upright_rgb(stored, tones, path)
                except UnknownRangeError as error:  # no score depends on it here
                    photo = images.upright_rgb(stored, error.photo_range, path)
                photo.thumbnail((4 * self._side,) * 2)
        except (InputError, OSError) as error:
            self._faults[path.name] = str(error)
            return None
        self._has_any = True
        return photo

    def require_any(self) -> None:
        if self._faults and not self._has_any:
            raise InputError(next(iter(self._faults.values())))

    def name_faults(self) -> None:
        faults = list(self._faults.values())
        shown = faults[: _MOST_NAMED if self._has_any else 1]
        for fault in shown:
            messages.note(f"No picture{'' if self._has_any else 's'}: {fault}")
        if self._has_any and len(faults) > len(shown):
            messages.note(f"Likewise for {some(list(self._faults)[len(shown) :], 20)}.")
