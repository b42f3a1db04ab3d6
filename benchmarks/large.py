"""Loading annotations of 50,000 images, and the report of 18 runs of that size."""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from timing import data, xaiwsol

from xaiwsol.data.annotations.reading import Annotations, read_annotations
from xaiwsol.runs.identity import Identity
from xaiwsol.runs.store.heatmaps import Description
from xaiwsol.runs.store.parts import Entry
from xaiwsol.runs.store.stores import Stores
from xaiwsol.runs.store.truth import Truth
from xaiwsol.runs.store.writer import PartWriter


def loading(folder):
    metadata = data("imagenet-50k-metadata")
    samples = read_annotations(Annotations(metadata))
    rows = [
        ",".join(map(str, (s.image, *box, s.labels[0], *s.size)))
        for s in samples
        for box in s.boxes
    ]
    (folder / "boxes.csv").write_text("\n".join(["image,x0,y0,x1,y1,label,width,height", *rows]))
    coco = {
        "images": [
            {"id": s.image, "file_name": s.image, "width": s.size[0], "height": s.size[1]}
            for s in samples
        ],
        "annotations": [
            {"image_id": s.image, "bbox": [a, b, c - a, d - b]}
            for s in samples
            for a, b, c, d in s.boxes
        ],
    }
    (folder / "coco.json").write_text(json.dumps(coco))
    for path in (metadata, folder / "boxes.csv", folder / "coco.json"):
        start = time.perf_counter()
        found = read_annotations(Annotations(path))
        print(f"{time.perf_counter() - start:.2f} s  loading {path.name}")
        assert [sample.boxes for sample in found] == [sample.boxes for sample in samples]
    return samples


def reporting(samples, folder):
    """Each run spreads 500 smooth maps of its own over the samples, which scores quickly."""
    random, truth, store = np.random.default_rng(0), Truth(samples), Stores(folder).heatmaps
    bump = np.outer(*[np.hanning(7)] * 2)
    for number in range(18):
        run = store.create(Description(f"run-{number}", Identity()), truth)
        with PartWriter() as writer:
            for rows in np.array_split(random.permutation(len(samples)), 500):
                heatmap = bump + random.normal(0, 0.2, bump.shape)
                for row in rows:
                    writer.add(Entry(samples[row].key), {run: heatmap})
    xaiwsol(folder, "score")
    for words in ("score --metric v2.1 --delta 10,15,30", "report --baseline run-0"):
        finished = xaiwsol(folder, *words.split())
        print(f"{finished.seconds:.2f} s  {words}")
    xaiwsol(folder, "report", "-o", folder / "report.html")
    print(
        f"{(folder / 'report.html').stat().st_size / 1e6:.1f} MB  the HTML report, without photos"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        reporting(loading(Path(scratch)), Path(scratch, "workspace"))
