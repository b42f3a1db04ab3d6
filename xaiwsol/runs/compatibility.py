"""Whether new maps may join a stored run."""

import heapq
import io
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from xaiwsol.data import images
from xaiwsol.data.samples import Sample
from xaiwsol.data.text import read_bytes
from xaiwsol.errors import InputError, some
from xaiwsol.runs.identity import Identity
from xaiwsol.runs.names import group_of
from xaiwsol.runs.store.heatmaps import Description, Run
from xaiwsol.threads import ordered_map

WITNESSES = 32  # photos whose checksums a run's identity holds


class ConflictError(InputError):
    def __init__(
        self,
        run: str,
        cause: str,
        way_out: str = "Choose another --name, or replace the run with --overwrite.",
    ) -> None:
        self.cause = f"The run {run} {cause}."
        super().__init__(f"{self.cause} {way_out}")


def spot_check(ids: Iterable[str], count: int = WITNESSES) -> list[str]:
    """Some of the ids, as good as drawn at random, but the same ones in every command."""
    return heapq.nsmallest(count, set(ids), lambda i: (zlib.crc32(i.encode(errors="replace")), i))


def witnesses(photos: Mapping[str, Path]) -> dict[str, int]:
    """The checksums of a few photos, by which shards that start at once tell folders apart."""

    def checksum(image: str) -> int | None:
        try:
            content = read_bytes(photos[image])
            with images.opened(io.BytesIO(content), image) as photo:
                photo.draft(None, (1, 1))  # a JPEG is read to its end, at an eighth of its size
                photo.load()
        except (InputError, OSError):  # it is to be replaced, and the run to go on
            return None
        return images.checksum(content)

    chosen = spot_check(photos)
    checksums = zip(chosen, ordered_map(checksum, chosen), strict=True)
    return {image: crc for image, crc in checksums if crc is not None}


def check_identity(run: str, stored: Identity, new: Identity) -> None:
    differing = stored.differences(new)
    if differing == ["photos"]:
        raise ConflictError(run, f"was made from another file for {min(stored.other_photos(new))}")
    if differing:
        raise ConflictError(run, f"was made with other settings ({some(differing, 9)})")


def sibling_differences(run: Run, new: Description, truth_file: str) -> list[str]:
    """A report shows the runs of one NAME as one model on the same photos, so they must be."""
    if group_of(run.name, run.identity) != group_of(new.name, new.identity):
        return []
    differing = run.identity.model_differences(new.identity)
    both_read_photos = run.identity.weights and new.identity.weights
    if (
        both_read_photos
        and run.truth_file == truth_file
        and run.identity.other_photos(new.identity)
    ):
        differing.append("photos")
    return differing


def check_sibling(run: Run, new: Description, truth_file: str) -> None:
    if differing := sibling_differences(run, new, truth_file):
        raise ConflictError(
            run.name,
            f"was made with other settings ({some(differing, 9)})",
            "The runs of one name must agree in these. Choose another --name, or delete the old "
            "runs with `xaiwsol remove`.",
        )


def check_source(run: str, image: str, stored: int, checksum: int) -> None:
    """The same ids may name other pictures, as in a corrupted copy of a data set."""
    if stored != checksum:
        raise ConflictError(run, f"was made from another file for {image}")


def extended(run: str, stored: Sequence[Sample], samples: Sequence[Sample]) -> list[Sample]:
    """A run may gain samples, as when a --limit is lifted, and truth where it had none."""
    known = {sample.key: sample for sample in stored}
    asked = {sample.key for sample in samples}
    if not (asked <= known.keys() or asked >= known.keys()):
        raise ConflictError(run, "was made from other images")
    for sample in samples:
        old = known.setdefault(sample.key, sample)
        if old.size is None:
            known[sample.key] = sample
        elif sample.size is not None and old != sample:
            raise ConflictError(
                run,
                f"has other truth for {sample.image}",
                "Choose another --name, or replace the truth with `xaiwsol score --annotations "
                "PATH --overwrite`.",
            )
    return list(known.values())
