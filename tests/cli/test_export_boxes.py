import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from tests.samples import BOXES, IDS, write_maps

FRAMED = [(10 + 7 * n, 20, 100 + 11 * n, 90 + 20 * n) for n in range(6)]


def lit(*boxes):
    heatmap = np.zeros((224, 224))
    for x0, y0, x1, y1 in boxes:
        heatmap[y0:y1, x0:x1] = 1
    return heatmap


def load(xaiwsol, maps, name="m", truth="photos/metadata", ids=IDS):
    folder = write_maps(Path("maps", name), maps, ids)
    xaiwsol("import-heatmaps", folder, "--annotations", truth, "--images", "photos", "--name", name)


@pytest.mark.parametrize("output", ["boxes.json", "boxes.csv", "labels"])
def test_the_boxes_are_read_back_as_they_were_found(xaiwsol, photos, output):
    load(xaiwsol, [lit(box) for box in FRAMED[:5]] + [lit()])
    for _ in "twice":
        assert (
            "No box for val/5.png"
            in xaiwsol("export-boxes", "m", "--tau", 0.5, "-o", output).stderr
        )
    load(xaiwsol, [lit(box) for box in FRAMED], "back", output)
    # YOLO's fractions are read as whole pixels, and these photos have few.
    (record,) = xaiwsol.json(
        "score", "back", "--metric", "v1", "--delta", 100 - 8 * (output == "labels"), "--tau", 0.5
    )
    assert (record["value"], record["images"], record["without_objects"]) == (100, 5, 1)


def test_pycocotools_reads_the_photos_own_pixels(xaiwsol, photos):
    Image.new("RGB", (448, 336)).save(photos / IDS[0])  # the annotations say 80×60
    ring = lit((0, 100, 224, 224), (10, 10, 30, 40), (60, 60, 61, 61)) - lit((50, 150, 90, 190))
    load(xaiwsol, [ring] * 6)
    xaiwsol("export-boxes", "m", "--tau", 0.5, "--contours", "all", "-o", "b.json")
    coco = COCO("b.json")
    boxes = [entry["bbox"] for entry in coco.loadAnns(coco.getAnnIds([1]))]
    np.testing.assert_allclose(boxes, [(0, 150, 448, 186), (20, 15, 40, 45)], atol=0.02)
    assert [category["name"] for category in coco.loadCats(coco.getCatIds())] == ["0", "1", "2"]


def test_tau_comes_from_the_user_or_a_run_and_no_file_is_lost(xaiwsol, photos):
    scaled = (np.array(BOXES) * 224 // (80, 60, 80, 60)).tolist()
    load(xaiwsol, [0.45 * lit((0, 0, 224, 224)) + 0.55 * lit(box) for box in scaled])
    assert "at τ = 0.45" in xaiwsol("export-boxes", "m", "--tau-from", "m", "-o", "b.csv").stderr
    assert "--overwrite" in xaiwsol("export-boxes", "m", "--tau", 0, "-o", "b.csv", code=1).stderr
    xaiwsol("export-boxes", "m", "--tau", 0, "-o", "b.csv", "--overwrite")
    assert Path("b.csv").read_text().split()[1] == "val/0.png,0,0.0,0.0,80.0,60.0,80,60"
    load(xaiwsol, [lit(FRAMED[0])] * 6, "n", "b.csv")
    words = "export-boxes n --tau 0.5 -o b.csv --overwrite"
    assert "is an input" in xaiwsol(*words.split(), code=1).stderr
    for words in (
        "-o c.json",
        "--tau 0.5 -o c.xml",
        "--tau 1 -o c.json",
        "--tau 0.5 --delta 30 -o c.csv",
    ):
        xaiwsol("export-boxes", "m", *words.split(), code=2)


def test_a_networks_boxes_are_named_by_the_class_explained(xaiwsol, photos, tiny_model):
    Path("photos/val/0.png").rename("photos/-1.png")
    words = (
        "attribute photos --method gradcam --layer 2 --name a --target =b --classes a,=b,c,d,e,f,g"
    )
    xaiwsol(*words.split())
    for output in ("b.csv", "b.json"):
        xaiwsol("export-boxes", "a", "--tau", 0.5, "-o", output)
    assert Path("b.csv").read_text().split()[1].startswith("./-1.png,'=b,")
    assert json.loads(Path("b.json").read_text())["categories"] == [{"id": 1, "name": "=b"}]
