import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.samples import SIZE, write_maps, write_metadata

IDS = [f"{number}.png" for number in range(40)]
BOXES = [(4, 4, 34, 28) if number % 2 else (44, 30, 76, 56) for number in range(40)]
ODD = "=<b>_&%[red]$"


def lit(x0, y0, x1, y1):
    heatmap = np.zeros(SIZE[::-1])
    heatmap[y0:y1, x0:x1] = 1
    return heatmap


@pytest.fixture(autouse=True)
def runs(xaiwsol):
    Path("photos").mkdir()
    for image in IDS:
        Image.new("RGB", SIZE, "tan").save(Path("photos", image))
    good, truth = [lit(*box) for box in BOXES], write_metadata(Path("metadata"), IDS, BOXES)
    faulty = [lit(0, 0, 80, 59)] * 4 + [lit(10, 10, 15, 15), lit(0, 40, 9, 59)] * 3
    maps = {
        "good": good,
        ODD: [*good[:39], good[0]],
        "faulty": [*good[:1], *faulty, *good[11:]],
        "flat": [lit(0, 0, 80, 59)] * 40,
    }
    for name, own in maps.items():
        xaiwsol(
            "import-heatmaps",
            write_maps(Path("maps"), own, IDS),
            "--annotations",
            truth,
            "--images",
            "photos",
            "--name",
            name,
        )


def test_only_differences_that_hold_up_are_marked(xaiwsol):
    records = {
        r["run"]: r for r in xaiwsol.json("report", "--baseline", "good", "--delta", "15,50")
    }
    assert {name: r["significant"] for name, r in records.items()} == {
        "good": None,
        ODD: False,
        "faulty": True,
        "flat": True,
    }
    assert [name for name, r in records.items() if not r["beats_trivial"]] == ["flat"]
    for record in records.values():
        assert record["interval"][0] <= record["value"] <= record["interval"][1]
        assert (
            record["difference_interval"][0]
            <= record["difference"]
            <= record["difference_interval"][1]
        )
    table = xaiwsol("report", "--baseline", "good").stdout
    assert re.search(r"flat +0.00†‡ .* -100.00\*", table) and ODD in table and "\x1b" not in table
    assert all(f"({name})" in table for name in ("center", "whole frame", "noise"))
    assert max(map(len, table.splitlines())) <= 80


def test_misses_are_split_by_cause(xaiwsol):
    records = xaiwsol.json("misses", "faulty", "--against", "good")
    assert [records[0][key] for key in ("hit", "too_large", "too_small", "wrong_place")] == [
        75,
        10,
        7.5,
        7.5,
    ]
    assert {r["name"] for r in records if r["by"] == "image"} == set(IDS[1:11])
    assert sum(r["images"] for r in records if r["by"] == "class") == 40


def test_names_stay_text_in_markdown_and_latex(xaiwsol):
    assert r"| =\<b\>\_\&%\[red\]\$ |" in xaiwsol("report", "--format", "markdown").stdout
    xaiwsol("report", "--by-dataset", "-o", "t.tex")
    assert r"=\textless{}b\textgreater{}\_\&\%{[}red{]}\$ &" in Path("t.tex").read_text()


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_plots(xaiwsol, suffix, start):
    xaiwsol("plot", "curves", "-o", f"c.{suffix}")
    xaiwsol("plot", "boxes", ODD, "--image", "3", "-o", f"b.{suffix}")
    assert all(Path(f"{name}.{suffix}").read_bytes().startswith(start) for name in "cb")


def test_moved_photos_cost_only_the_pictures(xaiwsol):
    expected = str(Path("photos").resolve())
    Path("photos").rename("moved")
    assert expected in xaiwsol("plot", "boxes", "--image", "3", "-o", "b.png", code=1).stderr
    assert expected in xaiwsol("report", "-o", "r.html").stderr
    assert "100.00" in Path("r.html").read_text() and "<img" not in Path("r.html").read_text()
    assert str(Path.cwd()) not in Path("r.html").read_text()
    xaiwsol("report", "-o", "r.html", "--images", "moved")
    assert "<img" in Path("r.html").read_text() and expected not in Path("r.html").read_text()


def load(xaiwsol, name, maps, ids=IDS, truth="metadata"):
    maps = write_maps(Path("imports", name), maps, ids)
    xaiwsol("import-heatmaps", maps, "--annotations", truth, "--name", name)


