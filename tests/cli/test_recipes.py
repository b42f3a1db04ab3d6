import json
import shutil
import zipfile
from pathlib import Path

import pytest
import timm
import torch
import torchvision

import xaiwsol as api
from tests.samples import randomized, tiny_resnet, tiny_vit
from xaiwsol.attribution.layers import Layers
from xaiwsol.attribution.program import record
from xaiwsol.models.checkpoint import load_state
from xaiwsol.training import epochs
from xaiwsol.training.layout import lay_out
from xaiwsol.training.recipes import RECIPES
from xaiwsol.training.trainer import Trainer

pytestmark = pytest.mark.usefixtures("classes")
TRAIN = "finetune", "train", "--batch-size", 6, "--epochs", 2


def weights(folder, epoch=2):
    return load_state(Path(folder, f"epoch-{epoch}.safetensors")).tensors


def are_equal(a, b):
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


def card(folder):
    return json.loads(Path(folder, "model.json").read_text())


def piece(recipe, **parameters):
    torch.manual_seed(0)
    model = tiny_resnet()
    return model, RECIPES[recipe](
        model, Layers(record(model, torch.zeros(1, 3, 64, 64))), **parameters
    )


def test_hide_and_seek_hides_whole_cells_at_its_rate():
    hidden, _ = piece("has", drop_rate=0.3)[1](torch.ones(200, 3, 64, 64), None)
    cells = torch.nn.functional.avg_pool2d(hidden.mean(1), 16)
    assert cells.unique().tolist() == [0, 1] and cells.mean() == pytest.approx(0.7, abs=0.02)


def test_cutmix_shares_the_label_as_it_shares_the_pixels():
    change, labels = piece("cutmix")[1], torch.arange(7)
    for _ in range(20):
        mixed, shares = change(labels.float().view(7, 1, 1, 1).expand(7, 3, 20, 30), labels)
        pixels = torch.nn.functional.one_hot(mixed.long(), 7).float().mean((1, 2, 3))
        torch.testing.assert_close(shares, pixels)
    assert shares.trace() < 7 and piece("cutmix", probability=0)[1](mixed, labels)[1] is labels


@pytest.mark.parametrize("drop_rate", [0, 1])
def test_adl_changes_layer_3_only_in_training(drop_rate):
    (model, _), plain, seen = piece("adl", drop_rate=drop_rate), tiny_resnet(), []
    x = torch.randn(2, 3, 64, 64)
    assert torch.equal(model(x), plain(x))
    model.training = True
    for network in (plain, model):
        network.layer4.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        network(x)
    attention = seen[0].mean(1, keepdim=True)
    kept = attention < 0.9 * attention.flatten(1).amax(1).view(2, 1, 1, 1)
    torch.testing.assert_close(seen[1], seen[0] * (kept if drop_rate else attention.sigmoid()))


@pytest.mark.parametrize("recipe", ["has", "cutmix", "adl"])
def test_a_recipe_resumes_exactly_and_leaves_a_plain_classifier(
    xaiwsol, tiny_model, monkeypatch, recipe
):
    words, update = (*TRAIN, "--recipe", recipe, "-o"), Trainer.update
    xaiwsol(*TRAIN, "--recipe", "plain", "-o", "plain")
    xaiwsol(*TRAIN, "--tree-weight", 0, "-o", "plain")
    xaiwsol(*words, "whole")

    def interrupted(trainer, *batch):
        if trainer.step == 4:
            raise KeyboardInterrupt
        update(trainer, *batch)

    with monkeypatch.context() as patch:
        patch.setattr(epochs, "SAVE_SECONDS", 0)
        patch.setattr(Trainer, "update", interrupted)
        xaiwsol(*words, "broken", code=1)
    xaiwsol(*words, "broken")
    assert are_equal(weights("whole"), weights("broken"))
    assert weights("whole").keys() == weights("plain").keys()
    assert not are_equal(weights("whole"), weights("plain"))
    assert "recipe" in xaiwsol(*words, "plain", code=1).stderr
    changed = "beta=2" if recipe == "cutmix" else "drop_rate=0.1"
    assert "(parameters)" in xaiwsol(*words, "whole", "--param", changed, code=1).stderr


