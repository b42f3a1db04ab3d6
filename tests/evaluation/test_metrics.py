"""What holds for every metric, and what a new one gets without further code."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import xaiwsol
from tests.samples import write_study
from xaiwsol.attribution.batches import MapMaker
from xaiwsol.attribution.probing import Probe, judge_maps
from xaiwsol.data.in_memory import samples_of, samples_with_fixations
from xaiwsol.evaluation.frame import Frame
from xaiwsol.evaluation.intervals import Weights
from xaiwsol.evaluation.judge import Judge
from xaiwsol.evaluation.metrics import METRICS
from xaiwsol.evaluation.metrics.base import BY_THE_MODEL, Metric
from xaiwsol.evaluation.outcomes import Outcomes

COUNT, SIDE = 12, 64
RANDOM = np.random.default_rng(0)
MASKS = np.zeros((COUNT, SIDE, SIDE), bool)
for mask, (x, y) in zip(MASKS, RANDOM.integers(0, 40, (COUNT, 2)), strict=True):
    mask[y : y + 20, x : x + 24] = True
MAPS = np.array([0.3 * mask + cv2.resize(RANDOM.random((5, 5)), mask.shape) for mask in MASKS])
ALL = np.arange(COUNT)


class Offset(Metric):
    """The example of docs/architecture.md."""

    higher_is_better = is_percentage = False

    def judge(self, heatmap, truth):
        y, x = divmod(heatmap.peak, len(heatmap.values))
        middles = (truth.boxes[:, :2] + truth.boxes[:, 2:]) / 2
        return np.hypot(*(middles - (x, y)).T).min()


OFFSET = Offset("offset", "Offset")
every_metric = pytest.mark.parametrize("metric", [*METRICS.values(), OFFSET], ids=lambda m: m.name)


class Brightness(torch.nn.Module):
    """Its first class is the brighter pixels."""

    def forward(self, x):
        return (10 * x.mean((1, 2, 3)) - 1)[:, None] * torch.tensor([1.0, 0])


def judged(metric, maps=MAPS, rows=ALL):
    if metric.needs in BY_THE_MODEL:
        return probed(metric, maps[rows], rows)
    samples = samples_of(len(rows), None, MASKS[rows], None, SIDE)
    if metric.needs == "fixations":
        points = [np.argwhere(mask.T)[::37] for mask in MASKS[rows]]
        samples = samples_with_fixations(len(rows), points, (SIDE, SIDE))
    judge = Judge(samples, SIDE)
    arrays = judge.outcomes(enumerate(maps[rows]), Frame(SIDE), [metric])
    return Outcomes(judge.facts() | arrays | {"rank": rows % 7})


def probed(metric, maps, rows):
    """The model looks at the masks. With shuffled weights, the map would be the mask's opposite."""
    images = MASKS[:, None].astype(np.float32)
    if metric.needs == "method":
        values = np.array([*map(metric.similarity, maps, 1 - images[rows, 0])])
    else:
        maker = MapMaker(Brightness(), torch.from_numpy(images[:1]), [])
        probes = [Probe(partial(images.__getitem__, row), 0, row) for row in rows]
        values = judge_maps(maker, None, probes, maps, [metric], None)[metric.outcome]
    return Outcomes({"image": np.arange(len(rows)), metric.outcome: values})


def value(metric, maps=MAPS, rows=ALL):
    return metric.score(judged(metric, maps, rows)).value


@every_metric
def test_the_order_of_the_samples_and_their_repetition_do_not_matter(metric):
    for rows in (np.random.default_rng(1).permutation(COUNT), np.tile(ALL, 3)):
        assert value(metric, rows=rows) == pytest.approx(value(metric), rel=1e-5)


@every_metric
def test_a_maps_scale_does_not_matter(metric):
    assert value(metric, 1024 * MAPS) == value(metric)


@every_metric
def test_the_truth_beats_its_opposite(metric):
    peaked = np.array([cv2.GaussianBlur(1.0 * mask, (0, 0), 4) + 5 * mask for mask in MASKS])
    sign = 1 if metric.higher_is_better else -1
    assert sign * value(metric, peaked) > sign * value(metric, -peaked)


@every_metric
def test_a_constant_map_has_a_score(metric):
    assert np.isfinite(value(metric, 0 * MAPS))


@every_metric
def test_weights_mean_repeated_samples(metric):
    outcomes, counts = judged(metric), np.array([np.ones(COUNT), ALL % 3], np.uint8)
    if hasattr(metric, "tau"):
        metric = metric.at_best_tau_of(outcomes)
    expected = value(metric), value(metric, rows=ALL.repeat(counts[1]))
    assert metric.reduce(outcomes, Weights(counts, ALL, counts.sum(1))) == pytest.approx(
        expected, rel=1e-5
    )


@every_metric
def test_the_interval_holds_the_score_and_a_run_does_not_differ_from_itself(metric):
    outcomes = judged(metric)
    estimate = metric.estimate(outcomes, value(metric), metric.resamples(outcomes))
    low, high = estimate.interval()
    assert low <= value(metric) <= high and low < high
    assert estimate.minus(estimate).value == 0 and estimate.minus(estimate).p_value() == 1


def test_a_new_metric_gets_everything_and_is_judged_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_study()
    ws = xaiwsol.Workspace("workspace")
    ws.import_heatmaps("maps", annotations="metadata", name="mine")
    ws.attribute("photos", annotations="metadata", method="noise", name="other")
    before = ws.report().records()

    monkeypatch.setitem(METRICS, "offset", OFFSET)
    options = {"metric": "offset,v2", "baseline": "other/noise"}
    records = ws.report(**options, output="table.tex").records()
    mine = next(r for r in records if (r["run"], r["metric"]) == ("mine", "offset"))
    assert mine["interval"][0] < mine["value"] < mine["interval"][1] and mine["difference"] < 0
    assert mine["center"] < mine["value"] < mine["noise"] and not mine["beats_trivial"]
    assert "Offset" in Path("table.tex").read_text()

    monkeypatch.delattr(Judge, "outcomes")
    assert ws.report(**options).records() == records and ws.report().records() == before
    for format in ("csv", "markdown", "html"):
        assert "offset" in ws.report(**options, format=format).text().lower()
