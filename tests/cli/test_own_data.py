from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score

from tests.samples import BOXES, IDS, SIZE, tiny_resnet, write_maps, write_metadata


def on_box(box):
    heatmap = np.zeros(SIZE[::-1], np.uint8)
    heatmap[box[1] : box[3], box[0] : box[2]] = 200
    heatmap[box[1] + 9, box[0] + 9] = 255
    return heatmap


PERFECT = [on_box(box) for box in BOXES]


def write(text, name="file.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def test_labels_must_be_the_models(xaiwsol, photos, monkeypatch):
    monkeypatch.setattr("timm.create_model", lambda *_, **__: tiny_resnet(1000))

    def attribute(label, *words, code=0):
        truth = write(f"image,x0,y0,x1,y1,label\n0.png,1,1,50,50,{label}\n0.png,1,1,9,9,n02123045")
        return xaiwsol(
            "attribute",
            photos,
            "--annotations",
            truth,
            "--target",
            "label",
            "--layer",
            4,
            *words,
            code=code,
        )

    assert "'crane' may mean the classes 134, 517" in attribute("crane", code=1).stderr
    assert "'unicorn'" in attribute("unicorn", code=1).stderr
    attribute("crane", "--labels", write("crane,n02012849", "map.csv"))
    assert xaiwsol.json("score")[0]["images"] == 2

    Path("yolo").mkdir()
    write("0 0.5 0.5 0.2 0.2", "yolo/0.txt")
    assert (
        "own numbering"
        in xaiwsol("attribute", photos, "--annotations", "yolo", "--target", "label", code=1).stderr
    )


@pytest.mark.parametrize("form", ["png", "npz", "archive"])
def test_imports_of_any_form_with_predictions(xaiwsol, tmp_path, form):
    maps = Path("maps")
    maps.mkdir()
    for number, heatmap in enumerate(PERFECT):
        if form == "png":
            Image.fromarray(heatmap).convert("RGB").save(maps / f"{number}.PNG")
        elif form == "npz":
            np.savez(maps / f"{number}.png.npz", cam=heatmap[None])
    if form == "archive":
        np.savez(maps := "all.npz", **dict(zip(IDS, PERFECT, strict=True)))
    # The labels are 0, 1, 2, 0, 1, 2.
    guesses = write("Top 5,note,image\n" + "".join(f"0 1 7 8 9,checked,{image}\n" for image in IDS))
    xaiwsol(
        "import-heatmaps",
        maps,
        "--annotations",
        write_metadata(tmp_path / "m"),
        "--name",
        "a",
        "--predictions",
        guesses,
    )
    records = xaiwsol.json("score", "--metric", "v1,top1-loc,top5-loc,pointing")
    assert [record["value"] for record in records] == pytest.approx([100, 100 / 3, 200 / 3, 100])
    assert "deltas" not in records[-1]
    assert "no masks" in xaiwsol("score", "--metric", "pxap", code=1).stderr


def test_pointing_counts_the_photos_pixels(xaiwsol, tmp_path):
    heatmap = np.zeros((224, 224))
    heatmap[70, 182] = 1  # x = 65.2 in the photo, and the boxes end at 45, 48, … 60
    xaiwsol(
        "import-heatmaps",
        write_maps(Path("maps"), [heatmap] * 6),
        "--annotations",
        write_metadata(tmp_path / "m"),
        "--name",
        "a",
    )
    values = [
        xaiwsol.json("score", "--metric", "pointing", "--tolerance", n)[0]["value"]
        for n in (5, 6, 15)
    ]
    assert values == pytest.approx([0, 100 / 6, 400 / 6])


@pytest.mark.parametrize("step", [0.01, 0.001])
def test_pxap_equals_average_precision_of_binned_pixels(xaiwsol, step):
    rng = np.random.default_rng(0)
    truth, ignored = rng.random((2, 3, 224, 224)) < 0.3
    truth[2] = False
    maps = np.minimum(rng.integers(0, 256, truth.shape) / 255 + 0.2 * truth, 1)
    Path("metadata").mkdir()
    for number in range(3):
        Image.fromarray(truth[number]).save(f"{number}.png")
        Image.fromarray(ignored[number]).save(f"{number}_ignore.png")
    write(
        "".join(f"{n}.jpg,{n}.png,{n}_ignore.png\n" for n in range(3)), "metadata/localization.txt"
    )
    xaiwsol(
        "import-heatmaps",
        write_maps(Path("maps"), maps, ["0.jpg", "1.jpg", "2.jpg"]),
        "--annotations",
        "metadata",
        "--name",
        "a",
    )
    counted = truth | ~ignored
    bins = np.digitize(maps[counted], np.append(np.arange(0, 1, step), 1))
    (record,) = xaiwsol.json("report", "--tau-step", step)
    assert (record["metric"], record["images"], record["without_objects"]) == ("pxap", 3, 1)
    assert record["value"] == pytest.approx(
        100 * average_precision_score(truth[counted], bins), abs=1e-9
    )
    assert xaiwsol.json("score", "--metric", "v1")[0]["images"] == 2


@pytest.mark.parametrize(
    ("images", "truth", "value"),
    [("openimages-3", "metadata", 48.43044), ("ecssd-40", "masks", 57.65983)],
)
def test_pxap_of_the_centre_baseline(xaiwsol, data, images, truth, value):
    xaiwsol(
        "attribute", data / images, "--annotations", data / images / truth, "--method", "center"
    )
    assert xaiwsol.json("score", "--metric", "pxap")[0]["value"] == pytest.approx(value, abs=1e-5)


def test_tau_comes_from_a_held_out_run(xaiwsol, tmp_path):
    raw, metadata = (
        np.random.default_rng(0).normal(size=(2, 6, 4, 4)),
        write_metadata(tmp_path / "m"),
    )
    for name, maps in zip(("val", "test"), raw, strict=True):
        xaiwsol(
            "import-heatmaps",
            write_maps(Path(name), maps),
            "--annotations",
            metadata,
            "--name",
            name,
        )
    (source,), (record,) = (
        xaiwsol.json("score", "val", "--metric", "v2"),
        xaiwsol.json("score", "--metric", "v2", "--tau-from", "val", "--curves"),
    )
    for theirs, ours in zip(source["deltas"], record["deltas"], strict=True):
        assert (ours["tau"], ours["hits"]) == (
            theirs["tau"],
            ours["curve"][round(100 * theirs["tau"])],
        )
    table = xaiwsol("report", "--tau-from", "val", "--format", "markdown").stdout
    assert "at a validation τ" in table and "MaxBoxAcc" not in table


def test_tiny_boxes_are_pointed_out_and_a_larger_frame_scores_them(xaiwsol):
    heatmap = np.zeros((1120, 1120), np.float32)
    heatmap[500:512, 600:612] = 1
    words = (
        "import-heatmaps",
        write_maps(Path("maps"), [heatmap], ["a"]),
        "--annotations",
        write("image,x0,y0,x1,y1,width,height\na,600,500,612,512,1120,1120"),
    )
    assert "too few" in xaiwsol(*words, "--name", "small").stderr
    assert "too few" not in xaiwsol(*words, "--name", "large", "--frame", 1120).stderr
    assert xaiwsol.json("score", "large", "--delta", 100)[0]["value"] == 100


def test_split_and_mask_values(xaiwsol):
    trimap = np.full((100, 100), 2, np.uint8)
    trimap[2:62, 2:62], trimap[12:52, 12:52] = 3, 1
    for folder in "photos", "trimaps":
        Path(folder).mkdir()
        for name in "abc":
            Image.fromarray(trimap).save(f"{folder}/{name}.png")
    write("a 1 1 1\nb 1 1 1", "trainval.txt")
    write("c 1 1 1", "test.txt")
    words = "attribute", "photos", "--method", "center"
    assert "needs --annotations" in xaiwsol(*words, "--split", "test", code=2).stderr
    words += "--annotations", "trimaps"
    assert "1, 2, 3" in xaiwsol(*words, code=1).stderr
    words += "--mask-values", "object=1,ignore=3"
    xaiwsol(*words, "--name", "held-out")
    xaiwsol(*words, "--name", "trained", "--split", "train")
    records = xaiwsol.json("score", "--metric", "pxap")
    assert [(r["images"], round(r["value"], 2)) for r in records] == [(1, 49.52), (2, 49.52)]
