import cv2
import numpy as np
import pytest

from tests.reference import boxes as reference
from xaiwsol.data.samples import Sample
from xaiwsol.evaluation.contours import contour_boxes
from xaiwsol.evaluation.frame import Frame
from xaiwsol.evaluation.judge import Judge
from xaiwsol.evaluation.metrics import METRICS, choose_metrics
from xaiwsol.evaluation.outcomes import Outcomes


def judged(samples, maps):
    judge = Judge(samples, 224)
    return Outcomes(judge.facts() | judge.outcomes(maps, Frame(normalize="none"), [METRICS["v2"]]))


def noise(rng, shape):
    return rng.integers(0, 256, shape)


def ties(rng, shape):
    return rng.choice([0, 0, 1, 90, 255], shape)


def sparse(rng, shape):
    return rng.integers(0, 256, shape) * (rng.random(shape) < 0.15)


def smooth(rng, shape):
    return cv2.resize(rng.random((5, 5)) * 255, shape[::-1], interpolation=cv2.INTER_CUBIC)


def rings(rng, shape):
    """Nested, touching and equal shapes, some over the edge."""
    levels = np.zeros(shape, np.uint8)
    for _ in range(rng.integers(1, 8)):
        x, y, radius = map(int, (*rng.integers(0, max(shape), 2), rng.choice([1, 2, 2, 5, 9])))
        level, thickness = int(rng.choice([0, 60, 200, 200])), int(rng.choice([-1, 1, 1, 2]))
        if rng.random() < 0.5:
            cv2.circle(levels, (x, y), radius, level, thickness)
        else:
            cv2.rectangle(levels, (x, y), (x + radius, y + radius), level, thickness)
    return levels


def terraces(rng, shape):
    return smooth(rng, shape) // 40 * 40 + rng.choice([0, 0, 0, 20], shape)


@pytest.mark.parametrize("draw", [noise, ties, sparse, smooth, rings, terraces])
def test_boxes_equal_opencvs_at_every_threshold(draw):
    rng = np.random.default_rng(0)
    for _ in range(60):
        levels = draw(rng, tuple(rng.integers(1, 32, 2))).clip(0, 255).astype(np.uint8)
        largest, spans = contour_boxes(levels)
        for threshold in {0, 255, *rng.integers(0, 256, 40).tolist()}:
            boxes, index = reference.boxes_at(levels, threshold)
            alive = spans[(spans[:, 4] <= threshold) & (threshold < spans[:, 5]), :4]
            assert sorted(alive.tolist()) == sorted(boxes.tolist())
            assert largest[threshold, :4].tolist() == boxes[index].tolist()


def test_every_iou_equals_wsolevaluations(data):
    expected = np.load(data / "expected/box-iou.npz")
    maps = np.minimum((expected["levels"] + 0.5) / 255, 1)
    samples = [Sample("", (224, 224), (tuple(box),)) for box in expected["truth"].reshape(-1, 4)]
    outcomes = judged(samples, enumerate(maps))
    thresholds = (reference.TAUS * outcomes["top"][:, None]).astype(int)
    for rule in ("largest", "all"):
        whole_percent = (expected[f"iou_{rule}"][..., None] >= np.arange(1, 101) / 100).sum(-1)
        assert (np.take_along_axis(outcomes[f"iou_{rule}"], thresholds, 1) == whole_percent).all()


@pytest.mark.parametrize("step", [0.01, 0.003, 0.25])
def test_metrics_equal_the_slow_loop(step):
    rng = np.random.default_rng(1)
    maps = [reference.in_frame(rng.random((n, n))) * rng.choice([1, 0.4, 0]) for n in range(2, 14)]
    truths = [np.sort(rng.integers(0, 225, (n % 3 + 1, 2, 2)), 1).reshape(-1, 4) for n in range(12)]
    samples = [Sample("", (224, 224), tuple(map(tuple, truth))) for truth in truths]
    outcomes = judged(samples, enumerate(maps))
    taus, deltas = np.arange(0, 1, step), (7, 29, 57)
    expected = reference.hit_curves(maps, truths, deltas, taus)
    for metric, rule in (("v2", "all"), ("v2.1", "largest")):
        score = choose_metrics([metric], deltas, step)[0].score(outcomes)
        for part in score.deltas:
            curve = expected[rule, part.delta]
            assert part.curve.tolist() == curve.tolist()
            assert (part.hits, part.tau) == (curve.max(), pytest.approx(taus[curve.argmax()]))
        assert score.value == pytest.approx(
            np.mean([expected[rule, d].max() for d in deltas]) / 0.12
        )


def test_a_fixed_tau_means_the_grids_float():
    # int(0.57 * 100) is 56, but the grid's 57th float gives 57.
    heatmap = np.full((224, 224), 57.5 / 255)
    heatmap[:50, :50] = 100.5 / 255
    outcomes = judged([Sample("", (224, 224), ((0, 0, 50, 50),))], [(0, heatmap)])
    assert METRICS["v1"].score(outcomes).deltas[0].tau == 0.57
    below, at = (choose_metrics(["v1"], tau=tau)[0] for tau in (0.565, 0.57))
    assert (below.score(outcomes).value, at.score(outcomes).value) == (0, 100)


def test_framing_equals_the_definition():
    rng = np.random.default_rng(2)
    for shape in [(7, 7), (224, 224), (300, 41), (1, 5)]:
        raw = rng.normal(size=shape).astype(np.float32)
        assert (Frame().heatmap(raw) == reference.in_frame(raw)).all()
    assert not Frame().heatmap(np.full((7, 7), 0.3)).any()
