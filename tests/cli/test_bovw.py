import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from tests.samples import write_metadata
from xaiwsol.bovw.model import Model
from xaiwsol.bovw.presets import CLASSIFIERS
from xaiwsol.cli.main import main
from xaiwsol.runs.store.stores import Stores

PHOTOS = 16


def stamp_box(number):
    return 4 + 3 * number, 10, 28 + 3 * number, 34


def write_set(folder):
    """Blotches everywhere. One class has a stamp of stripes, another a white border."""
    rng = np.random.default_rng(0)
    for label in ("background", "framed", "stamped"):
        (folder / label).mkdir(parents=True)
        for number in range(PHOTOS):
            pixels = cv2.resize(
                rng.integers(40, 200, (9, 12), np.uint8), (80, 60), interpolation=cv2.INTER_CUBIC
            )
            if label == "stamped":
                x0, y0, x1, y1 = stamp_box(number)
                pixels[y0:y1, x0:x1] = 255 * (np.add.outer(np.arange(24), np.arange(24)) // 3 % 2)
            if label == "framed":
                pixels = np.pad(pixels[4:-4, 4:-4], 4, constant_values=255)
            Image.fromarray(pixels).save(folder / label / f"{number}.png")
    (folder / "background/tmp").write_text("a stray file")
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = write_set(tmp_path_factory.mktemp("bovw") / "set")
    model = folder.with_name("m.bovw")
    result = CliRunner().invoke(
        main,
        ["bovw-train", str(folder), "-o", str(model), "--format", "json"],
        catch_exceptions=False,
    )
    return model, folder, json.loads(result.stdout)


def test_a_planted_cue_is_found_by_each_classifier(xaiwsol, trained, tmp_path):
    model, folder, records = trained
    assert [record["classifier"] for record in records] == list(CLASSIFIERS)
    assert all(record["map"] > 0.9 and len(record["classes"]) == 2 for record in records)
    ids = [f"stamped/{number}.png" for number in range(PHOTOS)]
    truth = write_metadata(tmp_path / "truth", ids, map(stamp_box, range(PHOTOS)))
    for record in xaiwsol.json("bovw-visualize", model, folder, "--annotations", truth):
        assert record["photos"] == PHOTOS // 2 and 100 - record["outside"] > 2 * (
            100 - record["outside_area"]
        )
    xaiwsol("attribute", folder, "--like", "m/adaboost", "--method", "center", "--name", "z")
    *ours, center = xaiwsol.json("report", "--baseline", "z/center", "--delta", 15)
    assert len(ours) == 4 and all(r["value"] > 80 and r["difference"] >= 0 for r in ours)
    assert center["images"] == PHOTOS // 2


def test_a_border_ranks_first_and_is_drawn(xaiwsol, trained):
    model, folder, _ = trained
    records = xaiwsol.json("bovw-visualize", model, folder, "-o", "out")
    assert [record["class"] for record in records] == ["framed", "stamped"] * 4
    assert all(record["border"] > record["border_area"] for record in records[::2])
    held_out = {image for image in Model.load(model).held_out if "background" not in image}
    assert {
        s.image for s in Stores(Path("workspace")).heatmaps.run("m/adaboost").samples()
    } == held_out
    expected = {f"photos/{image}.png" for image in held_out} | {
        "words/framed.png",
        "words/stamped.png",
    }
    assert {p.relative_to("out").as_posix() for p in Path("out").rglob("*.png")} == expected | {
        f"mean-{c}.png" for c in CLASSIFIERS
    }


def test_the_seed_and_the_training_half_alone_decide_the_model(xaiwsol, trained):
    model, folder, _ = trained
    xaiwsol("bovw-train", folder, "-o", "again")
    assert Path("again").read_bytes() == model.read_bytes()
    shutil.copytree(folder, "changed")
    for image in Model.load(model).held_out:
        Image.open(folder / image).rotate(180).save(Path("changed", image))
    xaiwsol("bovw-train", "changed", "-o", "other")
    with np.load(model) as before, np.load("other") as after:
        assert all(np.array_equal(before[name], after[name]) for name in before if name != "card")


