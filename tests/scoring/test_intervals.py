import numpy as np
import pytest
from scipy.stats import norm

from xaiwsol.scoring.intervals import Bootstrap, holding_up, interval, p_value
from xaiwsol.scoring.metrics import Variant, measure
from xaiwsol.scoring.outcomes import Outcomes

IMAGES, V1 = 500, Variant.of("v1")


def simulated(rng, difficulty=None):
    """70 % of the images are hits within 40 levels of their own best, which scatters about 128."""
    findable = (rng.random(IMAGES) if difficulty is None else difficulty) < 0.7
    near = abs(np.arange(256) - rng.normal(128, 30, (IMAGES, 1))) < 40
    arrays = {
        "top": np.full(IMAGES, 255, np.uint8),
        "iou_largest": np.uint8(80) * (near & findable[:, None]),
    }
    return Outcomes(arrays.__getitem__)


def test_intervals_cover_the_truth_and_equals_are_seldom_told_apart():
    rng, bootstrap = np.random.default_rng(0), Bootstrap(np.arange(IMAGES))
    truth, covered, told_apart, trials = 70 * (2 * norm.cdf(40 / 30) - 1), 0, 0, 400
    for _ in range(trials):
        difficulty = rng.random(IMAGES)
        runs = simulated(rng, difficulty), simulated(rng, difficulty)
        a, b = (bootstrap.scores(V1, run) for run in runs)
        low, high = interval(a)
        covered += low <= truth <= high
        told_apart += p_value(measure(V1, runs[0]).value - measure(V1, runs[1]).value, a - b) < 0.05
    print(f"covered {covered / trials:.1%}, told apart {told_apart / trials:.1%}")
    assert 0.92 <= covered / trials <= 0.98 and told_apart / trials <= 0.07


@pytest.mark.parametrize("tau", [None, 0.4])
def test_the_bootstrap_equals_scoring_each_resample_anew(tau):
    outcomes, variant = simulated(np.random.default_rng(1)), Variant.of("v2.1", [30, 90], tau=tau)
    images = np.arange(IMAGES) // 2  # two samples an image
    found, random = Bootstrap(images).scores(variant, outcomes), np.random.default_rng(0)
    for value in found[:20]:
        drawn = random.integers(0, IMAGES // 2, IMAGES // 2)
        rows = np.concatenate([2 * drawn, 2 * drawn + 1])
        assert value == pytest.approx(
            measure(variant, Outcomes(lambda name, rows=rows: outcomes[name][rows])).value
        )


def test_holms_procedure():
    assert holding_up([0.03, 0.012, 0.016, 0.04]) == [False, True, True, False]
    assert holding_up([0.04]) == [True]
