"""Damaged files give a result or an InputError. XAIWSOL_FUZZ sets the number of trials."""

import io
import json
import os
import random
import re
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from tests.data.files import read
from xaiwsol.data import heatmaps, images
from xaiwsol.data.classes import read_names
from xaiwsol.data.groups import read_groups
from xaiwsol.data.predictions import read_predictions
from xaiwsol.data.samples import Sample
from xaiwsol.errors import InputError

TRIALS = int(os.environ.get("XAIWSOL_FUZZ", 60))
WORDS = [
    *[
        "0",
        "-1",
        "1",
        "0.5",
        "1e308",
        "-1e308",
        "1e999",
        "NaN",
        "Infinity",
        "null",
        "true",
        "[]",
        "{}",
        "[[]]",
        '""',
        '"',
        "'",
        ",",
        ";",
        "#",
        "²",
        "٣",
        "*a",
        "&a",
    ],
    *("", " ", "\n", "\t", "\0", "/", "..", "9" * 30, "9" * 5000, "x" * 300, "[" * 2000),
    *("image", "label", "top1", "test", '"\\ud800"', '"\\u0000"'),
]
PIXELS = np.kron([[0, 0, 0], [0, 1, 255], [0, 2, 0]], np.ones((4, 4))).astype(np.uint8)


def picture(form, mode="L"):
    exif, content = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(PIXELS).convert(mode).save(content, form, exif=exif)
    return content.getvalue()


def array(save):
    save(content := io.BytesIO(), PIXELS)
    return content.getvalue()


COCO = {
    "images": [{"id": 1, "file_name": "a.png", "width": 12, "height": 12, "split": "val"}],
    "categories": [{"id": 1, "name": "cat", "isthing": 1}],
    "annotations": [
        {"image_id": 1, "category_id": 1, **shape}
        for shape in (
            {"segmentation": [[1, 1, 9, 1, 9, 9]]},
            {"segmentation": {"size": [12, 12], "counts": [100, 40, 4]}},
            {"segmentation": {"size": [12, 12], "counts": "T3X14"}},
            {"bbox": [1, 1, 5, 5], "attributes": {"rotation": 45}},
        )
    ],
}
XML = (
    "<?xml version='1.0' encoding='utf-8'?><annotation><size><width>12</width><height>12</height>"
    "</size><object><name>cat</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9"
    "</ymax></bndbox></object><object><name>b</name><polygon><pt><x>1</x><y>1</y></pt><pt><x>9</x>"
    "<y>9</y></pt></polygon></object></annotation>"
)
CSV = "image,x,y,w,h,label,split\na.png,1,1,5,5,cat,test\na,,,,,,"


def truth(name="", labels=None):
    return lambda folder: read(
        folder / name, folder.parents[2] / "photos", labels and folder / labels, frame=16
    )


def maps(name):
    def decode(folder):
        source = heatmaps.find_heatmaps(folder / name, ["arr_0"])["arr_0"]
        heatmaps.decode(source.read(), source.name)

    return decode


def predictions(folder):
    read_predictions(folder / "p", [Sample("a", labels=("1",)), Sample("b", labels=("2",))])


READERS = {
    "CSV": (truth("a.csv", "l"), {"a.csv": CSV, "l": "label,class\ncat,1"}),
    "fractions": (truth("a.csv"), {"a.csv": "id,x0,y0,x1,y1\na,0.1,0.1,0.5,0.5"}),
    "Kaggle": (truth("a.csv"), {"a.csv": "ImageId,PredictionString\na,n01 1 1 9 9 n02 2 2 5 5"}),
    "COCO": (truth("a.json"), {"a.json": json.dumps(COCO)}),
    "VOC": (truth(), {"Annotations/a.xml": XML, "ImageSets/Main/val.txt": "a 1\nb"}),
    "YOLO": (
        truth("labels"),
        {"labels/a.txt": "0 .5 .5 .2 .2\n1 .1 .1 .9 .1 .9 .9", "data.yaml": "names: [a, b]"},
    ),
    "CUB": (
        truth(),
        {
            "images.txt": "1 a.png",
            "bounding_boxes.txt": "1 1 1 5 5",
            "classes.txt": "1 cat",
            "image_class_labels.txt": "1 1",
            "train_test_split.txt": "1 0",
        },
    ),
    "wsolevaluation": (
        truth(),
        {
            "localization.txt": "a.png,1,1,9,9",
            "image_ids.txt": "a.png",
            "image_sizes.txt": "a.png,12,12",
            "class_labels.txt": "a.png,1",
        },
    ),
    "wsolevaluation's masks": (truth(), {"localization.txt": "a.png,a.png,a.png"}),
    **{
        f"{mode} {form}": (
            lambda folder: (images.load(folder / "a.png"), truth()(folder)),
            {"a.png": picture(form, mode)},
        )
        for form, mode in [("PNG", "P"), ("TIFF", "I"), ("TIFF", "RGBA"), ("JPEG", "L")]
    },
    "predictions": (predictions, {"p": "image,top1,top2,pred\na,1,2,1\nb,2,1,2"}),
    "bare predictions": (predictions, {"p": "a,1 2\nb,2,1"}),
    "classes": (lambda folder: read_names(folder / "c"), {"c": "id,name\n0,cat\n1,dog"}),
    "groups": (lambda folder: read_groups(folder / "g", "ab"), {"g": "image,group\na,1\nb,x"}),
    "npy": (maps(""), {"arr_0.npy": array(np.save)}),
    "npz": (maps(""), {"arr_0.npz": array(np.savez_compressed)}),
    "archive": (maps("all.npz"), {"all.npz": array(np.savez)}),
}


def damaged(content, rng):
    if isinstance(content, bytes):
        changed = bytearray(content)
        for _ in range(rng.randint(1, 3)):
            changed[rng.randrange(len(changed))] = rng.choice([0, 1, 255, rng.randrange(256)])
        return changed[: rng.choice([None, None, None, rng.randrange(len(changed))])]
    pieces = re.findall(
        r'\[[^][]*\]|"[^"]*"|[\w.]+|\W' if rng.random() < 0.5 else r"\w+|\W", content
    )
    words = [n for n, piece in enumerate(pieces) if len(piece) > 1 or piece.isalnum()]
    for _ in range(rng.randint(1, 3)):
        place = rng.choice(words) if rng.random() < 0.8 else rng.randrange(len(pieces))
        pieces[place] = rng.choice(rng.choice([WORDS, pieces]))
    return "".join(pieces)


def store(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("name", READERS)
def test_damage_ends_in_a_result_or_a_message(tmp_path, name):
    (reader, files), rng, folder = READERS[name], random.Random(name), tmp_path / "a/b/set"
    store(tmp_path / "photos/a.png", picture("PNG"))
    for file, content in files.items():
        store(folder / file, content)
    reader(folder)
    for _ in range(TRIALS):
        file = rng.choice(list(files))
        store(folder / file, damaged(files[file], rng))
        with suppress(InputError):
            reader(folder)
        store(folder / file, files[file])
