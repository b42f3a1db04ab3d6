from pathlib import Path

import numpy as np
import pytest
import torch

import xaiwsol as api
from tests.samples import tiny_resnet
from xaiwsol.nbdt import Hierarchy

CLASSES = ["cat", "red fox", "car", "dog"]
CLEAN = "animal\n  pet\n    cat\n    dog\n  red fox\ncar\n"


def load(tmp_path, text):
    (path := tmp_path / "tree.txt").write_bytes(text.encode())
    return Hierarchy.load(path, CLASSES)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("  ", "\t").replace("\n", " \r\n\r\n"),
        "# mine\n- animal:\n   - pet:\n      - Cat\n      - dog\n   - red_fox\n- car",
        CLEAN.replace("  ", "\xa0"),
        "".join(f"  {line}\n" for line in CLEAN.splitlines()),
    ],
)
def test_a_list_as_people_type_it(tmp_path, text):
    tree = load(tmp_path, text)
    assert [tree.describe(node) for node in tree.path(0)] == ["animal", "pet", "cat"]
    assert tree.digest() == load(tmp_path, CLEAN).digest() and len(tree.path(2)) == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    dog", "   dog", "line 4: its indent"),
        ("    dog", "\tdog", "line 4: its indent"),
        ("dog", "dgo", "line 4: Unknown class 'dgo'"),
        ("car\n", "car\ncat", "line 7: 'cat' is on line 3 too"),
        ("    dog\n", "", "lacks dog"),
        (CLEAN, "", "is no tree"),
    ],
)
def test_a_mistake_names_its_line(tmp_path, old, new, message):
    with pytest.raises(api.InputError, match=message):
        load(tmp_path, CLEAN.replace(old, new))


def test_many_photos_give_the_accuracy_at_each_node(xaiwsol, classes):
    Path("tree.txt").write_text("warm\n red\n green\nblue")
    options = {"model": tiny_resnet(3), "classes": "red,green,blue", "tree": "tree.txt"}
    options["model"].fc.weight.data.zero_()
    options["model"].fc.bias.data = torch.tensor([0.0, 3, 1])
    records = api.nbdt.decisions("val", **options, output="t.svg").records()
    figures = [(r["node"], r["photos"], round(r["accuracy"], 1)) for r in records]
    assert figures == [("all", 18, 66.7), ("warm", 12, 50)]
    assert "warm: 50.0 % of 12" in Path("t.svg").read_text()

    Path("val/red").rename("val/pink")
    with pytest.raises(api.InputError, match="folder pink"):
        api.nbdt.decisions("val", **options)
    Path("val/pink/2.png").write_text("broken")
    with pytest.raises(api.IncompleteError, match=r"2\.png") as caught:
        api.nbdt.decisions(sorted(Path("val/pink").iterdir()), **options)
    records = caught.value.output.records()
    assert [r["class"] for r in records] == ["green"] * 5
    assert records[0]["probability"] == pytest.approx(1 / (1 + np.exp(-0.5)) / (1 + np.exp(-3)))


def test_a_fine_tuned_folder_is_drawn_with_its_own_tree(xaiwsol, classes, tiny_model):
    Path("tree.txt").write_text("my group\n red\n blue\ngreen")
    xaiwsol("finetune", "train", "--tree", "tree.txt", "--epochs", 0, "-o", "tuned")
    xaiwsol("plot", "tree", "tuned", "-o", "a.svg")
    xaiwsol("induce-tree", "--model", "tuned", "--draw", "b.svg")
    assert "my group" in Path("a.svg").read_text() == Path("b.svg").read_text()
    assert "a new tree" in xaiwsol("induce-tree", "--model", "tuned", "-o", "new.json").stderr