def test_a_saved_model_gives_the_precision_of_the_fitted_one(xaiwsol, trained):
    model, folder, records = trained
    rows = [f"stamped\\{number}; all" for number in range(PHOTOS)]
    Path("g.csv").write_bytes("\r\n".join(["\ufeffMy groups", "Image;Group", "", *rows]).encode())
    groups = xaiwsol.json("bovw-evaluate", model, folder, "--groups", "g.csv")
    assert [g["ap"] for g in groups] == [record["classes"]["stamped"] for record in records]
    photos = xaiwsol.json("bovw-evaluate", model, folder / "stamped", "--classifier", "linear-svm")
    assert {f"stamped/{p['image']}": p["confidence"] for p in photos} == groups[0]["photos"]
    Path("g.csv").write_text("image,group\n3.png,a\n")
    assert (
        "line 2: '3.png' may mean"
        in xaiwsol("bovw-evaluate", model, folder, "--groups", "g.csv", code=1).stderr
    )


def test_flat_and_huge_photos_work_and_a_tiny_one_is_named(xaiwsol, trained):
    Path("new").mkdir()
    for name, size in {"flat": (50, 50), "huge": (6000, 4000), "tiny": (40, 15)}.items():
        Image.new("L", size, 90).save(f"new/{name}.jpg")
    result = xaiwsol("bovw-visualize", trained[0], "new", "--class", "framed", "-o", "out", code=1)
    assert "tiny.jpg is too small" in result.stderr
    assert sorted(path.name for path in Path("out/photos").iterdir()) == [
        "flat.jpg.png",
        "huge.jpg.png",
    ]


def test_bad_input_is_named(xaiwsol, trained):
    model, folder, _ = trained
    assert "'sky'" in xaiwsol("bovw-train", folder, "--background", "sky", "-o", "m", code=2).stderr
    assert "'cat'" in xaiwsol("bovw-visualize", model, folder, "--class", "cat", code=2).stderr
    assert "--overwrite" in xaiwsol("bovw-train", folder, "--seed", 1, "-o", model, code=1).stderr
    Path("cut").write_bytes(model.read_bytes()[:5000])
    assert "cut is damaged" in xaiwsol("bovw-evaluate", "cut", folder, code=1).stderr
    shutil.copytree(folder, "set")
    Path("set/rare").mkdir()
    Image.new("L", (30, 30)).save("set/rare/a.png")
    assert "rare is too small" in xaiwsol("bovw-train", "set", "-o", "m", code=1).stderr


def test_photos_are_brought_to_the_training_photos_scale(xaiwsol, trained):
    model, folder, _ = trained
    Path("large/stamped").mkdir(parents=True)
    own = {r["image"]: r for r in xaiwsol.json("bovw-evaluate", model, folder / "stamped")}
    for image in own:
        Image.open(folder / "stamped" / image).resize((240, 180)).save(f"large/stamped/{image}")
    large = xaiwsol.json("bovw-evaluate", model, "large", "--classifier", "chi2-svm")
    assert len(large) == PHOTOS // 2 and min(record["confidence"] for record in large) > 0.5


def test_a_few_photos_are_shown_with_the_whole_sets_annotations(xaiwsol, trained):
    model, folder, _ = trained
    ids = [f"stamped/{number}.png" for number in range(PHOTOS)]
    write_metadata(Path("truth"), ids, list(map(stamp_box, range(PHOTOS))))
    Path("few/stamped").mkdir(parents=True)
    shutil.copy(folder / min(Model.load(model).held_out.keys() & ids), "few/stamped")
    records = xaiwsol.json("bovw-visualize", model, "few", "--annotations", "truth")
    assert {(record["photos"], "outside" in record) for record in records} == {(1, True)}


def test_a_refusal_names_what_differs_from_the_stored_model(xaiwsol, trained):
    model, folder, _ = trained
    shutil.copytree(folder, "changed")
    shutil.copy(folder / "framed/0.png", "changed/background/0.png")
    for words, field in (
        ([folder, "--seed", 1], "seed"),
        ([folder, "--preset", "best"], "preset"),
        ([folder, "--background", "framed"], "background"),
        ([folder, "--classifier", "adaboost"], "classifiers"),
        (["changed"], "photos"),
    ):
        assert field in xaiwsol("bovw-train", *words, "-o", model, code=1).stderr
