import json
import random

import numpy as np
import pytest
import timm
import torch
from scipy.cluster.hierarchy import linkage

from tests.reference import tree as reference
from tests.samples import tiny_resnet
from xaiwsol.attribution.engine import Engine
from xaiwsol.attribution.recipes import RECIPES
from xaiwsol.data.annotations.reading import Annotations, read_annotations
from xaiwsol.data.classes import Classes
from xaiwsol.data.folders import Labelled
from xaiwsol.errors import InputError
from xaiwsol.models.classifier import Preprocessing
from xaiwsol.nbdt import Hierarchy, TreeHead, TreeLoss
from xaiwsol.nbdt.ward import ward_merges
from xaiwsol.training.loader import Loader, split


def random_tree(rng, classes, widest):
    tops, children = rng.permutation(classes).tolist(), {}
    while len(tops) > 1:
        rng.shuffle(tops)
        width = rng.integers(1 if widest > 2 else 2, widest + 1)
        children[node := classes + len(children)], tops = tops[:width], tops[width:]
        tops.append(node)
    return Hierarchy(tops[0], children, {k: k for k in range(classes)}, {})


@pytest.mark.parametrize("widest", [2, 6])
def test_inference_loss_and_gradient_equal_the_loop(widest, device):
    rng = np.random.default_rng(widest)
    for classes in (2, 3, 9, 40):
        hierarchy = random_tree(rng, classes, widest)
        logits = torch.tensor(rng.normal(0, 8, (5, classes)), device=device, requires_grad=True)
        labels, head = torch.tensor(rng.integers(0, classes, 5), device=device), TreeHead(hierarchy)
        torch.testing.assert_close(head(logits), reference.log_probabilities(hierarchy, logits))
        assert head(logits).exp().sum(1).tolist() == pytest.approx([1] * 5)
        assert head.hard(logits).tolist() == [
            reference.hard_class(hierarchy, row) for row in logits
        ]
        losses = TreeLoss(hierarchy)(logits, labels), reference.loss(hierarchy, logits, labels)
        torch.testing.assert_close(*losses)
        torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in losses))

        below, margins = reference.classes_below(hierarchy), head.margins(logits)
        for node, children in enumerate(hierarchy.children):
            for child in children if len(children) > 1 else ():
                means = {n: logits[:, below[n]].mean(1) for n in hierarchy.children[node]}
                expected = means.pop(child) - torch.stack(list(means.values())).amax(0)
                torch.testing.assert_close(margins[:, child - 1], expected)


def test_the_loss_is_finite_for_extreme_logits():
    hierarchy = random_tree(np.random.default_rng(0), 50, 2)
    logits = (torch.linspace(-6e4, 6e4, 50)[None]).half().requires_grad_()
    loss = TreeLoss(hierarchy)(logits, torch.tensor([0]))
    loss.backward()
    assert loss.isfinite() and logits.grad.isfinite().all()


def clusters(merges, count):
    sets = [frozenset([point]) for point in range(count)]
    for a, b in merges:
        sets.append(sets[int(a)] | sets[int(b)])
    return set(sets)


@pytest.mark.parametrize("count", [2, 3, 30, 700])
def test_ward_equals_scipys(count):
    points = np.random.default_rng(count).normal(size=(count, 5))
    assert clusters(ward_merges(points), count) == clusters(linkage(points, "ward")[:, :2], count)


def test_equal_rows_still_give_a_tree():
    assert Hierarchy.induce(np.zeros((9, 4))).classes == 9


def test_the_induced_tree_on_imagenet_500(data):
    model = timm.create_model("resnet50.tv_in1k", pretrained=True).eval()
    hierarchy, folder = Hierarchy.induce(model.fc.weight), data / "imagenet-500"
    assert {hierarchy.stop[n] - hierarchy.start[n] for n in hierarchy.children[0]} == {528, 472}
    photos = [
        Labelled(folder / s.image, int(s.labels[0]))
        for s in read_annotations(Annotations(folder / "metadata"))
    ]
    loader = Loader(
        photos, Preprocessing.from_timm(model.pretrained_cfg), torch.device("cpu"), print
    )
    with torch.no_grad():
        logits = torch.cat([model(x) for x, _ in loader.batches(split(np.arange(500), 4))])
    head, labels = TreeHead(hierarchy), torch.tensor([photo.label for photo in photos])
    assert (head(logits).argmax(1) == labels).sum() == 212
    assert (head.hard(logits) == labels).sum() == 156
    assert TreeLoss(hierarchy)(logits, labels).item() == pytest.approx(2.995, abs=5e-4)


def test_heatmaps_through_the_tree():
    model, x = tiny_resnet().double(), torch.randn(2, 3, 64, 64).double().requires_grad_()
    head = TreeHead(Hierarchy.induce(model.fc.weight))
    saliency, deeplift = "saliency", "deeplift"
    readings = {name: (RECIPES[name], "0") for name in (saliency, deeplift)}
    maps = Engine(model, x.detach(), readings, head).explain(x.detach(), [3, 3]).maps
    change = (head(model(x)) - head(model(x.detach() * 0)))[:, 3]
    (gradient,) = torch.autograd.grad(change.sum(), x)
    np.testing.assert_allclose(maps[saliency], gradient.amax(1).abs(), atol=1e-12)
    np.testing.assert_allclose(maps[deeplift].sum((1, 2)), change.detach())


