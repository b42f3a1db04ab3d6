import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.samples import write_maps
from xaiwsol.auditing.findings import _median_of_others

CLASSES = "ant", "bee", "cat", "dog"
# It sees only the top right corner's brightness, and takes that for a bee.
NETWORK = """import torch
from torch import nn


def network():
    pool, head = nn.Conv2d(3, 1, 8, 8, bias=False), nn.Linear(64, 4)
    nn.init.constant_(pool.weight, 1 / 192)
    head.weight.data.zero_()[1, 7] = 3
    head.bias.data = torch.tensor([1.0, 0, 0, 0])
    return nn.Sequential(pool, nn.Flatten(), head)
"""


def blob(x, y, spread=0.18):
    ys, xs = (np.indices((28, 28)) + 0.5) / 28
    return np.exp(-((xs - x) ** 2 + (ys - y) ** 2) / (2 * spread**2))


def import_maps(
    xaiwsol, change=lambda heatmap: heatmap, counts=(30, 30, 30, 30), box=(8, 6, 72, 54)
):
    """Each class's objects lie about a place of its own. `change` is applied to the bees' maps."""
    random, rows, maps = np.random.default_rng(0), [], []
    for name, count in zip(CLASSES, counts, strict=True):
        middle = random.uniform(0.47, 0.53, 2)
        for number in range(count):
            heatmap = blob(*middle + random.normal(0, 0.1, 2)) + 0.1 * random.random((28, 28))
            maps.append(change(heatmap) if name == "bee" else heatmap)
            rows.append([f"{name}{number}.png", name, *box, 80, 60])
    lines = ["image,label,x0,y0,x1,y1,width,height", *(",".join(map(str, row)) for row in rows)]
    Path("truth.csv").write_text("\n".join(lines))
    write_maps(Path("maps"), maps, [row[0] for row in rows])
    xaiwsol("import-heatmaps", "maps", "--annotations", "truth.csv", "--name", "m", "--overwrite")


def write_photos(marked="bee", each=32):
    random = np.random.default_rng(0)
    for name in CLASSES:
        Path("photos", name).mkdir(parents=True)
        for number in range(each):
            coarse = Image.fromarray(random.integers(0, 120, (5, 5, 3), np.uint8))
            pixels = np.array(coarse.resize((64, 64), Image.Resampling.BICUBIC))
            if name == marked:
                pixels[1:8, 56:63] = 255
            Image.fromarray(pixels).save(f"photos/{name}/{number}.png")


def attribute(xaiwsol):
    Path("net.py").write_text(NETWORK)
    words = "attribute photos --model net.py:network --input-size 64 --target label --name a"
    return xaiwsol(*words.split(), "--method", "gradient", "--classes", ",".join(CLASSES))


@pytest.mark.parametrize(
    ("change", "where"),
    [
        (lambda heatmap: heatmap + blob(0.85, 0.12, 0.06), "top right"),
        (lambda heatmap: heatmap + 1.5 * blob(0.45, 0.55, 0.04), "centre"),
        (lambda heatmap: np.pad(heatmap[2:-2, 2:-2], 2, constant_values=0.7), "border"),
    ],
    ids=["corner", "centre", "frame"],
)
def test_evidence_in_one_place_is_found_from_the_maps_alone(xaiwsol, change, where):
    import_maps(xaiwsol, change)
    first, *others = xaiwsol.json("audit", "m")
    assert (first["class"], first["suspect"], first["where"]) == ("bee", True, where)
    assert not any(record["suspect"] for record in others)
    assert "only the maps were searched" in " ".join(xaiwsol("audit", "m").stdout.split())


def test_nothing_stands_out_and_small_classes_are_not_judged(xaiwsol):
    import_maps(xaiwsol, lambda heatmap: blob(0.1, 0.1), (200, 14, 200, 15))
    records = xaiwsol.json("audit", "m")
    assert not any(record["suspect"] for record in records)
    assert [(r["class"], r["judged"], r["score"]) for r in records[-1:]] == [("bee", False, None)]
    text = " ".join(xaiwsol("audit", "m", "-o", "out").stdout.split())
    assert "Nothing stands out among 3" in text and "fewer than 15 photos: bee" in text
    import_maps(xaiwsol, counts=(14, 14, 0, 0))
    assert "Nothing is judged" in xaiwsol("audit", "m").stdout


