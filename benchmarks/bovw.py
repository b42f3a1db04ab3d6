"""The BoVW paper's results on a Caltech-101 folder, and the time against a plain script.

bovw.py 101_ObjectCategories FOLDER [--plain]
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from timing import ROOT, python, xaiwsol

PAPER = {"linear-svm": 0.549, "random-forest": 0.593, "adaboost": 0.615, "chi2-svm": 0.678}


def has_white_border(path):
    """A rule in place of the paper's eye: an edge is nearly all white."""
    gray = np.asarray(Image.open(path).convert("L"))
    return any(np.mean(edge > 235) > 0.9 for edge in (gray[0], gray[-1], gray[:, 0], gray[:, -1]))


def without_corners(path):
    """Each corner's black wedge is painted over from its surroundings."""
    gray = np.array(Image.open(path).convert("L"))
    _, pieces = cv2.connectedComponents((gray < 20).astype(np.uint8), connectivity=4)
    wedges = np.isin(pieces, np.setdiff1d(pieces[[0, 0, -1, -1], [0, -1, 0, -1]], [0]))
    wedges = cv2.dilate(wedges.astype(np.uint8), np.ones((7, 7), np.uint8))
    return Image.fromarray(cv2.inpaint(gray, wedges, 3, cv2.INPAINT_TELEA))


def main(images, folder, with_plain):
    def run(*words):
        finished = xaiwsol(folder / "workspace", *words, "--format", "json")
        return json.loads(finished.output), finished

    model = folder / "paper.bovw"
    records, ours = run("bovw-train", images, "-o", model, "--overwrite")
    print(
        f"Table 1, mean average precision: {ours.seconds:.0f} s, {ours.megabytes:.0f} MB in the "
        "largest process"
    )
    for record in records:
        print(
            f"  {record['classifier']:14} {record['map']:.3f}  (the paper: "
            f"{PAPER[record['classifier']]})"
        )
    if with_plain:
        plain = python(ROOT / "benchmarks/bovw_plain.py", images)
        theirs = json.loads(plain.output)
        print(
            f"  plain script: {plain.seconds:.0f} s, {plain.megabytes:.0f} MB, "
            f"{plain.seconds / ours.seconds:.1f}× as long"
        )
        print("  its precisions:", ", ".join(f"{value:.3f}" for value in theirs.values()))
        # The two draw other halves and vocabularies.
        assert all(abs(record["map"] - theirs[record["classifier"]]) < 0.07 for record in records)

    rows = [
        f"airplanes/{p.name},{'border' if has_white_border(p) else 'none'}\n"
        for p in (images / "airplanes").iterdir()
    ]
    (folder / "borders.csv").write_text("image,group\n" + "".join(rows))
    print("Table 2, airplanes: photos, average precision, and that at equal prevalence")
    for r in run("bovw-evaluate", model, images, "--groups", folder / "borders.csv")[0]:
        print(
            f"  {r['classifier']:14} {r['group']:7} {r['positives']:4} {r['ap']:.3f} "
            f"{r['ap_at_equal_prevalence']:.3f}"
        )

    shares, _ = run("bovw-visualize", model, images, "--overwrite")
    before, _ = run("bovw-evaluate", model, images / "trilobite")
    (folder / "trilobite").mkdir(exist_ok=True)
    for image in {record["image"] for record in before}:
        without_corners(images / "trilobite" / image).save(folder / "trilobite" / f"{image}.png")
    after, _ = run("bovw-evaluate", model, folder / "trilobite")
    print("Trilobites: importance in the corners (31 % of the area), rank, and mean confidence")
    for name in PAPER:
        ranked = sorted((r for r in shares if r["classifier"] == name), key=lambda r: -r["corners"])
        rank = [record["class"] for record in ranked].index("trilobite")
        means = [
            np.mean([r["confidence"] for r in side if r["classifier"] == name])
            for side in (before, after)
        ]
        print(
            f"  {name:14} {ranked[rank]['corners']:.1f} %, {rank + 1} of {len(ranked)}; "
            f"{means[0]:.2f}, and {means[1]:.2f} with the corners filled"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), "--plain" in sys.argv)
