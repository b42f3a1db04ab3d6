"""Inputs that nothing was tuned on: Caltech's photos, with seeded truth in every format."""

import json
import shutil

import numpy as np
from PIL import Image, ImageDraw
from scipy.io import savemat
from timing import data

from xaiwsol.data.images import find_files

FORMATS = {
    "wsolevaluation": "wsol",
    "CSV": "boxes.csv",
    "Kaggle": "kaggle.csv",
    "COCO": "coco.json",
    "COCO polygons": "polygons.json",
    "VOC": "voc",
    "YOLO": "yolo",
    "CUB": "cub",
    "Caltech": "caltech",
    "masks": "masks",
    "fixations": "gaze.csv",
}
# So cheap that everything around the model shows.
NETWORK = """import timm, torch

def small():
    torch.manual_seed(0)
    return timm.create_model("resnet10t", channels=(8, 8, 16, 16), stem_width=4, stem_type="")

def transformer():
    torch.manual_seed(0)
    sizes = {"img_size": 64, "embed_dim": 24, "depth": 4}
    return timm.create_model("vit_tiny_patch16_224", **sizes)
"""


def _lines(path, rows, separator=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))


def write_set(folder, count):
    """`photos` in ten class folders, `maps` of the photos' sizes, and each of FORMATS."""
    random, found = np.random.default_rng(0), []
    sources = list(find_files(data("caltech-15/101_ObjectCategories")).values())
    for number, row in enumerate(random.permutation(len(sources))[:count]):
        label, stem = f"c{number % 10}", f"c{number % 10}/image_{number:04}"
        for kind in ("photos", "maps", "masks", "voc", "caltech"):
            (folder / kind / label).mkdir(parents=True, exist_ok=True)
        with Image.open(shutil.copy(sources[row], folder / f"photos/{stem}.jpg")) as photo:
            (width, height), gray = photo.size, np.asarray(photo.convert("L"), np.float32)
        np.save(folder / f"maps/{stem}.jpg.npy", gray)
        shares = random.uniform((0, 0, 0.6, 0.6), (0.4, 0.4, 1, 1))
        x0, y0, x1, y1 = box = (shares * (width, height, width, height)).astype(int).tolist()
        found.append((f"{stem}.jpg", label, (width, height), box))

        mask = Image.new("L", (width, height))
        ImageDraw.Draw(mask).ellipse(box, 255)
        mask.save(folder / f"masks/{stem}.png")
        savemat(
            folder / f"caltech/{stem}.mat".replace("image", "annotation"),
            {"box_coord": [y0, y1, x0, x1]},
        )
        corners = "".join(
            f"<{t}>{v}</{t}>" for t, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
        )
        (folder / f"voc/{stem}.xml").write_text(
            f"<annotation><object><name>{label}</name><bndbox>{corners}</bndbox></object></annotation>"
        )
        middle, sides = (shares[:2] + shares[2:]) / 2, shares[2:] - shares[:2]
        _lines(folder / f"yolo/{stem}.txt", [(number % 10, *middle, *sides)], " ")
    _write_tables(folder, found)
    gaze = [(image, *random.uniform(b[:2], b[2:])) for image, *_, b in found for _ in range(100)]
    _lines(folder / "gaze.csv", [("image", "x", "y"), *gaze])
    groups = [(image, n // 8) for n, (image, *_) in enumerate(found)]
    _lines(folder / "groups.csv", [("image", "group"), *groups])
    (folder / "network.py").write_text(NETWORK)
    return folder


def _write_tables(folder, found):
    _lines(folder / "wsol/image_ids.txt", [[image] for image, *_ in found])
    _lines(folder / "wsol/class_labels.txt", [(image, label[1]) for image, label, *_ in found])
    _lines(folder / "wsol/image_sizes.txt", [(image, *size) for image, _, size, _ in found])
    boxes = [(image, *box) for image, *_, box in found]
    _lines(folder / "wsol/localization.txt", boxes)
    _lines(folder / "boxes.csv", [("image", "x0", "y0", "x1", "y1"), *boxes])
    strings = [(image, " ".join(map(str, (label, *box)))) for image, label, _, box in found]
    _lines(folder / "kaggle.csv", [("ImageId", "PredictionString"), *strings])
    sized = [(x0, y0, x1 - x0, y1 - y0) for _, x0, y0, x1, y1 in boxes]
    _lines(folder / "cub/images.txt", [(n, row[0]) for n, row in enumerate(found)], " ")
    _lines(folder / "cub/bounding_boxes.txt", [(n, *box) for n, box in enumerate(sized)], " ")
    images = [
        {"id": n, "file_name": image, "width": size[0], "height": size[1]}
        for n, (image, _, size, _) in enumerate(found)
    ]
    objects = [{"image_id": n, "bbox": box} for n, box in enumerate(sized)]
    (folder / "coco.json").write_text(json.dumps({"images": images, "annotations": objects}))
    angles = np.linspace(0, 2 * np.pi, 30, endpoint=False)
    circle = (np.c_[np.cos(angles), np.sin(angles)] + 1) / 2
    for thing, box in zip(objects, sized, strict=True):
        thing["segmentation"] = [(circle * box[2:] + box[:2]).ravel().tolist()]
    (folder / "polygons.json").write_text(json.dumps({"images": images, "annotations": objects}))
