"""How often `audit` finds a planted mark, and how often it accuses a clean set: FOLDER [CLASS…]."""

import contextlib
import io
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from marks import KINDS, planted
from PIL import Image

import xaiwsol
from xaiwsol.data.folders import class_folders
from xaiwsol.memory import keep_freed_memory

CLASSES, PHOTOS, SEEDS, CLEAN_SETS = 4, 32, 6, 14


def write_set(folders, kind, seed, root):
    """Return the class that has the mark."""
    random = np.random.default_rng([seed, len(kind or "")])
    names = random.permutation(sorted(folders))[:CLASSES].tolist()
    for name in names:
        (root / name).mkdir(parents=True)
        for path in random.permutation(list(folders[name].values()))[:PHOTOS]:
            photo = Image.open(path).convert("RGB")
            photo = planted(photo, kind, seed) if kind and name == names[0] else photo
            photo.save(root / name / path.name, quality=90)
    return names[0]


def audits(root):
    photos, ws = root / "photos", xaiwsol.Workspace(root / "workspace")
    xaiwsol.training.finetune(photos, model="resnet18.tv_in1k", epochs=0, output=root / "cnn")
    ws.attribute(photos, model=root / "cnn", target="label", method="gradcam", layer=4, name="a")
    xaiwsol.bovw.train(photos, classifier="linear-svm", output=root / "b.bovw")
    xaiwsol.bovw.visualize(root / "b.bovw", photos, workspace=ws.folder)
    return {"ResNet-18": ws.audit("a").records(), "visual words": ws.audit("b").records()}


def main(source, *names):
    keep_freed_memory()
    folders = class_folders(Path(source))
    folders = {name: folders[name] for name in names or folders if len(folders[name]) >= PHOTOS}
    for kind in (*KINDS, None):
        counts, sets = Counter(), SEEDS if kind else CLEAN_SETS
        for seed in range(sets):
            with tempfile.TemporaryDirectory() as root, contextlib.redirect_stderr(io.StringIO()):
                marked = write_set(folders, kind, seed, Path(root, "photos"))
                results = audits(Path(root))
            for model, (first, *_) in results.items():
                is_found = first["suspect"] and (not kind or first["class"] == marked)
                counts[model, "flagged"] += is_found
                counts[model, "confirmed"] += bool(is_found and first["confirmed"])
                counts[model, "by the maps alone"] += (
                    is_found and max(first["place"], first["border"]) >= 1
                )
        figures = "; ".join(f"{model} {what} {count}" for (model, what), count in counts.items())
        print(f"{kind or 'clean'}, of {sets}: {figures}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
