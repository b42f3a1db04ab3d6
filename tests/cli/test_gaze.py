from pathlib import Path

import pytest
from PIL import Image

from tests.samples import write_study

ROWS = [
    (f"{label}/{n}.png", 10 + 9 * n, 8.5 * k)
    for label in ("dark", "light")
    for n in range(6)
    for k in (2, 3)
]


@pytest.fixture
def gaze(xaiwsol):
    write_study(6)

    def run(header="image,x,y", row="{},{},{}", rows=ROWS, code=0):
        Path("gaze.csv").write_text("\n".join([header, *(row.format(*r) for r in rows)]))
        words = "attribute photos --annotations gaze.csv --method noise --name g --overwrite"
        return xaiwsol(*words.split(), code=code)

    return run


def test_tables_of_the_same_points_give_the_same_scores(xaiwsol, gaze):
    gaze()
    expected = xaiwsol.json("score")
    assert [record["metric"] for record in expected] == ["nss", "auc", "cc"]
    gaze("observer;Y;name;X;angle;Image", "7;{2};Ann;{1};30;{0}", ROWS[::-1])
    assert xaiwsol.json("score") == expected
    strays = [("dark/0.png", 80, 3), ("dark/0.png", -0.1, 3), ("dark/1.png", "", "")]
    assert "3 of 27 fixations lie outside" in gaze(rows=ROWS + strays).stderr
    assert xaiwsol.json("score") == expected
    assert "no boxes" in xaiwsol("score", "--metric", "v2", code=1).stderr
    assert "no boxes" in xaiwsol("score", "--tau", 0.3, code=1).stderr
    assert "no boxes" in xaiwsol("misses", "g", code=1).stderr
    assert "NSS" in xaiwsol("report", "--format", "html").stdout


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("image,x,y", [(image, x / 80, y / 60) for image, x, y in ROWS], "fractions"),
        ("image,x,y", [(image, 5 * x, y) for image, x, y in ROWS], "Only 4 of the 24"),
        ("image,x,y", [("none.png", 5, 5)], "not found"),
        ("image,x,y", [("dark/0.png", "left", 5)], "line 2"),
        ("image,x,y,x2,y2", ROWS, "which columns hold the box"),
    ],
)
def test_points_that_cannot_be_fixations_are_refused(gaze, header, rows, message):
    assert message in gaze(header, rows=rows, code=1).stderr


def test_a_photo_with_no_fixation_inside_is_left_out(xaiwsol, gaze):
    gaze(rows=[*ROWS[2:], ("dark/0.png", 99, 99)])
    assert {(r["images"], r["without_objects"]) for r in xaiwsol.json("score")} == {(11, 1)}


def test_fixations_lie_on_the_photo_as_it_is_shown(xaiwsol, gaze):
    gaze()
    expected, exif = xaiwsol.json("score"), Image.Exif()
    exif[274] = 6
    Image.open("photos/dark/5.png").rotate(90, expand=True).save("photos/dark/5.png", exif=exif)
    gaze()
    assert xaiwsol.json("score") == expected


def test_visual_words_are_judged_by_gaze_and_not_by_a_network(xaiwsol, gaze):
    gaze()
    xaiwsol("bovw-train", "photos", "--classifier", "linear-svm", "-o", "m.bovw")
    xaiwsol("bovw-visualize", "m.bovw", "photos", "--annotations", "gaze.csv")
    assert [record["images"] for record in xaiwsol.json("report", "m")] == [6]
    assert "no network" in xaiwsol("score", "m", "--metric", "road", code=1).stderr
