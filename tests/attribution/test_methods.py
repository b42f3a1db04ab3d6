import captum.attr
import numpy as np
import pytest
import pytorch_grad_cam as peer
import torch
import torchcam
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import nn

import xaiwsol
from tests.samples import randomized, tiny_resnet, tiny_vit
from xaiwsol.attribution.attention_maps import ATTENTION_METHODS
from xaiwsol.attribution.methods import METHODS
from xaiwsol.attribution.sampling import seed_of
from xaiwsol.errors import InputError

X = torch.randn(3, 3, 64, 64, generator=torch.Generator().manual_seed(0))


def assert_close(ours, theirs, tolerance=1e-3):
    theirs = torch.as_tensor(theirs).detach().numpy()
    assert np.linalg.norm(ours - theirs) < tolerance * np.linalg.norm(theirs)


def activation_and_gradient(model, module):
    seen = []
    with module.register_forward_hook(lambda _, __, output: seen.append(output)):
        logits = model(X)
    return seen[0], torch.autograd.grad(logits[:, 2].sum(), seen)[0]


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("gradcam-relu", peer.GradCAM),
        ("xgradcam", peer.XGradCAM),
        ("hirescam", peer.HiResCAM),
        ("layercam", peer.LayerCAM),
        ("scorecam", peer.ScoreCAM),
    ],
)
@pytest.mark.parametrize("layer", [2, 4])
def test_cams_equal_pytorch_grad_cams(name, theirs, layer):
    model = tiny_resnet()
    module = model.get_submodule(f"layer{layer}")
    a, g = (t.detach().numpy() for t in activation_and_gradient(model, module))
    with theirs(model, [module]) as cam:
        cam.device = "cpu"
        expected = cam.get_cam_image(X, module, [ClassifierOutputTarget(2)] * 3, a, g, False)
    (ours,) = xaiwsol.attribute(model, X, name, layer, 2).values()
    np.testing.assert_allclose(ours, np.maximum(expected, 0), atol=1e-4 * abs(expected).max())


def test_gradcam_plus_plus_and_eigencam_equal_their_papers():
    """pytorch-grad-cam adds an epsilon that swamps small gradients, and centres Eigen-CAM."""
    model = tiny_resnet()
    for layer in (1, 3):
        a, g = (
            t.detach().double()
            for t in activation_and_gradient(model, model.get_submodule(f"layer{layer}"))
        )
        maps = xaiwsol.attribute(model, X, "gradcam++,eigencam", layer, 2)
        alpha = (g**2 / (2 * g**2 + a.sum((2, 3), keepdim=True) * g**3)).nan_to_num()
        assert_close(
            maps[f"gradcam++/{layer}"],
            ((alpha * g.relu()).sum((2, 3), keepdim=True) * a).sum(1).relu(),
        )
        rows = a.flatten(2).mT
        assert_close(
            maps[f"eigencam/{layer}"].reshape(3, -1),
            (rows @ torch.linalg.svd(rows).Vh[:, :1].mT)[..., 0].abs(),
        )


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("integrated-gradients", "IntegratedGradients"),
        ("input-x-gradient", "InputXGradient"),
        ("deconvolution", "Deconvolution"),
    ],
)
def test_captums_methods_by_name(name, theirs):
    model = tiny_resnet().double()
    ours = xaiwsol.attribute(model, X[:1], name, target=2)[name]
    for module in model.modules():
        module.inplace = False
    assert_close(
        ours,
        getattr(captum.attr, theirs)(model)
        .attribute(X[:1].double().requires_grad_(), target=2)
        .abs()
        .sum(1),
    )


def test_lrp_equals_zennit_with_its_own_canonizer():
    import torchvision
    from zennit.composites import EpsilonPlusFlat
    from zennit.torchvision import ResNetCanonizer

    torch.manual_seed(0)
    model, x = randomized(torchvision.models.resnet18()).double(), X[:1].double().requires_grad_()
    for module in model.modules():
        module.eps = 1e-12  # zennit's merged batch norms still divide by the root of 1 + eps
    ours = xaiwsol.attribute(model, x, "lrp", target=2)["lrp"]
    with EpsilonPlusFlat(canonizers=[ResNetCanonizer()]).context(model):
        assert_close(ours, torch.autograd.grad(model(x)[0, 2], x)[0].sum(1), 1e-5)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_is_repeatable_whatever_the_batch_and_leaves_no_trace(name, device):
    model = (tiny_vit() if name in ATTENTION_METHODS else tiny_resnet()).double().to(device)
    x = X[:, :, :32, :32] if name == "occlusion" else X
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    together, alone = (
        xaiwsol.attribute(model, x, name, batch_size=2),
        xaiwsol.attribute(model, x[1:2], name),
    )
    for cell, maps in together.items():
        assert np.isfinite(maps).all() and maps.ndim == 3
        np.testing.assert_allclose(maps[1:2], alone[cell], atol=1e-6 * abs(maps).max())
    assert (
        torch.equal(before[0], torch.get_rng_state())
        and (before[1] == np.random.get_state()[1]).all()
    )
    assert not any(m._forward_hooks or m._backward_hooks for m in model.modules())
    assert all(p.requires_grad and p.grad is None for p in model.parameters())


