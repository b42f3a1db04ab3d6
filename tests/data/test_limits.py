import io
import json
import zipfile

import numpy as np
import pytest

from tests.data.files import read, write
from xaiwsol.data import heatmaps, limits
from xaiwsol.errors import InputError


def coco(*shapes):
    image = {"id": 1, "file_name": "a.png", "width": 9, "height": 9}
    return json.dumps({"images": [image], "annotations": [{"image_id": 1, **s} for s in shapes]})


def runs(counts, size=(9, 9)):
    return coco({"segmentation": {"size": size, "counts": counts}})


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
ALIASES = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))
TOO_LARGE = {
    "objects than the limit": lambda: coco(*[{"bbox": [1, 1, 5, 5]}] * (limits.MAX_OBJECTS + 1)),
    "points than the limit": lambda: coco({"segmentation": [[1, 2] * (limits.MAX_POINTS + 1)]}),
    "pixels, over the limit": lambda: runs([10**10], (10**5, 10**5)),
    "run lengths are over the limit": lambda: runs("0" * (limits.MAX_RUNS + 1)),
    "neither polygons nor run lengths": lambda: runs("o" * 10**6),
    "do not fill": lambda: runs([10**12, 81 - 10**12]),
    "limit of 1,024 characters": lambda: coco().replace("a.png", "a/" * 10**5),
}


@pytest.mark.parametrize("message", TOO_LARGE)
def test_too_large_annotations(tmp_path, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / "a.json", TOO_LARGE[message]()))


def test_entities_and_aliases_are_not_expanded(tmp_path):
    text = f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><annotation>&e9;</annotation>'
    with pytest.raises(InputError, match="XML entities"):
        read(write(tmp_path / "a.xml", text))
    write(tmp_path / "data.yaml", f"a0: &a0 x\n{ALIASES}names: *a12")
    with pytest.raises(InputError, match="no readable list of `names`"):
        read(write(tmp_path / "labels/a.txt", "0 0.5 0.5 0.2 0.2").parent)


def test_a_maps_header_is_checked_before_its_memory_is_taken():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**5, 10**5)}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as members:
        members.writestr("a.npy", content.getvalue())
    for name, file in ("a.npy", content), ("a.npz", archive):
        with pytest.raises(InputError, match="100000×100000 pixels, over the limit"):
            heatmaps.decode(file.getvalue(), name)


def test_archives_in_an_archive_count_towards_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(heatmaps, "MAX_UNPACKED_BYTES", 2**20)
    np.savez_compressed(inner := io.BytesIO(), np.zeros((300, 300)))
    with zipfile.ZipFile(tmp_path / "all.npz", "w") as members:
        for name in "ab":
            members.writestr(f"{name}.npz", inner.getvalue())
    assert list(heatmaps.find_heatmaps(tmp_path / "all.npz", ["a"])) == ["a"]
    with pytest.raises(InputError, match="larger than the limit of 1 MB"):
        heatmaps.find_heatmaps(tmp_path / "all.npz", ["a", "b"])
