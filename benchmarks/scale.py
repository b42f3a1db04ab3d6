"""Each step at 5,000 and at 50,000 images, against ImageNet's validation boxes. Needs 25 GB."""

import contextlib
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from corner_data import NETWORK
from timing import data, xaiwsol

COUNTS = 5_000, 50_000
ATTRIBUTE = "attribute photos --annotations truth --model network.py:small --input-size 64 -w grid"
STEPS = [
    "import-heatmaps maps --annotations truth --name theirs",
    "score",
    "score --metric v2.1 --delta 10,15,30",
    "score --tau-step 0.001",
    "score --tau 0.3",
    "report",
    "report -o report.html --images photos",
    "misses theirs",
    ATTRIBUTE,
    f"{ATTRIBUTE} ",  # nothing is left to do
    "merge grid -w merged",
    "runs -w grid",
]


def write_pool(folder):
    """500 smooth 224×224 maps and 500 photos, which the images link to in turn."""
    random = np.random.default_rng(0)
    for number, photo in enumerate(sorted(data("imagenet-500/val").iterdir())):
        coarse = np.outer(*[np.hanning(14)] * 2) + random.normal(0, 0.15, (14, 14))
        heatmap = cv2.resize(coarse.astype(np.float32), (224, 224), interpolation=cv2.INTER_CUBIC)
        np.save(folder / f"{number}.npy", (heatmap - heatmap.min()) / np.ptp(heatmap))
        # A size that is no image's with its sides swapped, which would be refused.
        cv2.imwrite(str(folder / f"{number}.jpg"), cv2.resize(cv2.imread(str(photo)), (160, 160)))


def write_set(pool, count):
    source = data("imagenet-50k-metadata")
    ids = (source / "image_ids.txt").read_text().split()[:count]
    for folder in ("truth", "maps/val", "photos/val"):
        Path(folder).mkdir(parents=True)
    wanted = set(ids)
    for path in source.glob("*.txt"):
        lines = [line for line in path.read_text().splitlines() if line.split(",")[0] in wanted]
        Path("truth", path.name).write_text("\n".join(lines))
    for number, image in enumerate(ids):
        os.link(pool / f"{number % 500}.npy", f"maps/{image}.npy")
        os.link(pool / f"{number % 500}.jpg", f"photos/{image}")
    Path("network.py").write_text(NETWORK)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write_pool(pool := Path(scratch))
        for count in COUNTS:
            (folder := pool / "set").mkdir()
            with contextlib.chdir(folder):
                write_set(pool, count)
                for words in STEPS:
                    seconds, megabytes, _ = xaiwsol("workspace", *words.split())
                    print(f"{count:6,} {seconds:7.2f} s {megabytes:5.0f} MB  {words}", flush=True)
            shutil.rmtree(folder)