@pytest.mark.parametrize("family", ["squeezenet", "dla", "convnext", "densenet"])
def test_adl_trains_other_families(family, xaiwsol):
    model = {
        "squeezenet": lambda: torchvision.models.squeezenet1_1(num_classes=5),
        "dla": lambda: timm.create_model("dla46x_c", num_classes=5),
        "convnext": lambda: timm.models.ConvNeXt(depths=(1,) * 4, dims=(8,) * 4, num_classes=5),
        "densenet": lambda: torchvision.models.DenseNet(4, (1,) * 4, 8, num_classes=5),
    }[family]()
    options = {"model": randomized(model), "input_size": 64}
    api.training.finetune("train", **options, recipe="adl", epochs=1, output="out")
    assert not are_equal(weights("out", 0), weights("out", 1))
    assert api.attribute(images="val/red/0.png", weights="out", method="gradient", **options).names[
        0
    ] in ("red", "green", "blue")


def test_bad_recipes_are_refused_before_any_work(xaiwsol, tiny_model):
    for words, message in [
        ("--recipe has --tree-weight 1", "for the recipe nbdt"),
        ("--recipe has --param beta=1", "Choose from grid, drop_rate"),
        ("--recipe adl --param threshold=2", "from 0 to 1"),
        ("--recipe adl --param threshold=0.8,0.9", "one value"),
        ("--param beta=1", "no parameters"),
        ("--hold-out 0.2 --val val", "in place of --val"),
        ("--hold-out 20", "below 1"),
    ]:
        assert message in xaiwsol(*TRAIN, *words.split(), "-o", "out", code=2).stderr
    with pytest.raises(api.InputError, match="convolutional"):
        api.training.finetune("train", model=tiny_vit(), input_size=64, recipe="adl", output="out")
    assert not Path("out").exists()


def test_a_small_set_keeps_the_early_layers_of_a_trained_network_only(xaiwsol, tiny_model):
    assert "no validation photos" in " ".join(xaiwsol(*TRAIN, "-o", "out").stdout.split())
    before, after = weights("out", 0), weights("out")
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert {name.partition(".")[0] for name in changed} == {"layer3", "layer4", "fc"}
    assert not any("running" in name for name in changed)

    fresh = timm.models.ResNet(timm.models.resnet.BasicBlock, (1,) * 4, channels=(4,) * 4)
    api.training.finetune("train", model=fresh, input_size=64, epochs=1, output="fresh")
    assert not torch.equal(*(weights("fresh", epoch)["conv1.weight"] for epoch in (0, 1)))


@pytest.mark.parametrize("channels, stride, is_last", [(15, 2, False), (16, 2, True), (4, 1, True)])
def test_a_narrow_strided_shortcut_trains_with_its_channels_first(channels, stride, is_last):
    layer = lay_out(torch.nn.Conv2d(channels, 4, 1, stride), torch.device("cpu"))
    output = layer(torch.ones(2, channels, 8, 8).to(memory_format=torch.channels_last))
    assert output.is_contiguous(memory_format=torch.channels_last) == is_last


def test_a_folder_of_the_last_release_goes_on_as_it_began(xaiwsol, tiny_model):
    xaiwsol("finetune", "train", "--epochs", 0, "--lr", 0.002, "-o", "out")
    old = card("out")
    for name in ("recipe", "parameters", "hold_out", "regime"):
        del old["recipe"][name]
    Path("out/model.json").write_text(json.dumps(old))
    xaiwsol("finetune", "train", "--epochs", 1, "-o", "out")
    assert not torch.equal(*(weights("out", epoch)["bn1.running_mean"] for epoch in (0, 1)))
    assert card("out")["recipe"]["lr"] == 0.002


def test_a_finite_divergence_stops_too(xaiwsol, tiny_model, monkeypatch):
    monkeypatch.setattr(Trainer, "_finite", lambda _, loss: min(1e6, loss))
    assert "has diverged: in epoch 1" in xaiwsol(*TRAIN, "--lr", 100, "-o", "out", code=1).stderr
    assert [path.name for path in Path("out").glob("epoch-*")] == ["epoch-0.safetensors"]


def test_a_share_is_held_out_and_shared_photos_are_named(xaiwsol, tiny_model):
    shutil.copy("train/red/0.png", "train/red/copy.png")
    drawn = []
    for seed, folder in zip((0, 0, 1), "abc", strict=True):
        xaiwsol(
            "finetune", "train", "--hold-out", 0.34, "--seed", seed, "--epochs", 0, "-o", folder
        )
        drawn.append(card(folder)["held_out"])
    assert drawn[0] == drawn[1] != drawn[2] and card("a")["history"][0]["images"] == 6
    assert [image.partition("/")[0] for image in drawn[0]] == sorted(["blue", "green", "red"] * 2)
    assert not {"red/0.png", "red/copy.png"} & {*drawn[0], *drawn[2]}
    shutil.copy("train/blue/1.png", "val/blue/new.png")
    notes = xaiwsol("finetune", "train", "--val", "val", "--epochs", 0, "-o", "d").stderr
    assert "training photos too, which flatters its figures: blue/new.png." in notes


