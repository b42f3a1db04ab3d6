"""The manual's commands and code, on generated photos and tiny networks."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.manual.commands import reference
from tests.samples import tiny_resnet, tiny_vit, write_maps
from xaiwsol.cli.examples import EXAMPLES

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.fixture
def files(xaiwsol, monkeypatch):
    """`photos/` with a folder for each class, their boxes and splits, and another tool's maps."""

    def create_model(name, **_):
        model = tiny_vit(num_classes=1000) if "deit" in name else tiny_resnet(1000)
        model.pretrained_cfg = tiny_resnet().pretrained_cfg
        return model

    monkeypatch.setattr("timm.create_model", create_model)
    random, rows = np.random.default_rng(0), []
    for channel, name in enumerate(("cat", "dog")):
        Path("photos", name).mkdir(parents=True)
        for number, split in enumerate(["train"] * 4 + ["val", "test"] * 2):
            pixels, (x, y) = (
                random.integers(0, 90, (60, 80, 3), np.uint8),
                random.integers(0, 25, 2),
            )
            pixels[y : y + 30, x : x + 40, channel] = 255
            Image.fromarray(pixels).save(f"photos/{name}/{number}.jpg")
            rows.append(f"{name}/{number}.jpg,{name},{x},{y},{x + 39},{y + 29},{split}")
    Path("boxes.csv").write_text("\n".join(["image,label,x0,y0,x1,y1,split", *rows]))
    write_maps(Path("maps"), random.random((16, 7, 7)), [row.split(",")[0] for row in rows])
    Image.open("photos/cat/1.jpg").save("cat.jpg")


def test_the_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference(), "run `make docs`"


def test_each_commands_example_runs(xaiwsol, files):
    for example in EXAMPLES.values():
        xaiwsol(*shlex.split(example))


@pytest.mark.parametrize("page", [PAGES[0], *ROOT.glob("docs/guides/*.md")], ids=lambda p: p.stem)
def test_a_guide_runs_from_top_to_bottom(xaiwsol, files, page):
    """A block that starts with a file's name is that file. Each file that is named must appear."""
    text, names = page.read_text(), {}
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.S):
        if file := re.match(r"# (\w+\.py)\n", block):
            Path(file[1]).write_text(block)
        elif language == "python":
            exec(block, names)
        for line in block.replace("\\\n", "").splitlines() if language == "sh" else ():
            if (words := shlex.split(line, comments=True))[:1] == ["xaiwsol"]:
                xaiwsol(*words[1:])
    outputs = re.findall(r'(?:-o |output=")([\w./-]+)', text)
    assert outputs and all(Path(output).exists() for output in outputs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall("^#+ (.*)", path.read_text(), re.M) if anchor else []
        anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
        assert not anchor or anchor in anchors, f"{target}#{anchor}"
