"""Caltech-101's own layout: `Annotations/<class>/annotation_0001.mat`."""

from pathlib import Path

from xaiwsol.data import images
from xaiwsol.data.samples import Sample, box_fault
from xaiwsol.errors import InputError

# In the full download, four annotation folders differ in name from their classes.
_CLASSES = {
    "Faces_2": "Faces",
    "Faces_3": "Faces_easy",
    "Motorbikes_16": "Motorbikes",
    "Airplanes_Side_2": "airplanes",
}


def read(folder: Path, photos: Path | None) -> list[Sample]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    photos = photos or folder.parent / "101_ObjectCategories"
    samples = []
    for path in images.find_files(folder, {".mat"}).values():
        label = _CLASSES.get(path.parent.name, path.parent.name)
        image = f"{label}/{path.stem.replace('annotation', 'image')}.jpg"
        try:
            y0, y1, x0, x1 = loadmat(path)["box_coord"].ravel().tolist()
        except (MatReadError, ValueError, KeyError, OSError):
            raise InputError(f"{path} is not a Caltech annotation: it has no box_coord.") from None
        size = images.size_of(images.locate([image], photos)[image])
        if fault := box_fault((x0, y0, x1, y1), size):
            raise InputError(f"{path}: the box {fault}.")
        samples.append(Sample(image, size, ((x0, y0, x1, y1),), (label,)))
    return samples
