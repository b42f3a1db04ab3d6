"""The blocks and the attention of a vision transformer, found in its recorded program."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from xaiwsol.attribution.layers import Layer, Layers, UndefinedError
from xaiwsol.attribution.operations import differentiable
from xaiwsol.attribution.program import INPUT, Program, Step, Value, Values, execute
from xaiwsol.models.precision import exact_inference

FUSED = "scaled_dot_product_attention"
_PRODUCTS = {"matmul", "bmm", "einsum"}
_RECASTS = {"to", "type_as", "reshape"}


class Attention(NamedTuple):
    """torch's fused step, or the softmax of one that is written out."""

    step: Step
    images: int

    @property
    def output(self) -> int:
        return self.step.outputs[0]

    @property
    def reads(self) -> tuple[int, ...]:
        return self.step.inputs if self.step.name == FUSED else self.step.outputs

    def weights(self, values: Values) -> Tensor:
        """After the softmax: images × heads × queries × keys."""
        is_fused = self.step.name == FUSED
        return self._by_head(fused_weights(self.step, values) if is_fused else values[self.output])

    def gradient(self, values: Values, gradients: Values) -> Tensor:
        """By the weights, from the gradient by `output`."""
        gradient = gradients[self.output]
        if self.step.name == FUSED:
            gradient = gradient @ _argument(self.step, "value", values).mT
        return self._by_head(gradient)

    def _by_head(self, tensor: Tensor) -> Tensor:
        return tensor.reshape(self.images, -1, *tensor.shape[-2:])


def _argument(step: Step, name: str, values: Values) -> Tensor:
    given = step.arguments[name]
    return values[given.number] if isinstance(given, Value) else given


def fused_weights(step: Step, values: Values) -> Tensor:
    """What the fused step does not give. It is kept among the values, under a negative number."""
    if (number := -step.outputs[0]) not in values:
        query, key, mask = (_argument(step, name, values) for name in ("query", "key", "attn_mask"))
        scale = step.arguments["scale"]
        scores = (query * (query.shape[-1] ** -0.5 if scale is None else scale)) @ key.mT
        if mask is not None:
            scores = scores + mask if mask.is_floating_point() else scores.where(mask, -torch.inf)
        values[number] = scores.softmax(-1)
    return values[number]


class Block(NamedTuple):
    input: int
    attention: Attention
    output: int


@dataclass(frozen=True)
class Transformer:
    program: Program
    tokens: Layer  # the first block's input
    blocks: list[Block]
    pooling: Attention | None  # where the head gathers the tokens by a query of its own

    @cached_property
    def _head_steps(self) -> list[Step]:
        return list(map(differentiable, self.program.after([self.blocks[-1].output])))

    def head(self, tokens: Tensor) -> Tensor:
        """The logits, if these were the last block's output."""
        output = self.program.output
        return execute(self._head_steps, {self.blocks[-1].output: tokens}, {output})[output]

    @cached_property
    @exact_inference()
    def read_tokens(self) -> Tensor:
        """Even weights on the class and distillation tokens, or else on the patches."""
        weights = (step.arguments.get("weight") for step in self.program.steps)
        like = next(weight for weight in weights if isinstance(weight, Tensor))
        generator = torch.Generator().manual_seed(0)
        noise = torch.randn(self.program.shapes[self.tokens.value], generator=generator).to(like)
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad(self.head(noise.requires_grad_()).sin().sum(), noise)
        is_read = gradient[0].any(1)
        is_patch = torch.zeros_like(is_read)
        is_patch[self.tokens.patches] = True
        chosen = is_read & ~is_patch if (is_read & ~is_patch).any() else is_patch
        return chosen.to(like) / chosen.sum()

    def on_photo(self, by_token: Tensor) -> Tensor:
        """From images × tokens to a map of the patches."""
        maps = by_token[:, self.tokens.patches].unflatten(1, self.tokens.grid)
        return self.tokens.placement.on_photo(maps, keep_sum=False)


def find_transformer(layers: Layers) -> Transformer:
    """Each block must have one attention among all tokens of one grid of patches."""
    program = layers.program
    if not (steps := [step for step in program.steps if _is_attention(step, program)]):
        raise UndefinedError("The model has no attention.")
    images, cuts = program.shapes[INPUT][0], sorted(program.cuts())
    starts = [max((cut for cut in cuts if cut < min(s.inputs)), default=INPUT) for s in steps]
    shape = program.shapes[starts[0]]
    tokens = layers.as_layer("the first block's input", starts[0]) if len(shape) == 3 else None
    extents = [_extent(step, program) for step in steps]
    pooling = None
    if tokens and len(steps) > 1 and extents[-1] == (1, shape[1]):
        pooling = Attention(steps.pop(), images)
        del starts[-1], extents[-1]
    sums = {step.outputs[0] for step in program.steps if step.name == "add"}
    ends = [
        c for c in cuts if c > steps[-1].outputs[0] and c in sums and program.shapes[c] == shape
    ]
    is_plain = len(set(starts)) == len(starts) and {program.shapes[s] for s in starts} == {shape}
    if not (tokens and ends and is_plain and set(extents) == {(shape[1], shape[1])}):
        raise UndefinedError(
            "The model's attention is not among all tokens of one grid of patches, as a ViT's is. "
            "It works in windows, on several grids or across channels."
        )
    if tokens.placement.lost_at:
        raise UndefinedError(f"The model moves the photo's pixels ('{tokens.placement.lost_at}').")
    parts = zip(starts, steps, [*starts[1:], ends[-1]], strict=True)
    blocks = [Block(start, Attention(step, images), end) for start, step, end in parts]
    return Transformer(program, tokens, blocks, pooling)


def _is_attention(step: Step, program: Program) -> bool:
    """A softmax is one if it weights the image's own values, and does not only gate them."""
    if step.name != "softmax" or len(program.shapes[step.outputs[0]]) < 3:
        return step.name == FUSED
    reached = set(step.outputs)
    for later in program.after(reached):
        if reached.intersection(later.inputs):
            if later.name not in _RECASTS:
                return later.name in _PRODUCTS
            reached.update(later.outputs)
    return False


def _extent(step: Step, program: Program) -> tuple[int, int] | None:
    """How many queries and keys it has, if it is of the usual kind."""
    shape, given = program.shapes[step.outputs[0]], step.arguments
    if step.name != FUSED:
        return (shape[-2], shape[-1]) if given["dim"] % len(shape) == len(shape) - 1 else None
    if given["is_causal"] or given.get("enable_gqa") or not isinstance(given["key"], Value):
        return None
    return shape[-2], program.shapes[given["key"].number][-2]
