"""Caltech-101's own layout: `Annotations/<class>/annotation_0001.mat`."""

import zlib
from pathlib import Path

from xaiwsol.data.annotations.listed import Instance, Listed
from xaiwsol.data.images import find_files
from xaiwsol.data.limits import MAX_MAT_BYTES, check_bytes
from xaiwsol.data.text import child
from xaiwsol.errors import InputError

# In the full download, four annotation folders differ in name from their classes.
_CLASSES = {
    "Faces_2": "Faces",
    "Faces_3": "Faces_easy",
    "Motorbikes_16": "Motorbikes",
    "Airplanes_Side_2": "airplanes",
}


def _folder(path: Path) -> Path:
    return inner if (inner := child(path, "Annotations")).is_dir() else path


def recognizes(path: Path) -> bool:
    return any(any(_folder(path).glob(f"{below}annotation_*.mat")) for below in ("*/", ""))


def read(path: Path, photos: Path | None) -> list[Listed]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    listed = []
    for file in find_files(_folder(path), {".mat"}).values():
        if not file.name.startswith("annotation_"):  # the download has stray files
            continue
        check_bytes(file.stat().st_size, MAX_MAT_BYTES, file)
        label = _CLASSES.get(file.parent.name, file.parent.name)
        try:
            box = loadmat(file, variable_names=["box_coord"])["box_coord"].ravel().tolist()
            y0, y1, x0, x1 = (+side for side in box)  # only numbers have a sign
        except (MatReadError, ValueError, LookupError, TypeError, OSError, zlib.error):
            raise InputError(f"{file} is not a Caltech annotation: it has no box_coord.") from None
        image = f"{label}/{file.stem.replace('annotation', 'image')}.jpg"
        place = file, "box_coord"
        instance = Instance(place, label, (x0, y0, x1, y1))
        listed.append(Listed(image, place, None, [instance], on_stored_pixels=True))
    return listed
