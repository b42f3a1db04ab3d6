"""Every metric by name. A new one is a file in this package and a line in `METRICS`."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from xaiwsol.arguments import number, numbers
from xaiwsol.errors import UsageError, unknown
from xaiwsol.evaluation.metrics import faithfulness, gaze, masks
from xaiwsol.evaluation.metrics.base import Metric
from xaiwsol.evaluation.metrics.boxes import BoxAccuracy
from xaiwsol.evaluation.metrics.pointing import TOLERANCE, Pointing
from xaiwsol.evaluation.outcomes import TAU_STEP

METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        BoxAccuracy("v1", "V1", "largest", (50,)),
        BoxAccuracy("v2", "V2", "all", (30, 50, 70)),
        BoxAccuracy("v2.1", "V2.1", "largest", (30, 50, 70)),
        BoxAccuracy("top1-loc", "Top-1 Loc", "largest", (50,), within=1),
        BoxAccuracy("top5-loc", "Top-5 Loc", "largest", (50,), within=5),
        Pointing("pointing", "Pointing"),
        masks.PixelPrecision("pxap", "PxAP"),
        masks.Energy("energy", "Energy"),
        masks.SamplePrecision("ap", "AP"),
        masks.Dice("dice", "Dice"),
        masks.MeanIou("miou", "mIoU"),
        masks.PixelAccuracy("pixel-acc", "Pixel accuracy"),
        faithfulness.Deletion("deletion", "Deletion"),
        faithfulness.Insertion("insertion", "Insertion"),
        faithfulness.Road("road", "ROAD"),
        faithfulness.AverageDrop("average-drop", "Average drop"),
        faithfulness.Randomization("randomization", "Randomisation"),
        gaze.ScanpathSaliency("nss", "NSS"),
        gaze.FixationAuc("auc", "AUC"),
        gaze.FixationCorrelation("cc", "CC"),
    )
}
USUAL = "v1", "v2", "v2.1", "pxap", "nss", "auc", "cc"
FINEST_STEP = 0.0001


def choose_metrics(
    names: Sequence[str],
    delta: Any = (),
    tau_step: float = TAU_STEP,
    tau: float | None = None,
    tolerance: float = TOLERANCE,
) -> list[Metric]:
    """The metrics, each with those options that it has a field for. An unused one is refused."""
    options: dict[str, Any] = {}
    if deltas := numbers("--delta", delta):
        if wrong := [value for value in deltas if value not in range(1, 101)]:
            raise UsageError(
                f"δ is a whole percentage from 1 to 100, such as 50, not {wrong[0]:g}."
            )
        options["delta"] = tuple(sorted(set(map(int, deltas))))
    if tau_step != TAU_STEP:
        options["tau_step"] = number("--tau-step", tau_step, FINEST_STEP, below=1)
    if tau is not None:
        options["tau"] = number("--tau", tau, 0, below=1)
    if tolerance != TOLERANCE:
        options["tolerance"] = number("--tolerance", tolerance, 0)
    chosen, unused = [], set(options)
    for name in dict.fromkeys(name.lower() for name in names):
        if name not in METRICS:
            raise unknown("metric", name, METRICS)
        taken = options.keys() & {field.name for field in fields(METRICS[name])}
        chosen.append(replace(METRICS[name], **{key: options[key] for key in taken}))
        unused -= taken
    if unused:
        raise not_applicable(f"--{min(unused).replace('_', '-')}", names)
    return chosen


def not_applicable(option: str, names: Sequence[str]) -> UsageError:
    return UsageError(
        f"{option} does not apply to {', '.join(names)}. Leave it out, or choose another --metric."
    )
