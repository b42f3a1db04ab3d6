"""A small network of four stages, with room for a step before them and for any head."""

import torch
from torch import nn

from tests.samples import randomized

X = torch.randn(3, 3, 48, 48, generator=torch.Generator().manual_seed(0))


class Net(nn.Module):
    """`head(net, features)` gives 8 numbers an image, and may use `net.part`."""

    def __init__(self, head=None, part=None, before=None, activation=nn.ReLU, logits=3):
        super().__init__()
        torch.manual_seed(0)
        self.before = before or (lambda x: x)
        self.head = head or (lambda _, features: features.mean((2, 3)))
        stages = (
            nn.Sequential(
                nn.Conv2d(channels, 8, 3, padding=1),
                nn.BatchNorm2d(8),
                activation(),
                nn.MaxPool2d(3, 2, 1),
            )
            for channels in (3, 8, 8, 8)
        )
        self.body, self.fc = nn.Sequential(*stages), nn.Linear(8, logits)
        self.part = part and part()
        randomized(self)

    def forward(self, x):
        return self.fc(self.head(self, self.body(self.before(x))))
