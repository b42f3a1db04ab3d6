"""The transformer methods by their papers, on timm's ViT with its attention written out."""

import torch
import torch.nn.functional as F


def _norm(norm, x, held):
    if not held:
        return norm(x)
    deviation = (x.var(-1, keepdim=True, unbiased=False) + norm.eps).sqrt().detach()
    return (x - x.mean(-1, keepdim=True)) / deviation * norm.weight + norm.bias


def _attend(q, k, v, heads, held):
    q, k, v = (t.unflatten(2, (heads, -1)).transpose(1, 2) for t in (q, k, v))
    attention = (q @ k.mT / q.shape[-1] ** 0.5).softmax(-1)
    attention = attention.detach().requires_grad_() if held else attention
    return (attention @ v).transpose(1, 2).flatten(2), attention


def _mlp(mlp, x, held):
    x = mlp.fc1(x)
    return mlp.fc2(x * torch.special.ndtr(x).detach() if held else F.gelu(x))


def _head(model, x, held=False):
    """The logits, and the attention of the pooling if there is one."""
    x = x if isinstance(model.norm, torch.nn.Identity) else _norm(model.norm, x, held)
    if hasattr(model, "head_dist"):
        return (model.head(x[:, 0]) + model.head_dist(x[:, 1])) / 2, None
    if model.global_pool == "avg":
        pooled = x[:, model.num_prefix_tokens :].mean(1)
        return model.head(_norm(model.fc_norm, pooled, held)), None
    if not (pool := model.attn_pool):
        return model.head(x[:, 0]), None
    query = pool.q(pool.latent.expand(len(x), -1, -1))
    x, attention = _attend(query, *pool.kv(x).chunk(2, 2), pool.num_heads, held)
    x = pool.proj(x)
    return model.head((x + _mlp(pool.mlp, _norm(pool.norm, x, held), held))[:, 0]), attention


def _forward(model, images, held=False):
    """The tokens before and behind each block, and each block's attention."""
    tokens, attentions = [model._pos_embed(model.patch_embed(images))], []
    for block in model.blocks:
        qkv = block.attn.qkv(_norm(block.norm1, tokens[-1], held)).chunk(3, 2)
        mixed, attention = _attend(*qkv, block.attn.num_heads, held)
        x = tokens[-1] + block.ls1(block.attn.proj(mixed))
        tokens.append(x + block.ls2(_mlp(block.mlp, _norm(block.norm2, x, held), held)))
        attentions.append(attention)
    return tokens, attentions


def _gradient(logits, targets, by):
    score = logits.gather(1, torch.tensor(targets)[:, None]).sum()
    return torch.autograd.grad(score, by, retain_graph=True)[0]


def _read_row(model, matrix, pooling):
    if pooling is not None:
        return (pooling @ matrix)[:, 0]
    if model.global_pool == "avg":
        return matrix[:, model.num_prefix_tokens :].mean(1)
    return matrix[:, : 1 + hasattr(model, "head_dist")].mean(1)


def maps_of(model, images, targets):
    tokens, attentions = _forward(model, images)
    logits, pooling = _head(model, tokens[-1])
    torch.testing.assert_close(logits, model(images))

    def relevance(attention):
        return (attention * _gradient(logits, targets, attention)).relu().mean(1)

    rollout = chefer = identity = torch.eye(tokens[0].shape[1], dtype=images.dtype)
    for attention in attentions:
        mixing = attention.mean(1) + identity
        rollout = mixing / mixing.sum(2, keepdim=True) @ rollout
        chefer = chefer + relevance(attention) @ chefer

    legrad = 0
    for output, attention in zip(tokens[-2:], attentions[-2:], strict=True):
        early, _ = _head(model, output.mean(1, keepdim=True).expand_as(output))
        legrad = legrad + _gradient(early, targets, attention).relu().mean((1, 2))

    held, _ = _forward(model, images, held=True)
    held_logits, _ = _head(model, held[-1], held=True)
    maps = {
        "rollout": _read_row(model, rollout, None if pooling is None else pooling.mean(1)),
        "chefer": _read_row(model, chefer, None if pooling is None else relevance(pooling)),
        "legrad": legrad,
        "libragrad": sum((x * _gradient(held_logits, targets, x)).sum(2) for x in held[:-1]),
    }
    grid, first = model.patch_embed.grid_size, model.num_prefix_tokens
    return {name: m[:, first:].unflatten(1, grid).detach().numpy() for name, m in maps.items()}
