"""`corners.py [commands] [formats] [methods] [python]`: everything, on 1 image and on 2,000."""

import contextlib
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from corner_data import FORMATS, write_set
from timing import xaiwsol

MANY = 2000
MODEL = "--model network.py:small"
METRICS = "v1", "v2", "v2.1", "top1-loc", "top5-loc", "pointing", "pxap"
COMMANDS = [
    f"attribute photos --annotations wsol {MODEL} --name base",
    f"attribute photos --annotations wsol {MODEL} --name base  ",  # nothing is left to do
    f"attribute photos --annotations wsol {MODEL} --name label --target label --method gradcam "
    "--layer 4",
    "attribute photos --annotations masks --name masks --method center,noise",
    "import-heatmaps maps --annotations wsol --name imported",
    "export-heatmaps base/gradcam/4 exported",
    "merge workspace -w merged",
    "score base",
    "score imported",
    "score masks",
    "score label",
    *(f"score {'masks' if m == 'pxap' else 'label'} --metric {m}" for m in METRICS),
    "score base --tau-step 0.001",
    "score base --tau 0.3",
    "score base --curves --format csv",
    "report base --baseline base/gradcam/4",
    "report base --metric pointing",
    "report masks",
    "report base -o report.html",
    "misses base/gradcam/4 --against base/gbp/3",
    "plot curves base -o curves.png",
    "plot boxes base --image image_0000 -o boxes.png",
    "runs",
    "remove base",
]
TRAINING = [
    f"finetune photos {MODEL} --epochs 1 -o tuned",
    "bovw-train photos -o model.bovw",
    "bovw-evaluate model.bovw photos",
    "bovw-visualize model.bovw photos",
    "bovw-visualize model.bovw photos/c0 --name drawn -o pictures",
]
ONCE = [
    "methods",
    "layers",
    "induce-tree -o tree.json",
    "decisions photos/c0/image_0000.jpg -o path.png",
    "bovw-evaluate model.bovw photos/c0/image_0000.jpg",
    "bovw-visualize model.bovw photos/c0/image_0000.jpg -o picture",
]


def command(folder, words):
    with contextlib.chdir(folder):
        return xaiwsol("workspace", *words.split())


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def row(name, one, many, more=""):
    times = ("" if time is None else f"{time:.2f}" for time in (one, many))
    print("{:7} {:7}".format(*times), f"{more:8} {name}", flush=True)


def commands(one, many):
    for words in COMMANDS:
        small, large = command(one, words), command(many, words)
        row(words, small.seconds, large.seconds, f"{large.megabytes:.0f} MB")
    for words in TRAINING:
        row(words, None, (large := command(many, words)).seconds, f"{large.megabytes:.0f} MB")
    for words in ONCE:
        row(words, command(many, words).seconds, None)


def formats(one, many):
    for name, path in FORMATS.items():
        words = f"attribute photos --annotations {path} --method center --name {path} --overwrite"
        row(name, command(one, words).seconds, command(many, words).seconds)


def methods(one, many):
    """Through `xaiwsol.attribute`. The slow ones get a twentieth of the images."""
    import xaiwsol as api
    from xaiwsol.attribution.methods import METHODS
    from xaiwsol.plugins import load_function

    model = load_function(f"{many}/network.py:small")().eval()
    model.pretrained_cfg = model.pretrained_cfg | {"input_size": (3, 64, 64)}
    paths = sorted(many.glob("photos/*/*"))
    for name, method in METHODS.items():
        some = paths[:: 20 if getattr(method, "slow", False) else 1]
        api.attribute(model, paths[0], name)  # imports
        times = (seconds(api.attribute, model, images, name) for images in (paths[0], some))
        row(name, *times, f"of {len(some)}")


def python(one, many):
    import xaiwsol as api

    random = np.random.default_rng(0)
    kinds = {
        "7×7": random.random((MANY, 7, 7)),
        "photos": [np.load(path) for path in sorted(many.glob("maps/*/*"))],
        "noise": random.random((MANY, 224, 224), np.float32),
    }
    for name, maps in kinds.items():
        api.score(maps[:1], [[20, 30, 150, 200]], (224, 224))  # loads the kernels
        times = (
            seconds(api.score, maps[:count], [[20, 30, 150, 200]] * count, (224, 224))
            for count in (1, MANY)
        )
        row(f"xaiwsol.score of {name}", *times)


if __name__ == "__main__":
    sections = {function.__name__: function for function in (commands, formats, methods, python)}
    with TemporaryDirectory() as scratch:
        sets = write_set(Path(scratch, "one"), 1), write_set(Path(scratch, "many"), MANY)
        print(f"seconds for 1 image, and for {MANY:,}")
        for name in sys.argv[1:] or sections:
            sections[name](*sets)