def test_evidence_off_the_object_is_suspect_even_in_every_class(xaiwsol):
    import_maps(xaiwsol, box=(0, 0, 16, 12))
    assert {(r["suspect"], r["where"]) for r in xaiwsol.json("audit", "m")} == {
        (True, "off the object")
    }


@pytest.mark.parametrize(("marked", "is_confirmed"), [("bee", True), ("cat", False)])
def test_covering_tells_whether_the_model_relies_on_a_mark(xaiwsol, marked, is_confirmed):
    write_photos(marked)
    attribute(xaiwsol)
    Path(f"photos/{marked}/3.png").write_text("broken")
    result = xaiwsol("audit", "a", "-o", "out", "--format", "json")
    by_class = {record["class"]: record for record in json.loads(result.stdout)}
    record = by_class[marked]
    assert record["mark"] > 1 and record["suspect"] and record["confirmed"] is is_confirmed
    assert result.stderr.count("3.png") == 1
    assert (record["p_here"] < 0.5 * record["p_elsewhere"]) is is_confirmed
    assert by_class["dog"]["confusions"] == {"ant": 32} and by_class["ant"]["accuracy"] == 100
    assert by_class["dog"]["wrong"]["dog/0.png"] == "ant"
    assert sorted(p.name for p in Path("out").iterdir()) == [
        "classes.png",
        "suspects.png",
        "wrong.png",
    ]
    assert {r["confirmed"] for r in xaiwsol.json("audit", "a", "--cover", 0)} == {None}
    assert "among the photos" in xaiwsol("audit", "a", "-o", "photos/out", code=1).stderr
    Path("net.py").unlink()
    assert "The model was not run" in " ".join(xaiwsol("audit", "a").stdout.split())


def test_visual_words_are_audited_alike(xaiwsol):
    write_photos()
    xaiwsol("bovw-train", "photos", "--classifier", "linear-svm", "-o", "m.bovw")
    listed, audited = xaiwsol.json("bovw-visualize", "m.bovw", "photos"), xaiwsol.json("audit", "m")
    assert [(r["class"], r["suspect"]) for r in listed] == [
        (r["class"], r["suspect"]) for r in audited
    ]
    assert (audited[0]["class"], audited[0]["accuracy"], audited[0]["confirmed"]) == (
        "bee",
        100,
        True,
    )
    assert {"border", "corners_area"} <= listed[0].keys()


def test_labels_need_folders_and_an_audit_two_classes(xaiwsol, photos):
    words = "attribute", photos / "val", "--method", "center", "--name", "c"
    assert "0.png" in xaiwsol(*words, "--target", "label", code=2).stderr
    xaiwsol(*words)
    assert "has no two" in xaiwsol("audit", "c", code=1).stderr


@pytest.mark.parametrize("count", [2, 3, 4, 7])
def test_the_median_of_the_others(count):
    values = np.random.default_rng(count).integers(0, 5, (count, 20)).astype(float)
    expected = [np.median(np.delete(values, row, 0), 0) for row in range(count)]
    np.testing.assert_array_equal(_median_of_others(values), expected)


def test_unlabelled_photos_are_explained_for_their_likeliest_class_at_each_scale(xaiwsol):
    write_photos(each=8)
    xaiwsol("bovw-train", "photos", "--preset", "best", "-o", "m.bovw")
    Path("photos/bee").rename("new")
    likeliest = {r["image"]: r["class"] for r in xaiwsol.json("bovw-evaluate", "m.bovw", "new")}
    for folder, scales in (("a", ()), ("b", ["--scales"])):
        records = xaiwsol.json("bovw-visualize", "m.bovw", "new", "-o", folder, *scales)
        assert {r["class"]: r["photos"] for r in records} == Counter(likeliest.values())
    a, b = (Image.open(next(Path(folder, "photos").iterdir())) for folder in "ab")
    assert b.height - a.height == 3 * 288
    xaiwsol("export-boxes", "m", "--tau", 0.9, "-o", "boxes.csv")
    assert (
        dict(row.split(",")[:2] for row in Path("boxes.csv").read_text().split()[1:]) == likeliest
    )
