"""MaxBoxAcc the slow, obvious way: one OpenCV contour search for each threshold."""

import cv2
import numpy as np

TAUS = np.arange(0, 1, 0.01)


def in_frame(raw, side=224):
    if raw.min() == raw.max():
        return np.zeros((side, side))
    resized = cv2.resize(raw.astype(np.float64), (side, side), interpolation=cv2.INTER_CUBIC)
    return (resized - resized.min()) / (resized.max() - resized.min())


def boxes_at(levels, threshold):
    """Every contour's box, and the index of the largest contour."""
    _, mask = cv2.threshold(levels, threshold, 255, cv2.THRESH_BINARY)
    contours, _ = cv2.findContours(mask, cv2.RETR_TREE, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return np.zeros((1, 4), int), 0
    boxes = np.array([cv2.boundingRect(contour) for contour in contours])
    boxes[:, 2:] = np.minimum(boxes[:, :2] + boxes[:, 2:], np.array(levels.shape[::-1]) - 1)
    return boxes, int(np.argmax([cv2.contourArea(contour) for contour in contours]))


def area(boxes):
    return np.maximum(boxes[..., 2:] - boxes[..., :2] + 1, 0).prod(axis=-1)


def iou_percent(levels, truth, thresholds):
    """The best IoU at each threshold, by the rule `largest` and by the rule `all`."""
    found = [boxes_at(levels, int(threshold)) for threshold in thresholds]
    boxes, truth = np.concatenate([boxes for boxes, _ in found])[:, None], np.array(truth)[None]
    corners = np.maximum(boxes, truth)[..., :2], np.minimum(boxes, truth)[..., 2:]
    shared = area(np.concatenate(corners, axis=-1))
    iou = (100 * shared // (area(boxes) + area(truth) - shared)).max(axis=1)
    starts = np.cumsum([0] + [len(boxes) for boxes, _ in found[:-1]])
    return {
        "largest": iou[starts + [largest for _, largest in found]],
        "all": np.maximum.reduceat(iou, starts),
    }


def hit_curves(maps, truths, deltas=(30, 50, 70), taus=TAUS):
    """`{(rule, δ): hits at each τ}` for maps that are in the frame."""
    curves = {(rule, d): np.zeros(len(taus), int) for rule in ("largest", "all") for d in deltas}
    for heatmap, truth in zip(maps, truths, strict=True):
        levels = (heatmap * 255).astype(np.uint8)
        iou = iou_percent(levels, truth, taus * levels.max())
        for rule, delta in curves:
            curves[rule, delta] += iou[rule] >= delta
    return curves
