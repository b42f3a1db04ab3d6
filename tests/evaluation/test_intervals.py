import numpy as np
import pytest
from scipy.stats import binomtest

from xaiwsol.evaluation.intervals import Resamples, holm
from xaiwsol.evaluation.metrics import METRICS, choose_metrics
from xaiwsol.evaluation.metrics.masks import PIXEL_EDGES, at_or_above
from xaiwsol.evaluation.outcomes import Outcomes

POPULATION = 4000


def simulated(rng, difficulty, skill):
    """A share of the images are hits near a level of their own, which scatters about 128."""
    count = len(difficulty)
    closeness = 1 - abs(np.arange(256) - rng.normal(128, 30, (count, 1))) / 90
    quality = np.clip(skill - difficulty + rng.normal(0, 0.1, count), 0, 1)
    binned, middles = np.zeros((count, 2, len(PIXEL_EDGES)), np.int64), PIXEL_EDGES[::100][:10]
    area = rng.uniform(0.05, 0.6, (count, 1))
    binned[:, 0, :1000:100] = 1000 * (1 - area) * (1 - middles * quality[:, None])
    binned[:, 1, :1000:100] = 1000 * area * (1 + (2 * middles - 1) * quality[:, None])
    return {
        "top": np.full(count, 255, np.uint8),
        "iou_largest": (100 * quality[:, None] * closeness.clip(0)).astype(np.uint8),
        "distance": 30 * (1 - quality),
        "binned": binned,
        "pixels": at_or_above(binned, 0.01),
    }


def drawn(arrays, rows, images=None):
    images = np.arange(len(rows)) if images is None else images
    chosen = {name: array[rows] for name, array in arrays.items()}
    pooled = chosen["binned"].sum(0)
    return Outcomes(chosen | {"image": images, "pixel_image": images, "pooled_pixels": pooled})


@pytest.fixture(scope="module")
def runs():
    rng = np.random.default_rng(0)
    difficulty = rng.random(POPULATION)
    return [simulated(rng, difficulty, skill) for skill in (1.3, 1.2)]


@pytest.mark.parametrize("name", ["v1", "v2.1", "pointing", "pxap"])
@pytest.mark.parametrize(("images", "least", "most"), [(30, 91, 99), (100, 93, 97.5)])
def test_intervals_of_scores_and_differences_cover_the_truth(runs, name, images, least, most):
    rng, metric, trials = np.random.default_rng(0), METRICS[name], 400
    a, b = (metric.score(drawn(run, np.arange(POPULATION))).value for run in runs)
    resamples, covered = metric.resamples(drawn(runs[0], np.arange(images))), np.zeros(2, int)
    for _ in range(trials):
        rows = rng.integers(0, POPULATION, images)
        first, second = (
            metric.estimate(outcomes, metric.score(outcomes).value, resamples)
            for outcomes in (drawn(run, rows) for run in runs)
        )
        (low, high), (lower, higher) = first.interval(), first.minus(second).interval
        covered += low <= a <= high, lower <= a - b <= higher
    for count in covered.tolist():  # so few trials tell the coverage only to about two points
        low, high = binomtest(count, trials).proportion_ci(0.8)
        assert 100 * high >= least and 100 * low <= most, 100 * count / trials


@pytest.mark.parametrize("hits", [0, 7, 40])
def test_a_plain_share_gets_wilsons_interval(hits):
    metric, distance = METRICS["pointing"], 99.0 * (np.arange(40) >= hits)
    outcomes = Outcomes({"distance": distance, "image": np.arange(40)})
    found = metric.estimate(outcomes, 2.5 * hits, metric.resamples(outcomes)).interval()
    expected = binomtest(hits, 40).proportion_ci(method="wilson")
    assert found == pytest.approx(100 * np.array(expected), abs=0.5)


@pytest.mark.parametrize("options", [{}, {"tau": 0.4}, {"tau_step": 0.001}])
def test_the_bootstrap_equals_scoring_each_resample_anew(runs, options):
    (metric,), random = choose_metrics(["v1"], [30], **options), np.random.default_rng(0)
    outcomes = drawn(runs[0], np.arange(60), np.arange(60) // 2)  # two samples a photo
    score = metric.score(outcomes)
    found = metric.estimate(outcomes, score.value, metric.resamples(outcomes))
    kept, anew = metric.at_best_tau_of(outcomes) if metric.tau is None else metric, []
    for value in found.resampled:
        photos = random.integers(0, 30, 30)
        resample = drawn(runs[0], np.concatenate([2 * photos, 2 * photos + 1]))
        if len(anew) < 20:
            assert value == pytest.approx(kept.score(resample).value)
        anew.append(metric.score(resample).value)
    assert found.optimism == pytest.approx(np.mean(anew - found.resampled))


def test_holms_procedure():
    assert holm([0.03, 0.012, 0.016, 0.04]) == [False, True, True, False]
    assert holm([0.04]) == [True]


@pytest.mark.parametrize(("images", "least"), [(30, 91), (100, 93)])
def test_the_interval_of_a_skewed_mean_covers_the_truth(images, least):
    rng, metric, resamples = (
        np.random.default_rng(0),
        METRICS["energy"],
        Resamples(np.arange(images)),
    )
    covered = 0
    for values in rng.beta(0.6, 5.4, (1000, images)):  # as deletion's are; their mean is 0.1
        outcomes = Outcomes({"energy": values, "image": np.arange(images)})
        low, high = metric.estimate(outcomes, 100 * values.mean(), resamples).interval()
        covered += low <= 10 <= high
    assert least <= covered / 10 <= 97.5