def test_constant_maps_are_counted_and_named(xaiwsol, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    load(xaiwsol, "blank", [lit(*box) * (row >= 2) for row, box in enumerate(BOXES)])
    for command in ("score", "report", "misses", "report --by-dataset --format latex"):
        text = xaiwsol(*command.split(), "blank").stdout
        assert "2 of 40 maps are constant, and mark nothing: 0.png, 1.png" in text
    assert xaiwsol.json("report", "blank")[0]["constant_maps"] == 2
    overall, *others = xaiwsol.json("misses", "blank")
    assert (overall["constant"], overall["wrong_place"]) == (5, 0)
    assert [r["name"] for r in others if r["by"] == "constant"] == ["0.png", "1.png"]


def test_the_same_photos_pair_in_any_folders(xaiwsol):
    ids = [f"{99 - number}/{image}" for number, image in enumerate(IDS)]
    maps = [
        np.load(f"maps/{image}.npy") if row % 3 else lit(*BOXES[row])
        for row, image in enumerate(IDS)
    ]
    load(xaiwsol, "here", maps)
    load(xaiwsol, "there", maps, ids, write_metadata(Path("nested"), ids, BOXES))
    here, there = xaiwsol.json("report", "here", "there", "--baseline", "faulty")[:2]
    assert there["difference_interval"] == here["difference_interval"] != [0, 0]
    assert not [r for r in xaiwsol.json("misses", "here", "--against", "there") if "iou" in r]


def test_photos_of_other_sizes_share_no_pointing_baseline(xaiwsol):
    for name, scale in (("small", 1), ("large", 10)):
        box = ",".join(str(scale * corner) for corner in (10, 10, 45, 45, 100, 100))
        Path("truth.csv").write_text(f"image,x0,y0,x1,y1,width,height\na.png,{box}")
        load(xaiwsol, name, [lit(0, 0, 9, 9)], ["a.png"], "truth.csv")
    words = "report", "small", "large", "--baseline", "small", "--metric"
    records = xaiwsol.json(*words, "pointing")
    assert [(r["center"], r["difference"]) for r in records] == [(100, 0), (0, None)]
    assert [r["difference"] for r in xaiwsol.json(*words, "v1")] == [0, 0]


def test_the_table_by_data_set_keeps_methods_apart_and_shows_the_baseline(xaiwsol):
    good = [lit(*box) for box in BOXES]
    load(xaiwsol, "test/gbp/3", good)
    load(
        xaiwsol, "val/gradcam/3", good[:9], IDS[:9], write_metadata(Path("val"), IDS[:9], BOXES[:9])
    )
    load(xaiwsol, "val/gradcam/4", good[:9], IDS[:9], "val")
    words = "report test val flat --by-dataset --baseline flat --format markdown"
    rows = {
        line.split()[1]: line for line in xaiwsol(*words.split()).stdout.split("\n") if "|" in line
    }
    assert "100.00" in rows["gbp/3"] and "+100.00" in rows["gbp/3"] and "baseline" in rows["flat"]
    assert "+" not in rows["gradcam/3"]
    assert "names 0 runs" in xaiwsol("score", "test", "--tau-from", "val", code=1).stderr


@pytest.mark.parametrize(
    ("words", "option"),
    [
        ("report --baseline good --baseline flat", "--baseline"),
        ("plot boxes --image 1 --image=2 -o b.png", "--image"),
        ("score -w other -w workspace", "--workspace"),
        ("-w other score -w workspace", "--workspace"),
        ("layers --mean nan", "--mean"),
        ("score --tolerance 3", "--tolerance"),
        ("score --metric pointing --delta 30", "--delta"),
        ("report --metric pointing --tau 0.3", "--tau"),
        ("score --metric pointing --tau-step 0.1", "--tau-step"),
        ("score --overwrite", "--overwrite"),
        ("report --images photos", "--images"),
        ("plot curves --tau 0.3 -o c.png", "--tau"),
        ("decisions photos/0.png --layer 3", "--layer"),
        ("attribute photos --method center --layer 3", "--layer"),
        ("attribute photos --method center --check 3", "--check"),
    ],
)
def test_no_option_is_ignored(xaiwsol, words, option):
    assert option in xaiwsol(*words.split(), code=2).stderr
