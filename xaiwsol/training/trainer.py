"""Training for any objective, one resumable step at a time."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from xaiwsol.distributed import ALONE, World
from xaiwsol.errors import InputError
from xaiwsol.models.checkpoint import State
from xaiwsol.models.outputs import as_columns, logits_in
from xaiwsol.models.precision import full_precision
from xaiwsol.training.freezing import batch_norms
from xaiwsol.training.layout import lay_out
from xaiwsol.training.loader import Loader, split
from xaiwsol.training.replica import Replica, share_of
from xaiwsol.training.settings import MOMENTUM, WEIGHT_DECAY, Settings


class Objective(Protocol):
    # Besides the plain `accuracy`: each further one's name, and how logits give its classes.
    predictors: Any

    def loss(self, logits: Tensor, labels: Tensor, epochs_done: float) -> Tensor: ...


def diverged(cause: str) -> InputError:
    return InputError(
        f"The training has diverged: {cause}. The earlier epochs are kept. Start again with a "
        "lower --lr."
    )


class Trainer:
    """`chunk` images pass the network at once; a larger batch accumulates their gradients."""

    def __init__(
        self,
        module: nn.Module,
        objective: Objective,
        settings: Settings,
        loader: Loader,
        chunk: int,
        world: World = ALONE,
        change: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] | None = None,  # to each chunk
    ) -> None:
        self.module = lay_out(module, loader.device)
        self.settings, self.loader, self.chunk, self.world = settings, loader, chunk, world
        self.replica = Replica(module, loader.preprocessing.blank().to(loader.device), world)
        self.objective, self.change = objective, change
        self.optimizer = torch.optim.SGD(
            module.parameters(), settings.lr, MOMENTUM, weight_decay=WEIGHT_DECAY
        )
        self.on_gpu = loader.device.type == "cuda"
        bfloat16 = self.on_gpu and torch.cuda.get_device_capability(loader.device) >= (8, 0)
        self.half = torch.bfloat16 if bfloat16 else torch.float16
        self.scaler = torch.amp.GradScaler("cuda", enabled=self.on_gpu and not bfloat16)
        self.steps_in_epoch = math.ceil(len(loader) / settings.batch_size)
        self.step = 0
        self.loss_sum = 0.0  # of this epoch's steps

    def epoch(self) -> Iterator[None]:
        """Finish the current epoch, and yield after each step."""
        epoch, done = divmod(self.step, self.steps_in_epoch)
        if not done:
            self.loss_sum = 0.0
        order = np.random.default_rng([self.settings.seed, epoch]).permutation(len(self.loader))
        batches = split(order, self.settings.batch_size)[done:]
        steps = [split(share_of(batch, self.world), self.chunk) for batch in batches]
        regime = self.settings.regime
        loaded = self.loader.batches(
            (rows for chunks in steps for rows in chunks),
            (self.settings.seed, epoch),
            regime,
        )
        self.module.train()
        for norm in batch_norms(self.module) if regime.frozen_norms else ():
            norm.eval()
        for batch, chunks in zip(batches, steps, strict=True):
            self.update(loaded, len(chunks), len(batch))
            yield

    def update(self, loaded: Iterator[tuple[Tensor, Tensor]], chunks: int, images: int) -> None:
        """One step, on the next `chunks` of `loaded`: this process's share of `images` photos."""
        torch.manual_seed(hash((self.settings.seed, self.step)) + self.world.rank)  # for dropout
        self.optimizer.zero_grad()
        self.optimizer.param_groups[0]["lr"] = self.settings.rate(self.step / self.steps_in_epoch)
        total = torch.zeros((), device=self.loader.device)
        for chunk in range(chunks):
            inputs, labels = next(loaded)
            with self.replica.passing(last=chunk == chunks - 1):
                if not len(labels):
                    self.replica.idle(self.scaler.scale)
                    continue
                if self.change:
                    inputs, labels = self.change(inputs, labels)
                with torch.autocast("cuda", self.half, enabled=self.on_gpu):
                    logits = self.replica.logits(inputs)
                loss = self._loss(logits.float(), labels) * (len(labels) / images)
                self.replica.backward(self.scaler.scale(loss))
                total += loss.detach()
        self.loss_sum += self._finite(self.replica.total(total).item())
        # A lone process whose photos were all unreadable has no gradients, which a scaler refuses.
        if any(parameter.grad is not None for parameter in self.module.parameters()):
            self.scaler.step(self.optimizer)
            self.scaler.update()
        self.step += 1

    def _finite(self, loss: float) -> float:
        if not math.isfinite(loss):
            raise diverged(f"the loss turned NaN or infinite at step {self.step + 1:,}")
        return loss

    @torch.no_grad()
    @full_precision()
    def evaluate(self, batches: Iterator[tuple[Tensor, Tensor]]) -> dict[str, float]:
        """The figures of all processes together, each of which is given its own photos."""
        self.replica.share_buffers()
        self.module.eval()
        predictors = {"accuracy": lambda logits: logits.argmax(1), **self.objective.predictors}
        sums = torch.zeros(len(predictors) + 2, dtype=torch.float64)
        for inputs, labels in batches:
            logits = as_columns(logits_in(self.module(inputs), len(inputs)), len(inputs))
            loss = self._loss(logits, labels).item() * len(labels)
            right = ((predict(logits) == labels).sum().item() for predict in predictors.values())
            sums += torch.tensor([loss, *(100 * n for n in right), len(labels)], dtype=sums.dtype)
        sums = self.replica.total(sums.to(self.loader.device) if self.on_gpu else sums)
        loss, *shares = (sums[:-1] / sums[-1]).tolist()
        accuracies = dict(zip(predictors, shares, strict=True))
        return {"loss": self._finite(loss), **accuracies, "images": int(sums[-1])}

    def _loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self.objective.loss(logits, labels, self.step / self.steps_in_epoch)

    def state(self) -> State:
        """All that is needed to go on from this step."""
        tensors = {f"model/{name}": tensor for name, tensor in self.module.state_dict().items()}
        for name, parameter in self.module.named_parameters():
            if (momentum := self.optimizer.state[parameter].get("momentum_buffer")) is not None:
                tensors[f"momentum/{name}"] = momentum
        return State(
            tensors,
            {"step": self.step, "loss_sum": self.loss_sum, "scaler": self.scaler.state_dict()},
        )

    def restore(self, state: State) -> None:
        self.module.load_state_dict(
            {name: state.tensors[f"model/{name}"] for name in self.module.state_dict()}
        )
        for name, parameter in self.module.named_parameters():
            if (momentum := state.tensors.get(f"momentum/{name}")) is not None:
                self.optimizer.state[parameter]["momentum_buffer"] = torch.empty_like(
                    parameter
                ).copy_(momentum)
        self.step, self.loss_sum = state.facts["step"], state.facts["loss_sum"]
        if state.facts["scaler"]:
            self.scaler.load_state_dict(state.facts["scaler"])
