"""`scoring.py WORKSPACE`: first scoring against the OpenCV loop, rescoring, and `--help`.

WORKSPACE holds the 18 cells of imagenet-500 under the name `base`. It is not changed.
"""

import json
import shutil
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from timing import cost, python, xaiwsol

from tests.reference import boxes as reference
from xaiwsol.evaluation.frame import Frame
from xaiwsol.runs.names import select
from xaiwsol.runs.store.parts import Entry
from xaiwsol.runs.store.stores import Stores
from xaiwsol.runs.store.truth import Truth
from xaiwsol.runs.store.writer import PartWriter


def subset(source, pattern, count, folder):
    """A workspace with `count` samples of each run, repeated if the runs have fewer."""
    shutil.rmtree(folder, ignore_errors=True)
    store = Stores(source).heatmaps
    for run in map(store.run, select([pattern], store.names())):
        found = list(islice(run.index().maps({s.key: s for s in run.samples()}), count))
        found = [
            (s._replace(image=f"{n:06}"), m.copy())
            for n in range(count)
            for s, m in [found[n % len(found)]]
        ]
        copy = Stores(folder).heatmaps.create(run.description, Truth([s for s, _ in found]))
        with PartWriter() as writer:
            for sample, heatmap in found:
                writer.add(Entry(sample.key), {copy: heatmap})
    return folder


def opencv_loop(folder):
    """One contour search for each τ serves all three metrics, which favours this side."""
    store, hits = Stores(Path(folder)).heatmaps, {}
    for run in map(store.run, store.names()):
        samples, maps = zip(*run.index().maps({s.key: s for s in run.samples()}), strict=True)
        truths = [Frame().boxes(sample.boxes, sample.size) for sample in samples]
        curves = reference.hit_curves(map(reference.in_frame, maps), truths)
        hits[run.name] = [
            curves[rule, d].tolist() for rule in ("all", "largest") for d in (30, 50, 70)
        ]
    print(json.dumps(hits))


def first_scoring(source, pattern, ours, theirs, folder):
    def score(count):
        return xaiwsol(subset(source, pattern, count, folder), "score")

    mine = cost(score, *ours)
    loops = {n: python(__file__, "--loop", subset(source, pattern, n, folder)) for n in theirs}
    loop = cost(loops.get, *theirs)
    records = json.loads(
        xaiwsol(folder, "score", "--metric", "v2,v2.1", "--curves", "--format", "json").output
    )
    for run, expected in json.loads(loops[theirs[1]].output).items():
        assert [d["curve"] for r in records if r["run"] == run for d in r["deltas"]] == expected
    print(
        f"{pattern}\n  xaiwsol     {mine}\n  OpenCV loop {loop}: xaiwsol is "
        f"{loop.each / mine.each:.1f}× as fast"
    )


def main(source, folder):
    xaiwsol(subset(source, "base", 1, folder), "score")  # compiles the kernels
    first_scoring(source, "base/gradcam/4", (100, 5000), (100, 1000), folder)
    first_scoring(source, "base", (10, 500), (5, 45), folder)
    xaiwsol(subset(source, "base", 500, folder), "score")
    for words in (
        "score --metric v2.1 --delta 10,15,30",
        "score --tau-step 0.001",
        "report --baseline base/gradcam/4",
        "--help",
    ):
        print(
            f"{np.median([xaiwsol(folder, *words.split()).seconds for _ in range(5)]):.2f} s  "
            f"{words}"
        )


if __name__ == "__main__":
    if sys.argv[1] == "--loop":
        opencv_loop(sys.argv[2])
    else:
        with TemporaryDirectory() as scratch:
            main(Path(sys.argv[1]), Path(scratch, "workspace"))
