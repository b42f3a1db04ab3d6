from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import xaiwsol
from tests.samples import write_study
from xaiwsol.errors import InputError


def square(side=224, value=1.0):
    heatmap = np.zeros((side, side))
    heatmap[: side // 2, : side // 2] = value
    return heatmap


def test_maps_and_boxes_meet_in_the_frame():
    boxes = [[0, 0, 500, 200], [[900, 300, 999, 399], [0, 0, 500, 200]], [600, 250, 999, 399]]
    scores = xaiwsol.score([square(14, -1) + 5 * square(14)] * 3, boxes, (1000, 400))
    assert list(scores) == ["v1", "v2", "v2.1"]
    assert [part.hits for part in scores["v2"].deltas] == [2, 2, 2]
    assert scores["v1"].value == pytest.approx(200 / 3)


@pytest.mark.parametrize(
    ("maps", "boxes", "options", "message"),
    [
        ([square()], [[0, 0, 400, 300]], {}, "Give the photos' sizes"),
        ([np.ones((150, 200))], [[0, 0, 90, 90]], {}, "photos' sizes"),
        ([square()], [[0, 0, 0.5, 0.5]], {}, "fractions"),
        ([square()], [[50, 0, 10, 30]], {}, "inverted"),
        ({"gradcam/4": [square()]}, [[0, 0, 9, 9]], {}, "one run's maps"),
        ([square()], [[]], {}, "one or more boxes"),
        ([square()] * 2, [[0, 0, 9, 9]], {}, "2 heatmaps"),
        ([square(value=np.nan)], [[0, 0, 9, 9]], {}, "Heatmap 0 holds NaN"),
        ([square(), square(value=2)], [[0, 0, 9, 9]] * 2, {}, "two kinds"),
        ([square()], [[0, 0, 9, 9]], {"delta": 0.5}, "whole percentage"),
        ([square()], [[0, 0, 0.5, 0.5]], {"sizes": (1, 1), "metric": "pointing"}, "every peak"),
        ([square()], [[0, 0, 9, 9]], {"tolerance": 5}, "does not apply"),
        ([square()], [[0, 0, 9, 9]], {"frame": 10**6}, "from 16 to 4096"),
    ],
)
def test_what_would_give_a_wrong_score_is_refused(maps, boxes, options, message):
    with pytest.raises(InputError, match=message):
        xaiwsol.score(maps, boxes, **options)


def test_maps_that_were_never_normalised_are_not_scored_as_they_are():
    heatmap = np.zeros((224, 224))
    heatmap[50:150, 50:150] = 1e-4  # it sums to 1
    for maps in ([heatmap] * 2, [heatmap, heatmap - 1e-5]):
        assert xaiwsol.score(maps, [[50, 50, 150, 150]] * 2)["v2"].value == 100


def test_scores_in_memory_equal_those_of_a_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_study()
    ws = xaiwsol.Workspace("workspace")
    Path("photos").rename("images")
    ws.import_heatmaps("maps", annotations="masks", images="images", name="run")
    masks = [np.array(Image.open(f"masks/{image}.png")) for image in ws["run"]]
    scores = xaiwsol.score([*ws["run"].values()], masks=masks, metric="v2,pxap,pointing")
    stored = [r for r in ws.report(metric=list(scores)).records() if r["run"] == "run"]
    assert len(stored) == 3
    for record in stored:
        assert scores[record["metric"]].value == record["value"]
        assert scores[record["metric"]].interval == pytest.approx(record["interval"], abs=1.5)
    assert "PxAP" in repr(scores) and scores.records()[0]["metric"] == "v2"


@pytest.mark.parametrize("mask", [square() + np.eye(224), np.ones((3, 9, 9))])
def test_a_mask_with_two_readings_is_refused(mask):
    with pytest.raises(InputError, match="mask == 1"):
        xaiwsol.score([square()], masks=[mask])
