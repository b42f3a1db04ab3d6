import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from timm.models.deit import VisionTransformerDistilled
from timm.models.eva import Eva
from torch import nn

import xaiwsol
from tests.reference.transformers import maps_of
from tests.samples import spread_out, tiny_resnet, tiny_vit

X = torch.randn(3, 3, 64, 64, generator=torch.Generator().manual_seed(0)).double()
TARGETS = [1, 5, 2]
METHODS = ["rollout", "chefer", "legrad", "libragrad"]
KINDS = {
    "class token": {},
    "distilled": {"kind": VisionTransformerDistilled},
    "registers": {"reg_tokens": 3, "init_values": 0.5},
    "mean of patches": {"global_pool": "avg"},
    "no token": {"class_token": False, "global_pool": "avg"},
    "attention pool": {"class_token": False, "global_pool": "map"},
    "oblong": {"img_size": (64, 32)},
}


def explained(model, methods=METHODS, images=X, **options):
    return xaiwsol.attribute(model.double(), images, methods, target=TARGETS, **options)


def assert_equal_maps(ours, theirs, bound=1e-8):
    for name in theirs:
        assert theirs[name].std((1, 2)).all(), name
        assert np.abs(ours[name] - theirs[name]).max() < bound * np.abs(theirs[name]).max(), name


def unfused(model):
    for part in model.modules():
        if hasattr(part, "fused_attn"):
            part.fused_attn = False
    return model


@pytest.mark.parametrize("kind", KINDS)
def test_maps_equal_those_of_explicit_attention(kind, device):
    model, images = tiny_vit(**KINDS[kind]).double(), X[..., : 32 if kind == "oblong" else 64]
    fused = explained(model, [*METHODS, "fusion"], images, device=device, batch_size=2)
    assert_equal_maps(fused, maps_of(model, images, TARGETS))
    assert_equal_maps(explained(unfused(model), [*METHODS, "fusion"], images), fused, 1e-6)


def copy_blocks(source, blocks, names):
    for theirs, ours in zip(source.blocks, blocks, strict=True):
        for own, other in names.items():
            ours.get_submodule(own).load_state_dict(theirs.get_submodule(other).state_dict())


def torchvision_twin(source):
    model = torchvision.models.VisionTransformer(64, 16, 3, 3, 24, 96, num_classes=7).double()
    names = {"ln_1": "norm1", "ln_2": "norm2", "mlp.0": "mlp.fc1", "mlp.3": "mlp.fc2"}
    copy_blocks(source, model.encoder.layers, names | {"self_attention.out_proj": "attn.proj"})
    for theirs, ours in zip(source.blocks, model.encoder.layers, strict=True):
        ours.self_attention.in_proj_weight = theirs.attn.qkv.weight
        ours.self_attention.in_proj_bias = theirs.attn.qkv.bias
    model.conv_proj, model.class_token = source.patch_embed.proj, source.cls_token
    model.encoder.pos_embedding, model.encoder.ln = source.pos_embed, source.norm
    model.heads = source.head
    return model.eval()


def test_torchvisions_vit_gives_the_same_maps_and_torchcams_legrad():
    from torchcam.methods import LeGrad

    source = tiny_vit().double()
    ours = explained(model := torchvision_twin(source))
    assert_equal_maps(ours, maps_of(source, X, TARGETS))
    with LeGrad(model, list(model.encoder.layers)[-2:]) as peer:
        model(X)
        (mean,) = peer(TARGETS, normalized=False)
    assert_equal_maps(ours, {"legrad": 2 * mean.detach().numpy()})


@pytest.mark.parametrize("family", ["ViT", "DeiT", "Dinov2", "Beit", "CLIP", "Siglip"])
def test_transformers_models_give_the_same_maps_fused_or_not(family):
    shape = {"image_size": 64, "patch_size": 16, "hidden_size": 24, "intermediate_size": 48}
    shape |= {"num_hidden_layers": 2, "num_attention_heads": 3}
    shape = {"vision_config": shape} if family in ("CLIP", "Siglip") else shape
    maps = []
    for attention in ("sdpa", "eager"):
        torch.manual_seed(0)
        config = getattr(transformers, f"{family}Config")(**shape, num_labels=7)
        model = spread_out(getattr(transformers, f"{family}ForImageClassification")(config))
        model.set_attn_implementation(attention)
        maps.append(explained(model, [*METHODS, "fusion"]))
    assert_equal_maps(*maps, 1e-3)  # its own softmax is in float32


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"act_layer": "quick_gelu"},
        {"act_layer": "gelu_tanh"},
        {"norm_layer": nn.RMSNorm},
        {"qk_norm": True},
        {"kind": Eva, "swiglu_mlp": True, "use_rot_pos_emb": True},
    ],
    ids=str,
)
def test_without_biases_each_block_of_libragrad_sums_to_the_logit(options):
    model = tiny_vit(class_token=False, global_pool="avg", **options).double()
    for name, parameter in model.named_parameters():
        parameter.data *= "bias" not in name
    logits = model(X)[range(3), TARGETS].detach()
    for variant in (model, unfused(model)):
        sums = explained(variant, "libragrad")["libragrad"].sum((1, 2))
        np.testing.assert_allclose(sums, len(model.blocks) * logits, rtol=1e-6)


def test_the_class_token_may_stand_behind_the_patches():
    class Backwards(nn.Module):
        def __init__(self, vit):
            super().__init__()
            self.vit = vit

        def forward(self, x):
            vit = self.vit
            tokens = torch.cat([vit.patch_embed(x), vit.cls_token.expand(len(x), -1, -1)], 1)
            return vit.head(vit.norm(vit.blocks(tokens + vit.pos_embed.roll(-1, 1)))[:, -1])

    methods = [*METHODS, "gradcam", "deeplift"]
    first, last = (explained(m, methods, layer=4) for m in (tiny_vit(), Backwards(tiny_vit())))
    assert_equal_maps(last, first, 1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_a_cnn_and_windows_are_refused(method):
    shape = {"img_size": 64, "embed_dim": 8, "depths": (2, 2), "num_heads": (1, 1)}
    swin = timm.models.SwinTransformer(**shape, window_size=8)
    for model, cause in ((tiny_resnet(), "no attention"), (swin, "in windows")):
        with pytest.raises(xaiwsol.InputError, match=f"{method} is not defined.*{cause}"):
            explained(model, method)


def test_legrad_takes_any_number_of_the_models_blocks():
    maps = explained(tiny_vit(), "legrad", param={"blocks": [1, 2, 3]})
    assert (maps["legrad@blocks=1"] < maps["legrad@blocks=3"]).all()
    assert_equal_maps({"legrad": maps["legrad@blocks=2"]}, explained(tiny_vit(), "legrad"))
    with pytest.raises(xaiwsol.InputError, match="has 3 blocks"):
        explained(tiny_vit(), "legrad", param="blocks=4")


def test_fusion_on_a_transformer_follows_the_class():
    maps = xaiwsol.attribute(tiny_vit().double(), X[[0, 0]], "fusion", target=[1, 2])["fusion"]
    assert np.corrcoef(maps.reshape(2, -1))[0, 1] < 0.9
