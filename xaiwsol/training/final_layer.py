"""A new final layer for a user's own classes, fitted on the frozen network's features."""

from collections.abc import Callable, Iterable
from itertools import chain

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xaiwsol.distributed import World
from xaiwsol.models.final_layer import final_layer, replace_final_layer

# Strong: small weights lie near the class means, which gives a tree that agrees with them, and
# gentle gradients for the network behind.
_PRIOR = 100


class FinalLayerFit:
    """Gives the module a new final layer, and holds the photos' features to fit it on."""

    def __init__(
        self,
        module: nn.Module,
        classes: int,
        batches: Iterable[tuple[Tensor, Tensor]],
        world: World,
    ) -> None:
        seen: list[Tensor] = []
        labels = []
        hook = final_layer(module.eval()).register_forward_pre_hook(
            lambda _, x: seen.append((x[0].mean((2, 3)) if x[0].ndim == 4 else x[0]).cpu())
        )
        with torch.no_grad(), hook:
            for inputs, batch_labels in batches:
                module(inputs)
                labels.append(batch_labels.cpu())
        self.layer = replace_final_layer(module, classes)
        self.features, self.labels = (
            torch.cat([*chain(*world.gather(pieces))]).to(self.layer.weight.device)
            for pieces in (seen, labels)
        )
        self.mean = self.features.mean(0)
        self.scale = self.features.sub_(self.mean).std().clamp_min(1e-12)
        self.features /= self.scale

    def fit(self, loss: Callable[[Tensor, Tensor], Tensor]) -> None:
        """Minimise a loss of logits and labels, with a Gaussian prior on the weights."""
        weight, bias = (torch.zeros_like(p) for p in self.layer.parameters())
        weight, bias = weight.flatten(1).detach().requires_grad_(), bias.requires_grad_()
        optimizer = torch.optim.LBFGS(
            [weight, bias], max_iter=100, history_size=10, line_search_fn="strong_wolfe"
        )

        def objective() -> Tensor:
            optimizer.zero_grad()
            prior = _PRIOR * weight.square().sum() / (2 * len(self.labels))
            total = loss(F.linear(self.features, weight, bias), self.labels) + prior
            total.backward()
            return total

        optimizer.step(objective)
        with torch.no_grad():
            fitted = weight / self.scale, bias - weight / self.scale @ self.mean
            for parameter, values in zip(self.layer.parameters(), fitted, strict=True):
                parameter.copy_(values.view(parameter.shape))
