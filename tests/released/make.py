"""`python -m tests.released.make FILE.zip`: keep what this release stores, and what it answers.

Run it once for each new format version. The archives of earlier ones never change.
"""

import contextlib
import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from click.testing import CliRunner
from PIL import Image

from tests.samples import write_metadata
from xaiwsol.cli.main import main

NETWORK = """import torch
from torch import nn


def network():
    torch.manual_seed(0)
    layers, width = [], 3
    for _ in range(5):
        layers += [nn.Conv2d(width, 6, 3, 2, 1), nn.BatchNorm2d(6), nn.ReLU()]
        width = 6
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 5))
"""
MODEL = "--model network.py:network --input-size 64 --device cpu"
ATTRIBUTE = f"attribute photos --annotations metadata {MODEL} --name base --method gradcam,gbp"
FINETUNE = f"finetune photos {MODEL} --batch-size 10 -o tuned"
COMMANDS = [
    f"{ATTRIBUTE} --layer 3 --limit 6 --check 2",
    "attribute photos --annotations masks --method center,noise --name masks --frame 32",
    "import-heatmaps maps --annotations metadata --name imported",
    "induce-tree --model network.py:network -o tree.json",
    f"{FINETUNE} --epochs 1",
    "bovw-train photos -o model.bovw",
    "bovw-visualize model.bovw photos/dark --annotations dark --name words --classifier chi2-svm",
]
QUESTIONS = [
    "score --metric v1,v2,pointing --curves",
    "score masks --metric pxap",
    "score base --tau-step 0.001",
    "report base",
    f"decisions photos/dark/0.png {MODEL} --tree tree.json",
    "decisions photos/dark/0.png --model network.py:network --weights tuned --device cpu",
    "bovw-evaluate model.bovw photos/light",
]


def write_inputs():
    """Blotches with a dark or a light patch."""
    random, ids, boxes = np.random.default_rng(0), [], []
    for label, tone in (("dark", 0), ("light", 255)):
        for number in range(10):
            image, (x, y) = f"{label}/{number}.png", random.integers(0, 28, 2).tolist()
            pixels = np.kron(
                random.integers(60, 200, (12, 16), np.uint8), np.ones((5, 5), np.uint8)
            )
            pixels[y : y + 30, x : x + 40] = tone
            for folder in ("photos", "masks", "maps"):
                Path(folder, label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(f"photos/{image}")
            Image.fromarray(pixels == tone).save(f"masks/{image}")
            np.save(f"maps/{image}.npy", -abs(pixels[::10, ::10] - np.float32(tone)))
            ids.append(image)
            boxes.append((x, y, x + 39, y + 29))
    write_metadata(Path("metadata"), ids, boxes)
    write_metadata(Path("dark"), ids[:10], boxes[:10])
    Path("network.py").write_text(NETWORK)


def run(command):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert not result.exit_code, result.output
    return result.stdout


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with TemporaryDirectory(prefix="xaiwsol-") as folder, contextlib.chdir(folder):
        write_inputs()
        for command in COMMANDS:
            run(command)
        answers = {question: json.loads(run(f"{question} --format json")) for question in QUESTIONS}
        Path("answers.json").write_text(json.dumps(answers))
        shutil.rmtree("__pycache__", ignore_errors=True)
        shutil.make_archive(str(archive.with_suffix("")), "zip")
