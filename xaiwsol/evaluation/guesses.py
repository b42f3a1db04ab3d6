"""How the model's likeliest classes compare with the labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xaiwsol.data.classes import Classes
from xaiwsol.data.samples import Sample
from xaiwsol.evaluation.outcomes import NOT_IN_TOP5

GUESSES = "top class", "top five"  # what the Top-k metrics need


class Guesses(NamedTuple):
    ranks: np.ndarray
    top1_accuracy: float | None
    top5_accuracy: float | None
    lacks: dict[str, str]  # "top class" or "top five", with the reason


def judge_guesses(
    samples: Sequence[Sample],
    top5: Sequence[Sequence[int]],
    classes: Classes | None,
    target: int | str | None,
    imported: bool,
) -> Guesses:
    labels = {label for sample in samples for label in sample.labels} or {""}
    meanings = {label: classes.meanings(label) if classes else [] for label in labels}
    if unknown := sorted(label for label, meant in meanings.items() if len(meant) != 1):
        reason = (
            f"the label '{unknown[0]}' is not one class of its model (see --labels)"
            if unknown[0]
            else "a sample has no label"
        )
        reason = reason if classes else "it has no predictions"
        return Guesses(np.zeros(0, np.uint8), None, None, dict.fromkeys(GUESSES, reason))

    ranks = []
    of_image: dict[str, int] = {}
    for sample, guesses in zip(samples, top5, strict=True):
        wanted = [meanings[label][0] for label in sample.labels]
        ranks.append(
            next((rank for rank, guess in enumerate(guesses) if guess in wanted), NOT_IN_TOP5)
        )
        of_image[sample.image] = min(ranks[-1], of_image.get(sample.image, NOT_IN_TOP5))
    top1, in_top5 = (
        100 * sum(rank < best for rank in of_image.values()) / len(of_image) for best in (1, 5)
    )

    lacks = {}
    target = "label" if imported else target
    has_five = all(guesses[-1] >= 0 for guesses in top5) or not imported
    if target != "label":
        lacks["top five"] = "its maps are not the labels' (use --target label)"
    if target not in ("label", "predicted") or any(len(set(s.labels)) > 1 for s in samples):
        lacks = dict.fromkeys(GUESSES, "it needs one class for each sample (use --target label)")
    if not has_five:
        lacks["top five"] = "its predictions name fewer than five classes"
    return Guesses(np.array(ranks, np.uint8), top1, in_top5 if has_five else None, lacks)
