"""The five recipes and the head alone, on ResNet-18 over three seeds: CUB CALTECH-101 FOLDER.

CUB is a folder in that data set's layout; its first ten classes are taken. Two sets of Caltech-101
only hold the default against the head. Run it again to resume, or as several shards: … I/N.
"""

import csv
import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

import xaiwsol
from xaiwsol.data.annotations.reading import Annotations, read_annotations
from xaiwsol.memory import keep_freed_memory

RECIPES, SEEDS, EPOCHS = ("nbdt", "plain", "has", "cutmix", "adl"), range(3), 14
CALTECH = {
    "animals": "ant beaver crab crayfish crocodile dolphin dragonfly elephant emu flamingo",
    "things": "ceiling_fan chair chandelier cup ewer lamp mandolin electric_guitar wheelchair "
    "windsor_chair",
}


def cub_rows(root):
    """Every fifth training photo validates, and gives τ."""
    for split in ("train", "test"):
        samples = read_annotations(Annotations(root, split=split), root / "images")
        for number, sample in enumerate(s for s in samples if s.label < "011"):
            part = "val" if split == "train" and number % 5 == 0 else split
            yield [sample.image, sample.label, part, *sample.boxes[0]]


def caltech_rows(root, classes):
    """15 photos of each class train, one validates, and up to 40 test."""
    for name in classes.split():
        photos = np.random.default_rng(0).permutation(sorted((root / name).glob("*.jpg")))
        for photo, split in zip(photos, ["train"] * 15 + ["val"] + ["test"] * 40, strict=False):
            yield [f"{name}/{photo.name}", name, split]


def trial(photos, table, recipe, seed, folder):
    """The last epoch's figures on the test photos."""
    epochs = 0 if recipe == "head" else EPOCHS
    options = {"recipe": recipe if epochs else "plain", "epochs": epochs, "seed": seed}
    options |= {"annotations": table, "val": "val", "model": "resnet18.tv_in1k"}
    xaiwsol.training.finetune(photos, output=folder, **options)
    model, ws = folder / f"epoch-{epochs}", xaiwsol.Workspace(folder / "workspace")
    tested = [row for row in csv.DictReader(table.open()) if row["split"] == "test"]
    paths = [photos / row["image"] for row in tested]
    names = xaiwsol.attribute(model, paths, "gradcam", 4).names
    labels = [row["label"] for row in tested]
    figures = {"accuracy": 100 * np.mean(np.equal(names, labels))}
    if table.stem != "cub" or recipe == "nbdt":
        through = {"model": model, "tree": folder, "method": "gradcam", "layer": 4, "name": "tree"}
        (folder / "test").mkdir(exist_ok=True)
        for path in paths:
            (link := folder / "test" / path.parent.name / path.name).parent.mkdir(exist_ok=True)
            link.exists() or link.symlink_to(path.resolve())
        ws.attribute(folder / "test", target="label", **through)
        by_class = ws.audit("tree", cover=0).records()
        figures["tree accuracy"] = 100 - 100 * sum(len(r["wrong"]) for r in by_class) / len(paths)
    for split in ("val", "test") if table.stem == "cub" else ():
        cells = {"method": "gradcam,fusion", "layer": 4, "target": "label", "name": split}
        ws.attribute(photos, annotations=table, split=split, model=model, **cells)
    for r in (
        ws.report("test", metric="v2", tau_from="val").records() if table.stem == "cub" else ()
    ):
        figures |= {f"V2, {r['method']}": r["value"], "V2, centre": r["center"]}
    return figures


def main(cub, caltech, folder, shard="0/1"):
    keep_freed_memory()
    (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
    sets = {"cub": (Path(cub, "images"), cub_rows(Path(cub)))}
    sets |= {name: (Path(caltech), caltech_rows(Path(caltech), x)) for name, x in CALTECH.items()}
    trials, (index, count) = [], map(int, shard.split("/"))
    for name, (photos, rows) in sets.items():
        header = ["image", "label", "split", *["x0", "y0", "x1", "y1"] * (name == "cub")]
        (table := folder / shard[0] / f"{name}.csv").parent.mkdir(exist_ok=True)
        with table.open("w") as file:
            csv.writer(file).writerows([header, *rows])
        recipes = RECIPES if name == "cub" else RECIPES[:1]
        trials += [
            (photos, table, "head", 0),
            *((photos, table, r, s) for r in recipes for s in SEEDS),
        ]
    results = defaultdict(lambda: defaultdict(list))
    for number, (photos, table, recipe, seed) in enumerate(trials):
        file = folder / f"{table.stem}-{recipe}-{seed}.json"
        if number % count == index and not file.exists():
            file.write_text(json.dumps(trial(photos, table, recipe, seed, file.with_suffix(""))))
        for key, value in json.loads(file.read_text()).items() if file.exists() else ():
            results[table.stem, recipe][key].append(value)
    for (name, recipe), figures in results.items():
        texts = (f"{k} {np.mean(v):.2f} ({min(v):.1f} to {max(v):.1f})" for k, v in figures.items())
        print(f"{name}, {recipe}: {'; '.join(texts)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
