"""Tree inference the slow, obvious way: a loop over nodes."""

import torch


def classes_below(hierarchy):
    below = {leaf: [label] for label, leaf in enumerate(hierarchy.leaf.tolist())}
    for node, children in reversed(list(enumerate(hierarchy.children))):
        if children:
            below[node] = [label for child in children for label in below[child]]
    return below


def decide(hierarchy, below, logits, node):
    means = [logits[:, below[child]].mean(1) for child in hierarchy.children[node]]
    return torch.stack(means, 1).log_softmax(1)


def log_probabilities(hierarchy, logits):
    below, reach = classes_below(hierarchy), {0: 0}
    for node, children in enumerate(hierarchy.children):
        if children:
            for child, step in zip(children, decide(hierarchy, below, logits, node).T, strict=True):
                reach[child] = reach[node] + step
    return torch.stack([reach[leaf] for leaf in hierarchy.leaf.tolist()], 1)


def loss(hierarchy, logits, labels):
    return torch.nn.functional.nll_loss(log_probabilities(hierarchy, logits), labels)


def hard_class(hierarchy, logits):
    below, node = classes_below(hierarchy), 0
    while hierarchy.children[node]:
        node = hierarchy.children[node][decide(hierarchy, below, logits[None], node).argmax()]
    return below[node][0]
