import cv2
import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.metrics import average_precision_score
from sklearn.metrics.pairwise import additive_chi2_kernel, chi2_kernel
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from tests.reference import sift as reference
from xaiwsol.bovw import fitting
from xaiwsol.bovw.boosting import boosted
from xaiwsol.bovw.precision import average_precision, precision_at_counts
from xaiwsol.bovw.presets import CLASSIFIERS, PRESETS
from xaiwsol.bovw.sift import Grid, describe
from xaiwsol.bovw.words import Words, histograms


@pytest.mark.parametrize("bin_width", [4, 6, 8])
def test_sift_equals_opencvs(bin_width):
    rng = np.random.default_rng(bin_width)
    for coarse in (5, 20, 60):
        gray = cv2.resize(
            rng.integers(0, 256, (coarse, coarse), np.uint8), tuple(rng.integers(32, 70, 2))
        )
        grid = Grid.over(gray.shape, 6, bin_width)
        plain = describe(gray, grid, root=False)
        expected = reference.describe(gray, grid.ys, grid.xs, bin_width)
        np.testing.assert_allclose((512 * plain).clip(0, 255), expected, atol=0.6)
        rooted = np.sqrt(plain / plain.sum(1, keepdims=True))
        np.testing.assert_allclose(describe(gray, grid, root=True), rooted, atol=1e-5)


def test_a_flat_photo_has_zero_descriptors():
    assert not describe(np.full((30, 30), 201, np.uint8), Grid.over((30, 30), 6, 4), True).any()


def test_a_pixel_takes_the_greatest_sum_over_cells_that_covers_it():
    rng, preset, shape = np.random.default_rng(0), PRESETS["best"], (48, 64)
    grids = [Grid.over(shape, preset.step, width) for width in preset.bins]
    words = Words(shape, grids, rng.integers(0, preset.words, sum(g.size for g in grids)), preset)
    weights, expected = rng.normal(size=(21, preset.words)), np.full(shape, -np.inf)
    places = [(y, x, grid.reach) for grid in grids for y in grid.ys for x in grid.xs]
    for word, (y, x, reach) in zip(words.words, places, strict=True):
        cells = 0, 1 + y // 24 * 2 + x // 32, 5 + y // 12 * 4 + x // 16
        window = expected[y - reach : y + reach, x - reach : x + reach]
        np.maximum(window, weights[cells, word].sum(), out=window)
    np.testing.assert_allclose(
        words.heatmap(words.importances(weights.ravel())), expected, rtol=1e-6
    )


def test_average_precision_equals_scikit_learns():
    rng = np.random.default_rng(0)
    for _ in range(50):
        truth, scores = np.r_[True, rng.random(30) < 0.3], rng.integers(0, 8, 31).astype(float)
        assert average_precision(truth, scores) == pytest.approx(
            average_precision_score(truth, scores)
        )


def test_equal_counts_remove_the_effect_of_prevalence():
    rng = np.random.default_rng(0)
    positives, negatives = rng.normal(1, 1, 4000), rng.normal(0, 1, 2000)
    many, few = (
        precision_at_counts(p, negatives, (500, 2000)) for p in (positives, positives[:500])
    )
    assert abs(many - few) < 0.05 < precision_at_counts(positives, negatives, (4000, 2000)) - many


@pytest.fixture(scope="module")
def fitted():
    rng, y = np.random.default_rng(0), np.arange(90) % 3 == 0
    counts = rng.poisson(3 + 2 * y[:, None] * rng.random(12), (90, 12)).astype(np.uint16)
    return (
        histograms(counts[:60]),
        y[:60],
        histograms(counts[60:]),
        fitting.fit_class(counts[:60], y[:60], CLASSIFIERS, False, 5),
    )


@pytest.mark.parametrize(
    ("name", "estimator", "grid"),
    [
        ("linear-svm", SVC(kernel="linear"), {"C": fitting.COSTS}),
        ("random-forest", RandomForestClassifier(random_state=5), {"n_estimators": fitting.TREES}),
    ],
)
def test_tuning_and_predictions_equal_a_grid_search(fitted, name, estimator, grid):
    x, y, unseen, detectors = fitted
    folds = StratifiedKFold(3, shuffle=True, random_state=5)
    search = GridSearchCV(estimator, grid, scoring="average_precision", cv=folds).fit(x, y)
    assert list(detectors[name].setting.values()) == list(search.best_params_.values())
    assert detectors[name].validation_precision == pytest.approx(search.best_score_)
    expected = (
        search.predict_proba(unseen)[:, 1] if "forest" in name else search.decision_function(unseen)
    )
    np.testing.assert_allclose(
        detectors[name].classifier.scores(unseen),
        expected,
        atol=1e-9 if "svm" not in name else 1e-3,
    )


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("depth", [1, 2])
def test_boosting_equals_scikit_learns(seed, depth):
    """On so many samples that no two splits are equally good."""
    rng = np.random.default_rng(seed)
    x = rng.poisson(rng.uniform(0.5, 30, 6), (1200, 6)).astype(np.float32) / 64
    y = x[:, 0] * x[:, 1] / (x[:, 0] * x[:, 1]).mean() + rng.normal(0, 0.5, 1200) > 1
    ours = boosted(x[:1000], y[:1000], seed, 12, depth)
    tree = DecisionTreeClassifier(max_depth=depth)
    theirs = AdaBoostClassifier(tree, n_estimators=12).fit(x[:1000], y[:1000])
    np.testing.assert_allclose(ours.scores(x[:1000]), theirs.decision_function(x[:1000]), atol=1e-9)
    np.testing.assert_allclose(ours.impurity_decrease, theirs.feature_importances_, atol=1e-9)


def test_boosting_stops_at_a_perfect_split_and_survives_none():
    x, y = np.arange(8, dtype=np.float32)[:, None], np.arange(8) > 3
    assert boosted(x, y, 0, 50, 2).scores(x).tolist() == [-2] * 4 + [2] * 4
    assert len(boosted(0 * x, y, 0, 50, 2).roots) == 1


def test_the_chi2_svm_equals_scikit_learns_and_its_shares_sum_to_the_decision(fitted):
    x, y, unseen, detectors = fitted
    gamma, classifier = -60 * 59 / additive_chi2_kernel(x).sum(), detectors["chi2-svm"].classifier
    svm = SVC(C=detectors["chi2-svm"].setting["cost"], kernel="precomputed").fit(
        chi2_kernel(x, gamma=gamma), y
    )
    scores = classifier.scores(unseen)
    np.testing.assert_allclose(
        scores, svm.decision_function(chi2_kernel(unseen, x, gamma)), atol=1e-3
    )
    shares = [classifier.importances(h) @ (h - classifier.baseline) for h in unseen]
    np.testing.assert_allclose(
        shares, scores - classifier.scores(classifier.baseline[None]), atol=1e-3
    )