@pytest.mark.parametrize("name", ["deconvolution", "lrp"])
def test_rules_for_relus_refuse_other_activations(name):
    model = nn.Sequential(nn.Conv2d(3, 2, 9, 9), nn.SiLU(), nn.Flatten(), nn.Linear(98, 3))
    with pytest.raises(InputError, match="'silu'"):
        xaiwsol.attribute(model, X, name)


def test_fusion_follows_the_class_in_a_scene_with_two_objects(data):
    from PIL import Image
    from skimage import data as samples

    scene = Image.fromarray(samples.gravel()).convert("RGB").resize((448, 448))
    scene.paste(Image.fromarray(samples.chelsea()).resize((216, 170)), (4, 40))
    scene.paste(Image.fromarray(samples.coffee()).resize((216, 170)), (228, 240))
    tabby, espresso = xaiwsol.attribute(
        "resnet50.tv_in1k", [scene] * 2, "fusion", target=[281, 967]
    )["fusion"]
    cat, cup = np.s_[5:26, :27], np.s_[30:51, 29:]
    assert (
        tabby[cat].mean() > 2 * tabby[cup].mean()
        and espresso[cup].mean() > 2 * espresso[cat].mean()
    )


def test_fusion_works_with_a_fixed_input_size():
    import timm

    model = timm.create_model("vit_tiny_patch16_224", img_size=64, depth=6)
    assert np.ptp(xaiwsol.attribute(model, X, "fusion")["fusion"], axis=(1, 2)).all()


def test_the_plain_gradient_equals_captums_saliency():
    model = tiny_resnet()
    expected = captum.attr.Saliency(model).attribute(X.clone().requires_grad_(), target=2).amax(1)
    assert_close(xaiwsol.attribute(model, X, "gradient", target=2)["gradient/0"], expected)


@pytest.mark.parametrize(("gamma", "references"), [(0.6, 3), (1, 1), (0.2, 50)])
def test_finer_cam_equals_torchcams(gamma, references):
    model, targets = tiny_resnet(), [1, 5, 2]
    settings = {"gamma": gamma, "references": references}
    (ours,) = xaiwsol.attribute(model, X, "finer-cam", 3, targets, param=settings).values()
    with torchcam.methods.FinerCAM(model, "layer3", gamma=gamma, num_references=references) as cam:
        assert_close(ours, cam(targets, model(X), normalized=False)[0])


@pytest.mark.parametrize("first", [1, 3])
def test_refinecam_equals_torchcams_product_of_the_layers(first):
    model, layers = tiny_resnet(), range(first, 5)
    cams = xaiwsol.attribute(model, X, "gradcam++", layers, 2).values()
    expected = torchcam.methods.RefineCAM.fuse_cams([*map(torch.tensor, cams)], normalized=False)
    (ours,) = xaiwsol.attribute(model, X, "refinecam", first, 2).values()
    assert_close(ours, expected)


def test_gradcam_plus_plus_stays_finite_where_its_denominator_is_zero():
    a, g = torch.tensor([-1.0, -1, 1, 2]).view(1, 2, 1, 2), torch.ones(1, 2, 1, 2)
    assert_close(METHODS["gradcam++"].recipe(a, g).numpy(), [[[0.4, 0.8]]])


@pytest.mark.parametrize("name", ["smoothgrad", "gradient-shap", "occlusion"])
def test_sampled_maps_equal_captums_under_the_same_seed(name):
    model, x = tiny_resnet(), X[:1, :, :45, :38].contiguous()
    torch.manual_seed(seed_of(x))
    np.random.seed(seed_of(x))
    noise = 0.15 * (x.max() - x.min()).item()
    method, options = {
        "smoothgrad": (
            captum.attr.NoiseTunnel(captum.attr.Saliency(model)),
            {"nt_samples": 25, "nt_samples_batch_size": 5, "stdevs": noise},
        ),
        "gradient-shap": (captum.attr.GradientShap(model), {"baselines": 0 * x, "stdevs": noise}),
        "occlusion": (
            captum.attr.Occlusion(model),
            {"sliding_window_shapes": (3, 6, 5), "strides": (3, 3, 2)},
        ),
    }[name]
    expected = method.attribute(x.clone().requires_grad_(), target=2, **options)
    expected = expected if name == "occlusion" else expected.abs()
    assert_close(xaiwsol.attribute(model, x, name, target=2)[name], expected.sum(1))
