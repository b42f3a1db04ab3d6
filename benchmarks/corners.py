"""`corners.py [commands] [formats] [methods] [python]`: on 1 image and on 2,000."""

import contextlib
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from corner_data import FORMATS, write_set
from PIL import Image
from timing import xaiwsol

MANY = 2000
MODEL = "--model network.py:small"
SMALL = f"{MODEL} --input-size 64"
GRADCAM = "--method gradcam --layer 4"
COMMANDS = [
    f"attribute photos --annotations wsol {MODEL} --name base",
    f"attribute photos --annotations wsol {MODEL} --name base  ",  # nothing is left to do
    f"attribute photos --annotations wsol {SMALL} {GRADCAM} --name label --target label",
    f"attribute photos --annotations masks {SMALL} {GRADCAM} --name masks",
    f"attribute photos --annotations gaze.csv {SMALL} {GRADCAM} --name gaze",
    "attribute photos --annotations wsol --name trivial --method center,noise",
    "import-heatmaps maps --annotations wsol --name imported",
    "export-heatmaps base/gradcam/4 exported",
    "merge workspace -w merged",
    "score base",
    "score imported",
    "score label",
    "score masks",
    "score masks --metric energy,ap,dice,miou,pixel-acc",
    "score gaze",
    "score label --metric v1,v2,v2.1,top1-loc,top5-loc,pointing",
    *(f"score label --metric {m} --limit 500" for m in ("deletion,insertion", "road")),
    *(f"score label --metric {m} --limit 500" for m in ("average-drop", "randomization")),
    "score base --tau-step 0.001",
    "score base --curves --format csv",
    "report base --baseline base/gradcam/4",
    "report base --metric pointing",
    "report base --by class",
    "report base --groups groups.csv --by size",
    "report masks --metric pxap,energy,ap,dice,miou,pixel-acc",
    "report gaze --metric nss,auc,cc",
    "report base masks gaze --by-dataset --intervals",
    "report base -o report.html",
    "report masks -o masks.html",
    "misses base/gradcam/4 --against base/gbp/3",
    "plot curves base -o curves.png",
    "plot boxes base --image image_0000 -o boxes.png",
    "plot maps base --worst -o maps.png",
    "export-boxes base/gradcam/4 --tau 0.4 -o found.json",
    "export-boxes base/saliency/0 --tau 0.4 --contours all -o found",
    "runs",
    "remove base",
]
OF_MANY = [
    "audit label -o audit",
    f"finetune photos {MODEL} --epochs 1 -o tuned",
    *(
        f"finetune photos {MODEL} --epochs 1 --recipe {recipe} -o {recipe}"
        for recipe in ("plain", "has", "cutmix", "adl")
    ),
    "decisions photos --model network.py:small --weights tuned",
    "bovw-train photos -o model.bovw",
    "bovw-evaluate model.bovw photos",
    "bovw-visualize model.bovw photos",
    "bovw-visualize model.bovw photos/c0 --name drawn -o pictures",
]
ONCE = [
    "methods",
    "layers",
    "induce-tree -o tree.json",
    "plot tree tree.json -o tree.html",
    "decisions photos/c0/image_0000.jpg -o path.png",
    "bovw-evaluate model.bovw photos/c0/image_0000.jpg",
    "bovw-visualize model.bovw photos/c0/image_0000.jpg -o picture",
]
OF_TRANSFORMERS = "rollout", "chefer", "legrad", "libragrad"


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
    for words in OF_MANY:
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

    cnn, transformer = (load_function(f"{many}/network.py:{n}")() for n in ("small", "transformer"))
    paths = sorted(many.glob("photos/*/*"))
    for name, method in METHODS.items():
        some = paths[:: 20 if getattr(method, "slow", False) else 1]
        model = transformer if name in OF_TRANSFORMERS else cnn
        api.attribute(model, paths[0], name, input_size=64)  # imports
        explain = api.Explainer(model, name, input_size=64)
        first, warm, of_all = (seconds(explain, images) for images in (paths[0], paths[1], some))
        row(name, first, of_all, f"of {len(some)}, {1000 * warm:.0f} ms warm:")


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

    masks = [np.asarray(Image.open(path)) for path in sorted(many.glob("masks/*/*"))]
    points, paths = random.random((MANY, 100, 2)) * 224, sorted(many.glob("photos/*/*"))
    explain = api.Explainer(f"{many}/network.py:small", "gradcam", 4, input_size=64)
    calls = {
        "xaiwsol.score with masks": lambda n: api.score(kinds["7×7"][:n], masks=masks[:n]),
        "xaiwsol.score with fixations": lambda n: api.score(
            kinds["7×7"][:n], fixations=points[:n], sizes=(224, 224)
        ),
        "Explainer.score, deletion": lambda n: explain.score(paths[:n], metric="deletion"),
        "Heatmaps.plot, at most 8": lambda n: explain(paths[: min(n, 8)]).plot(many / "maps.png"),
    }
    for name, call in calls.items():
        call(1)
        row(name, seconds(call, 1), seconds(call, MANY))


if __name__ == "__main__":
    sections = {function.__name__: function for function in (commands, formats, methods, python)}
    with TemporaryDirectory() as scratch:
        sets = write_set(Path(scratch, "one"), 1), write_set(Path(scratch, "many"), MANY)
        print(f"seconds for 1 image, and for {MANY:,}")
        for name in sys.argv[1:] or sections:
            sections[name](*sets)
