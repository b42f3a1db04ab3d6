"""What one classifier makes of one photo."""

from dataclasses import dataclass

import numpy as np

from xaiwsol.bovw.classifiers import Detector, Trees
from xaiwsol.bovw.presets import Preset
from xaiwsol.bovw.words import Words, histograms


@dataclass(frozen=True)
class Evidence:
    confidence: float
    importances: np.ndarray  # of each descriptor
    heatmap: np.ndarray
    # The paper's picture: only the upper quartile of the words, scaled to [0, 1].
    top: np.ndarray
    top_against: np.ndarray | None  # for an SVM, the same for the negative weights


def explain(words: Words, detector: Detector, whole: Words | None = None) -> Evidence:
    """The confidence in a photo, and where its evidence lies. `words` may be part of a `whole`."""
    histogram = histograms((whole or words).counts())
    of_bins = detector.classifier.importances(histogram)
    importances = words.importances(of_bins)
    possible = _possible(of_bins, words.preset)
    confidence = float(detector.confidences(detector.classifier.scores(histogram[None]))[0])
    heatmap = words.heatmap(importances)
    if isinstance(detector.classifier, Trees):
        return Evidence(confidence, importances, heatmap, _upper_quartile(heatmap, possible), None)
    top = _upper_quartile(heatmap, possible[possible > 0])
    against = _upper_quartile(words.heatmap(-importances), -possible[possible < 0])
    return Evidence(confidence, importances, heatmap, top, against)


def _possible(of_bins: np.ndarray, preset: Preset) -> np.ndarray:
    """The importance of every word in every cell of the finest level."""
    cells = of_bins.reshape(-1, preset.words)
    finest = max(preset.pyramid)
    y, x = np.indices((finest, finest))
    return cells[preset.cells(y, x, finest, finest)].sum(0, float).ravel().astype(np.float32)


def _upper_quartile(heatmap: np.ndarray, values: np.ndarray) -> np.ndarray:
    if not values.any():
        return np.zeros_like(heatmap)
    return np.where(heatmap >= np.quantile(values, 0.75), heatmap / values.max(), np.float32(0))
