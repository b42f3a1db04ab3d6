"""The methods for vision transformers, from the shared passes."""

from collections.abc import Callable, Sequence
from typing import Annotated

import torch
from torch import Tensor

from xaiwsol.attribution.kinds import About, Reader
from xaiwsol.attribution.layers import Layers, UndefinedError
from xaiwsol.attribution.libra import Libra
from xaiwsol.attribution.parameters import Between
from xaiwsol.attribution.passes import Exit, Passes, Reading, Sweep
from xaiwsol.attribution.rules import Gradient
from xaiwsol.attribution.transformer import Attention, Transformer, find_transformer
from xaiwsol.errors import UsageError

LEGRAD_BLOCKS = 2


def _attentions(model: Transformer) -> list[Attention]:
    return [*(block.attention for block in model.blocks), *filter(None, [model.pooling])]


def _reads(attentions: Sequence[Attention]) -> list[int]:
    return [value for attention in attentions for value in attention.reads]


def _flow(model: Transformer, mixing: Callable[[Attention], Tensor]) -> Tensor:
    """The head's row of the product of `I + mixing` over the blocks. A row is cheap to carry."""
    row = mixing(model.pooling) if model.pooling else model.read_tokens[None, None]
    for block in reversed(model.blocks):
        row = row + row @ mixing(block.attention).to(row.dtype)  # a softmax may be in float32
    return model.on_photo(row[:, 0])


def rollout(layers: Layers, _: str) -> Reading:
    model = find_transformer(layers)

    def draw(passes: Passes) -> Tensor:
        # Each row of attention sums to 1, so normalising halves it.
        return _flow(model, lambda a: a.weights(passes.values).mean(1)) / 2 ** len(model.blocks)

    return Reading(model.tokens, _reads(_attentions(model)), {}, draw)


def chefer_under(rule: type[Gradient]) -> Callable[[Layers, str], Reading]:
    def plan(layers: Layers, _: str) -> Reading:
        model, sweep = find_transformer(layers), Sweep(rule)
        attentions = _attentions(model)

        def draw(passes: Passes) -> Tensor:
            values, gradients = passes.values, passes.gradients(sweep)
            return _flow(
                model, lambda a: (a.weights(values) * a.gradient(values, gradients)).relu_().mean(1)
            )

        outputs = [attention.output for attention in attentions]
        return Reading(model.tokens, _reads(attentions), {sweep: outputs}, draw)

    return plan


def legrad(
    layers: Layers, _: str, blocks: Annotated[int, Between(1, 1000)] = LEGRAD_BLOCKS
) -> Reading:
    model = find_transformer(layers)
    if blocks > len(model.blocks):
        raise UsageError(f"The model has {len(model.blocks)} blocks. Give --param blocks=N.")

    def head(tokens: Tensor) -> Tensor:
        return model.head(tokens.mean(1, keepdim=True).expand_as(tokens))

    sweeps = {Sweep(exit=Exit(b.output, head)): b.attention for b in model.blocks[-blocks:]}

    def draw(passes: Passes) -> Tensor:
        gradients = (a.gradient(passes.values, passes.gradients(s)) for s, a in sweeps.items())
        return model.on_photo(torch.stack([g.relu().mean((1, 2)) for g in gradients]).sum(0))

    wanted = {sweep: [attention.output] for sweep, attention in sweeps.items()}
    return Reading(model.tokens, _reads(list(sweeps.values())), wanted, draw)


def libragrad(layers: Layers, _: str) -> Reading:
    model = find_transformer(layers)
    inputs = [block.input for block in model.blocks]
    if refusal := Libra.refusal(layers.program, layers.program.after(inputs)):
        raise UndefinedError(refusal)

    def draw(passes: Passes) -> Tensor:
        gradients = passes.gradients(Sweep(Libra))
        shares = [torch.linalg.vecdot(passes.values[v], gradients[v]) for v in inputs]
        return model.on_photo(torch.stack(shares).sum(0))

    return Reading(model.tokens, inputs, {Sweep(Libra): inputs}, draw)


ATTENTION_METHODS = {
    "rollout": Reader(
        rollout, About("Π (mean A + I) / 2; ignores the class", "Abnar and Zuidema 2020", "1")
    ),
    "chefer": Reader(
        chefer_under(Gradient), About("Π (mean relu(A · g) + I)", "Chefer et al. 2021", "2")
    ),
    "legrad": Reader(
        legrad,
        About("Σ mean relu(g by A), for each block's own logit", "Bousselham et al. 2025", "1"),
    ),
    "libragrad": Reader(
        libragrad,
        About("Σ a · g over blocks; attention, norms and gates held", "Mehri et al. 2025", "2"),
    ),
}
