"""The tree loss against a loop over nodes, its share of a training step, and induction."""

import resource
import time
import timeit
from functools import partial

import timing  # noqa: F401
import timm
import torch
import torch.nn.functional as F

from tests.reference import tree as reference
from xaiwsol.memory import keep_freed_memory
from xaiwsol.nbdt import Hierarchy, TreeLoss


def seconds(loss, classes, repeat, images=256):
    logits = torch.randn(images, classes, requires_grad=True)
    labels = torch.randint(classes, (images,))
    return min(timeit.repeat(lambda: loss(logits, labels).backward(), number=1, repeat=repeat))


def main():
    torch.manual_seed(0)
    start = time.perf_counter()
    large = Hierarchy.induce(torch.randn(21_000, 2048))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"induction, 21,000 classes × 2,048: {time.perf_counter() - start:.0f} s, {peak:.0f} MB")

    keep_freed_memory()
    model = timm.create_model("resnet18.tv_in1k", pretrained=True)
    hierarchy = Hierarchy.induce(model.fc.weight)
    ours, loop = TreeLoss(hierarchy), partial(reference.loss, hierarchy)
    logits, labels = torch.randn(256, 1000), torch.randint(1000, (256,))
    torch.testing.assert_close(ours(logits, labels), loop(logits, labels))
    fast, slow = seconds(ours, 1000, 50), seconds(loop, 1000, 3)
    print(
        f"256 images, 1,000 classes: {1e3 * fast:.1f} ms; the loop {slow:.2f} s, {slow / fast:.0f}×"
    )
    for tree in (Hierarchy.induce(torch.randn(4000, 256)), large):
        print(f"{tree.classes:,} classes: {1e3 * seconds(TreeLoss(tree), tree.classes, 10):.1f} ms")

    model = model.to(memory_format=torch.channels_last)
    x, y = torch.randn(16, 3, 224, 224).contiguous(memory_format=torch.channels_last), labels[:16]
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, 0.9)

    def step(with_tree):
        optimizer.zero_grad()
        logits = model(x)
        (F.cross_entropy(logits, y) + (ours(logits, y) if with_tree else 0)).backward()
        optimizer.step()

    pairs = [
        [timeit.timeit(partial(step, tree), number=1) for tree in (False, True)] for _ in range(6)
    ]
    plain, with_tree = map(min, zip(*pairs, strict=True))
    print(f"a ResNet-18 step of 16: {plain:.3f} s, and {with_tree / plain - 1:+.1%} with the tree")


if __name__ == "__main__":
    main()
