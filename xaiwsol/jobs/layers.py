"""`layers`."""

from typing import Any

from xaiwsol.attribution.layers import Layers
from xaiwsol.attribution.program import record
from xaiwsol.models.choice import ModelChoice
from xaiwsol.models.classifier import Classifier
from xaiwsol.models.loading import load_classifier


def list_layers(model: ModelChoice, every: bool) -> tuple[Classifier, list[dict[str, Any]]]:
    classifier = load_classifier(model)
    layers = Layers(record(classifier.module, classifier.preprocessing.blank()))
    numbers = {layer: number for number, layer in ({"0": layers.find("0")} | layers.stages).items()}
    listed = (
        [layers.find("0"), *filter(layers.is_read, layers.named.values())]
        if every
        else list(numbers)
    )
    return classifier, [
        {
            "layer": numbers.get(layer),
            "module": f".{layer.module}" if layer.module.isdecimal() else layer.module,
            "channels": layer.channels,
            "height": layer.grid[0],
            "width": layer.grid[1],
        }
        for layer in listed
    ]
