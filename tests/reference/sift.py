"""Dense SIFT from OpenCV, one keypoint at a time."""

import cv2


def describe(gray, ys, xs, bin_width=4):
    # A bin spans 1.5 keypoint sizes, and the default angle, -1, would not be upright.
    points = [cv2.KeyPoint(float(x), float(y), bin_width / 1.5, 0) for y in ys for x in xs]
    return cv2.SIFT_create(sigma=bin_width / 4).compute(gray, points)[1]
