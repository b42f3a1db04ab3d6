"""A new final layer for a user's own classes, fitted on the frozen network's features."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xaiwsol.models.heads import final_layer, replace_head


def fit_new_head(module: nn.Module, classes: int, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
    """Multinomial logistic regression, with a unit Gaussian prior on standardised weights."""
    seen: list[Tensor] = []
    labels = []
    module.eval()
    with (
        torch.no_grad(),
        final_layer(module).register_forward_pre_hook(lambda _, x: seen.append(x[0])),
    ):
        for inputs, own in batches:
            module(inputs)
            labels.append(own)
    features, truth = torch.cat(seen), torch.cat(labels)
    mean = features.mean(0)
    scale = features.sub_(mean).std().clamp_min(1e-12)
    features /= scale

    weight = features.new_zeros(classes, features.shape[1], requires_grad=True)
    bias = features.new_zeros(classes, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [weight, bias], max_iter=100, history_size=10, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        optimizer.zero_grad()
        loss = F.cross_entropy(F.linear(features, weight, bias), truth)
        loss = loss + weight.square().sum() / (2 * len(truth))
        loss.backward()
        return loss

    optimizer.step(objective)
    head = replace_head(module, classes)
    with torch.no_grad():
        head.weight.copy_(weight / scale)
        head.bias.copy_(bias - head.weight @ mean)
