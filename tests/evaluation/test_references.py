"""The metrics of masks, fixations and models against slow and obvious versions."""

import cv2
import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score, jaccard_score, roc_auc_score

import xaiwsol
from tests.reference import faithfulness
from tests.reference.boxes import in_frame
from tests.samples import tiny_resnet
from xaiwsol.data.masks import pack
from xaiwsol.data.samples import Sample
from xaiwsol.evaluation.frame import Frame
from xaiwsol.evaluation.imputation import filled_in
from xaiwsol.evaluation.judge import Judge
from xaiwsol.evaluation.metrics import METRICS, choose_metrics
from xaiwsol.evaluation.metrics import faithfulness as metrics
from xaiwsol.evaluation.outcomes import Outcomes

RANDOM = np.random.default_rng(0)
MAPS = [
    RANDOM.normal(size=(7, 7)),
    RANDOM.integers(0, 3, (224, 224)).astype(float),  # ties
    -RANDOM.random((30, 9)) - 1,
    np.full((5, 5), 2.0),
    np.pad([[1.0]], (100, 123)),
]
FRAMED = [in_frame(raw) if np.ptp(raw) else np.zeros((224, 224)) for raw in MAPS]


def blobs(share):
    return cv2.resize(RANDOM.random((6, 6)), (224, 224)) > 1 - share


@pytest.mark.parametrize("options", [{}, {"tau_step": 0.05}, {"tau": 0.355}])
def test_metrics_of_masks(options):
    truths = [(mask := blobs(0.45), blobs(0.3) & ~mask) for _ in MAPS]
    samples = [Sample("", (9, 9), ((0, 0, 1, 1),), mask=pack(*truth)) for truth in truths]
    chosen = choose_metrics(["energy", "ap", "dice", "miou", "pixel-acc"], **options)
    judge = Judge(samples, 224)
    outcomes = Outcomes(judge.facts() | judge.outcomes(enumerate(MAPS), Frame(), chosen))

    taus = np.arange(0, 1, options.get("tau_step", 0.01))
    energy, precision, dice, pooled = [], [], [], []
    for raw, framed, (mask, ignored) in zip(MAPS, FRAMED, truths, strict=True):
        positive = cv2.resize(raw, (224, 224), interpolation=cv2.INTER_CUBIC).clip(0)[~ignored]
        h, m = framed[~ignored], mask[~ignored]
        energy.append(positive[m].sum() / (positive.sum() or 1))
        precision.append(average_precision_score(m, np.digitize(h, [*taus, 1])))
        cuts = [h >= tau for tau in ([options["tau"]] if "tau" in options else taus)]
        dice.append([2 * (cut & m).sum() / (cut.sum() + m.sum()) for cut in cuts])
        pooled.append((m, h > h.mean()))
    true, said = np.hstack(pooled)
    expected = [np.mean(energy), np.mean(precision), np.mean(dice, 0).max()]
    expected += [jaccard_score(true, said, average="macro"), np.mean(true == said)]
    assert [metric.score(outcomes).value / 100 for metric in chosen] == pytest.approx(expected)


def test_energy_takes_the_union_of_the_boxes():
    boxes = [[[0, 0, 9, 9], [5, 5, 14, 14], [214, 214, 224, 224]]]
    score = xaiwsol.score([np.ones((7, 7))], boxes, metric="energy")["energy"]
    assert score.value == pytest.approx(100 * 275 / 224**2)


@pytest.mark.parametrize("row", range(len(MAPS)))
def test_metrics_of_fixations(row):
    points = np.random.default_rng(row).random((40, 2)).repeat(2, 0)[3:] * (800, 600)
    points[0] = 799.99, 0
    scores = xaiwsol.score([MAPS[row]], sizes=(800, 600), fixations=[points])
    heatmap, (x, y) = FRAMED[row], (points * 224 / (800, 600)).astype(int).T
    np.add.at(counts := np.zeros((224, 224)), (y, x), 1)
    density = gaussian_filter(counts, 7, mode="constant")
    is_fixation = np.arange(len(x) + heatmap.size) < len(x)
    expected = {"nss": 0, "auc": 100 * roc_auc_score(is_fixation, [*heatmap[y, x], *heatmap.flat])}
    expected["cc"] = np.corrcoef(heatmap.flat, density.flat)[0, 1] if heatmap.any() else 0
    if heatmap.any():
        expected["nss"] = (heatmap[y, x].mean() - heatmap.mean()) / heatmap.std()
    assert {name: score.value for name, score in scores.items()} == pytest.approx(expected)


def test_holes_are_filled_as_by_a_direct_solver():
    random = np.random.default_rng(0)
    for _ in range(40):
        shape = random.integers(2, 70, 2)
        field = cv2.resize(random.random((random.choice([2, 6, 70]),) * 2), shape[::-1])
        holes = field < np.quantile(field, random.choice([0.2, 0.8, 0.99]))
        image = random.normal(size=(2, *shape)).astype(np.float32) + 3 * field.astype(np.float32)
        assert abs(filled_in(image, holes) - faithfulness.filled_in(image, holes)).max() < 2e-3


@pytest.mark.parametrize("size", [(224, 224), (40, 72)])
def test_metrics_that_perturb_the_input(size, device, monkeypatch):
    monkeypatch.setattr(metrics, "_ROAD_NOISE", 0)
    model, names = tiny_resnet(), ["deletion", "insertion", "road", "average-drop"]
    model.fc.weight.data *= 3  # so that the probabilities move
    image = torch.randn(3, *size, generator=torch.Generator().manual_seed(0))
    for row in range(len(MAPS)) if size[0] < 99 else [1]:
        explain = xaiwsol.Explainer(model, lambda *_, row=row: MAPS[row][None], device=device)
        scores = explain.score(image, row, metric=names)["lambda"]
        heatmap = cv2.resize(FRAMED[row], size[::-1])
        expected = faithfulness.judged(model, image.numpy(), heatmap, row)
        assert {n: scores[n].value / 100 for n in names} == pytest.approx(expected, abs=2e-5)


def test_similarity_is_spearmans():
    similarity = METRICS["randomization"].similarity
    assert similarity(*FRAMED[:2]) == pytest.approx(spearmanr(*map(np.ravel, FRAMED[:2]))[0])
    assert similarity(FRAMED[0], FRAMED[3]) == 0


@pytest.mark.parametrize(
    ("folder", "truth", "expected"),
    [
        ("osie-100", "fixations.csv", {"nss": 0.8352, "auc": 74.242, "cc": 0.2912}),
        ("ecssd-40", "masks", {"energy": 30.157, "ap": 61.634, "dice": 56.871}),
        ("ecssd-40", "masks", {"miou": 48.687, "pixel-acc": 67.697}),
    ],
)
def test_the_centre_on_real_data(data, tmp_path, folder, truth, expected):
    ws = xaiwsol.Workspace(tmp_path)
    ws.attribute(data / folder / "images", annotations=data / folder / truth, method="center")
    for record in ws.score(metric=list(expected)).records():
        value = expected.pop(record["metric"])
        assert (
            record["value"]
            == record["center"]
            == pytest.approx(value, abs=6e-5 if value < 1 else 6e-4)
        )
    assert not expected