def write_graph(path, links, key="links", order=None, **extra):
    ids = order or list(dict.fromkeys(node for link in links for node in link))
    nodes = [{"id": node, "label": node.upper()} | extra.get(node, {}) for node in ids]
    path.write_text(
        json.dumps({"nodes": nodes, key: [{"source": a, "target": b} for a, b in links]})
    )
    return path


def test_a_saved_tree_loads_the_same(tmp_path):
    hierarchy = random_tree(np.random.default_rng(1), 30, 4)
    hierarchy.save(tmp_path / "tree.json")
    assert Hierarchy.load(tmp_path / "tree.json").digest() == hierarchy.digest()


@pytest.mark.parametrize("key", ["links", "edges"])
def test_the_nbdt_packages_leaves_find_their_classes(tmp_path, key):
    def leaves(hierarchy):
        return [hierarchy.ids[leaf] for leaf in hierarchy.leaf]

    path = write_graph(tmp_path / "t.json", ["rf", "ra", "fb", "fc"], key, order="cabfr")
    assert leaves(Hierarchy.load(path)) == ["c", "a", "b"]
    assert leaves(Hierarchy.load(path, ["b", "c", "a"])) == ["b", "c", "a"]
    wnids = [f"n{number:08}" for number in range(1000)]
    assert leaves(Hierarchy.load(write_graph(path, [("r", n) for n in wnids[::-1]], key))) == wnids


@pytest.mark.parametrize(
    ("links", "extra", "classes", "message"),
    [
        (["ra", "rf", "fg", "gf", "gb"], {}, None, "cycle"),
        (["ra", "rf", "fa", "fb"], {}, None, "repeats a below several parents"),
        (["ra", "rb", "sc"], {}, None, "2 roots"),
        (["ra", "rb"], {n: {"class_index": 0} for n in "ab"}, None, "repeats the class 0"),
        (["ra", "rb"], {}, ["a", "b", "c"], "2 leaves, and the model has 3"),
        (["ra", "rb"], {}, ["a", "z"], "'B' where the model has 'z'"),
        (["ra", "rx", "rb"], {}, ["c", "b", "a"], "'X' where the model has 'c'"),
        (["ra", "rb"], {"a": {"class_index": 1}}, None, "no class_index for 'B'"),
        (["ra", "rb"], {n: {"class_index": "one"} for n in "ab"}, None, "must number its classes"),
        ([(f"n{n}", f"n{n + 1}") for n in range(501)] + [("n0", "a")], {}, None, "500 levels"),
    ],
)
def test_a_bad_tree_is_refused_by_its_cause(tmp_path, links, extra, classes, message):
    with pytest.raises(InputError, match=message):
        Hierarchy.load(write_graph(tmp_path / "t.json", links, **extra), classes)


def test_leaves_labelled_by_number_are_those_classes(tmp_path):
    labels = {"a": {"label": "1"}, "b": {"label": 0}}
    hierarchy = Hierarchy.load(write_graph(tmp_path / "t.json", ["ra", "rb"], **labels))
    assert [hierarchy.ids[leaf] for leaf in hierarchy.leaf] == ["b", "a"]


def test_a_tree_beyond_the_limits_is_refused(tmp_path):
    with pytest.raises(InputError, match="at most 40,000"):
        Hierarchy.induce(torch.zeros(()).expand(10**6, 10**4))
    (path := tmp_path / "t.json").write_text(json.dumps({"nodes": [0] * 250_001, "links": []}))
    with pytest.raises(InputError, match="limit of 250,000"):
        Hierarchy.load(path)


@pytest.mark.parametrize("seed", range(4))
def test_a_mutated_tree_file_gives_a_tree_or_a_refusal(tmp_path, seed):
    rng, names, path = random.Random(seed), list("abcde"), tmp_path / "t.json"
    strange = [None, True, -1, 0, 1, 2.0, 1e400, 10**30, "", "a", "1", "\ud800", [], [[1]], {}]
    text = Hierarchy.induce(np.eye(5), Classes([[name] for name in names])).as_json()
    for _ in range(150):
        graph = json.loads(text)
        for leaf in graph["nodes"] if rng.random() < 0.5 else ():
            leaf.pop("class_index", None)
        holders = [graph, graph["graph"], graph["nodes"], graph["links"]]
        holder = rng.choice(holders + rng.sample(graph["nodes"] + graph["links"], 6))
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if rng.random() < 0.2:
            del holder[key]
        else:
            holder[key] = rng.choice(strange)
        path.write_text(json.dumps(graph if rng.random() < 0.98 else rng.choice(strange)))
        try:
            hierarchy = Hierarchy.load(path, rng.choice([names, None]))
        except InputError as error:
            assert "t.json" in str(error)
        else:
            assert TreeHead(hierarchy)(
                torch.ones(1, hierarchy.classes)
            ).exp().sum().item() == pytest.approx(1)
            hierarchy.save(path)
            assert Hierarchy.load(path).digest() == hierarchy.digest()
