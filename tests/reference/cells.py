"""The paper's grid from captum, one cell at a time, on a ResNet split at each layer."""

import copy

import torch
import torch.nn.functional as F
from captum.attr import DeepLift, GuidedBackprop, LayerGradCam, Saliency
from torch import nn

METHODS = ("gradcam", "saliency", "deeplift", "gbp")
CELLS = [(m, n) for m in METHODS for n in range(5) if n < 4 or m in ("gradcam", "deeplift")]


class SplitResNet:
    """Takes a timm ResNet, whose ReLUs are modules of their own."""

    def __init__(self, model):
        m = self.model = copy.deepcopy(model).eval()
        for module in m.modules():
            if isinstance(module, nn.ReLU):
                module.inplace = False
        first = nn.Sequential(m.conv1, m.bn1, m.act1, m.maxpool, m.layer1)
        self.parts = [first, m.layer2, m.layer3, m.layer4, nn.Sequential(m.global_pool, m.fc)]

    def heatmaps(self, method, layer, images, targets):
        if method == "gradcam":
            module = self.parts[layer - 1] if layer else self.model.conv1
            network = nn.Sequential(*self.parts)
            return LayerGradCam(network, module).attribute(images, targets)[:, 0].detach()
        with torch.no_grad():
            a = nn.Sequential(*self.parts[:layer])(images)
        a, rest = a.clone().requires_grad_(), nn.Sequential(*self.parts[layer:])
        if method == "deeplift":
            return DeepLift(rest).attribute(a, target=targets).sum(1).detach()
        if method == "gbp":
            total = GuidedBackprop(rest).attribute(a, targets).sum(1)
            return F.max_pool2d(-total, 2, stride=1, padding=1) if layer else total
        g = Saliency(rest).attribute(a, targets, abs=False)
        if not layer:
            return g.max(1).values.abs()
        return F.avg_pool2d((g.sum((2, 3), keepdim=True) * g).mean(1), 2, stride=1, padding=1)
