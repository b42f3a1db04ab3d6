"""`python -m tests.released.make FILE.zip`: keep what this release stores, and what it answers.

Run it for each release that stores something new. The archives of earlier ones never change.
"""

import contextlib
import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from click.testing import CliRunner

from tests.samples import MODEL, write_study
from xaiwsol.cli.main import main

ATTRIBUTE = f"attribute photos --annotations metadata {MODEL} --name base --method gradcam,gbp"
FINETUNE = f"finetune photos {MODEL} --batch-size 10 -o tuned"
COMMANDS = [
    f"{ATTRIBUTE} --layer 3 --limit 6 --check 2",
    "attribute photos --annotations masks --method center,noise --name masks --frame 32",
    f"attribute photos --annotations gaze.csv {MODEL} --method finer-cam --layer 3 --name gaze "
    "--param gamma=0.3",
    "import-heatmaps maps --annotations metadata --name imported",
    "induce-tree --model network.py:network -o tree.json",
    f"{FINETUNE} --epochs 1",
    f"finetune photos {MODEL} --recipe cutmix --hold-out 0.2 --epochs 1 -o mixed",
    "bovw-train photos -o model.bovw",
    "bovw-visualize model.bovw photos/dark --annotations dark --name words --classifier chi2-svm",
]
QUESTIONS = [
    "score base masks imported words --metric v1,v2,pointing --curves",
    "score masks --metric pxap,energy,ap,dice,miou",
    "score gaze --metric nss,auc,cc",
    f"score base --metric deletion --limit 2 {MODEL} --images photos",
    "score base --tau-step 0.001",
    "report base",
    f"decisions photos/dark/0.png {MODEL} --tree tree.json",
    "decisions photos/dark/0.png --model network.py:network --weights tuned --device cpu",
    "decisions photos/dark/0.png --model network.py:network --weights mixed --device cpu",
    "bovw-evaluate model.bovw photos/light",
]


def run(command):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert not result.exit_code, result.output
    return result.stdout


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with TemporaryDirectory(prefix="xaiwsol-") as folder, contextlib.chdir(folder):
        write_study()
        fixations = (f"dark/{n}.png,{20 + 4 * n},{y}" for n in range(10) for y in (15, 30))
        Path("gaze.csv").write_text("\n".join(["image,x,y", *fixations]))
        for command in COMMANDS:
            run(command)
        answers = {question: json.loads(run(f"{question} --format json")) for question in QUESTIONS}
        Path("answers.json").write_text(json.dumps(answers))
        shutil.rmtree("__pycache__", ignore_errors=True)
        shutil.make_archive(str(archive.with_suffix("")), "zip")