def test_annotations_give_the_training_of_their_class_folders(xaiwsol, tiny_model):
    photos = sorted(path.as_posix() for part in ("train", "val") for path in Path(part).glob("*/*"))
    Path("all").mkdir()
    for folder in ("train", "val"):
        shutil.copytree(folder, Path("all", folder))
    rows = [f"{image};{image.split('/')[1]}" for image in reversed(photos)]
    Path("labels.csv").write_text("\n".join(["File name;Class", *rows, "train/red/0.png;red"]))
    listed = xaiwsol.json(
        "finetune", "all", *TRAIN[2:], "--annotations", "labels.csv", "--val", "val", "-o", "a"
    )
    assert listed == xaiwsol.json(*TRAIN, "--val", "val", "-o", "b")
    Path("labels.csv").write_text("\n".join(["image;label", *rows, "train/red/0.png;blue"]))
    notes = xaiwsol(
        "finetune", "all", "--annotations", "labels.csv", "--epochs", 0, "-o", "c"
    ).stderr
    assert "left out: train/red/0.png" in notes and "17 photos in batches" in notes


def test_a_misspelt_split_is_not_passed_over(xaiwsol):
    Path("labels.csv").write_text("image,label,split\nred/0.png,a,train\nred/1.png,b,trian")
    words = "finetune", "train", "--annotations", "labels.csv", "-o", "out"
    assert "the split trian" in xaiwsol(*words, code=1).stderr


def test_cub_trains_on_its_own_split(xaiwsol, tiny_model, data):
    cub = data / "cub-24"
    history = xaiwsol.json(
        "finetune", cub / "images", "--annotations", cub, "--epochs", 0, "-o", "out"
    )
    ids = {line.split()[0] for line in (cub / "images.txt").read_text().splitlines()}
    marks = dict(map(str.split, (cub / "train_test_split.txt").read_text().splitlines()))
    assert history[0]["images"] == sum(marks[image] == "1" for image in ids)


@pytest.mark.parametrize("source", ["WNSEARCHDIR", "NLTK_DATA"])
def test_wordnet_names_the_inner_nodes(xaiwsol, monkeypatch, source):
    synsets = {  # by their places in the file
        1930: ("physical_entity", 3, None), 2000: ("animal", 3, 1930), 2100: ("sea_bird", 5, 2000),
        2200: ("auklet", 5, 2100), 2300: ("crane", 6, 1930), 2400: ("crane", 5, 2100),
        2500: ("cat", 5, 2000),
    }  # fmt: skip
    data = ""
    for number, (word, kind, parent) in synsets.items():
        pointers = f"001 @ {parent:08} n 0000" if parent else "000"
        data = f"{data:{number}}{number:08} {kind:02} n 01 {word} 0 {pointers} | a gloss\n"
    index = "auklet n 1 0 1 0 00002200\ncrane n 2 0 2 0 00002300 00002400\n"
    Path("corpora").mkdir()
    with zipfile.ZipFile("corpora/wordnet.zip", "w") as archive:
        for name, text in (("data.noun", data), ("index.noun", index)):
            Path(name).write_text(text)
            archive.writestr(f"wordnet/{name}", text)
    monkeypatch.setattr("xaiwsol.data.wordnet._DEBIAN", Path("absent"))
    monkeypatch.setenv(source, ".")
    model = tiny_resnet(4)
    model.fc.weight.data.zero_()[:, :3] = torch.tensor(
        [[9, 0, 0], [9, 1, 0], [5, 5, 0], [0, 0, 1.0]]
    )
    classes = ["006.Least_Auklet", "crane", "n00002500", "gizmo"]
    api.nbdt.induce_tree(model, classes=classes, output="tree.json")
    tree = api.nbdt.Hierarchy.load("tree.json")
    assert [tree.describe(node) for node in tree.path(1)] == ["animal", "sea bird", "crane"]
    assert tree.describe(0).endswith("…")

    monkeypatch.setenv("WNSEARCHDIR", "absent")
    assert "sea bird" not in str(api.nbdt.induce_tree(model, classes=classes, output="tree.json"))
    assert "sea bird" in Path("tree.json").read_text()
