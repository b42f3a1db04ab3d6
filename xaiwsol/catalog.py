"""What there is to choose from: the methods, and a model's layers."""

from collections.abc import Sequence
from typing import Any

from xaiwsol import messages
from xaiwsol.arguments import PathName, Several
from xaiwsol.models.choice import DEFAULT_MODEL, ModelChoice
from xaiwsol.report.output import Output, check_format
from xaiwsol.report.table import Table

_TRIVIAL = {"center": "a Gaussian in the middle", "noise": "uniform noise"}


def methods(*, format: str = "table") -> Output:
    """List every method with its recipe, source, cost and parameters.

    >>> [record["method"] for record in xaiwsol.methods().records()][:2]
    ['gradcam', 'saliency']
    """
    from xaiwsol.attribution.methods import find_method, method_names
    from xaiwsol.attribution.parameters import REQUIRED

    records, rows = [], []
    for name, method in map(find_method, method_names()):
        defaults = {p.name: None if p.default is REQUIRED else p.default for p in method.parameters}
        about = method.about._asdict()
        records.append(
            {"method": name, "layers": [*method.layers], **about, "parameters": defaults}
        )
        rows.append([name, *method.about, " ".join(map(str, method.parameters))])
    for name, text in _TRIVIAL.items():
        about = {"recipe": text, "source": "a trivial baseline", "cost": "0"}
        records.append({"method": name, "layers": [], **about, "parameters": {}})
        rows.append([name, *about.values(), ""])
    note = (
        "a: a layer's activation. A: a block's attention. g: the gradient by either. Σc: over "
        "channels. Cost: about so many forward passes. Parameters are at their defaults."
    )
    table = Table("Methods", ["method", "recipe", "source", "cost", "parameters"], rows, [note], 5)
    return Output(records, [table], check_format(format))


def layers(
    model: Any = DEFAULT_MODEL,
    *,
    weights: PathName | None = None,
    classes: PathName | Sequence[str] | None = None,
    prompt: str | None = None,
    input_size: Several = None,
    mean: Several = (),
    std: Several = (),
    tones: Several = None,
    all: bool = False,
    format: str = "table",
) -> Output:
    """List layers 0 to 4 of a model, or with `all` every module that can be a layer.

    >>> [record["module"] for record in xaiwsol.layers(model).records()]
    ['input', 'layer1', 'layer2', 'layer3', 'layer4']
    """
    from xaiwsol.attribution.layers import Layers
    from xaiwsol.attribution.program import record
    from xaiwsol.models.loading import load_classifier

    format = check_format(format)
    choice = ModelChoice.of(model, weights, classes, prompt, input_size, mean, std, tones)
    classifier = load_classifier(choice)
    known = Layers(record(classifier.module, classifier.preprocessing.blank()))
    numbers = {layer: number for number, layer in ({"0": known.find("0")} | known.stages).items()}
    listed = [known.find("0"), *filter(known.is_read, known.named.values())] if all else numbers
    records, rows = [], []
    for layer in listed:
        number, (height, width) = numbers.get(layer), layer.grid
        module = f".{layer.module}" if layer.module.isdecimal() else layer.module
        size = {"channels": layer.channels, "height": height, "width": width}
        records.append({"layer": number, "module": module, **size})
        rows.append([number or "", module, str(layer.channels), f"{width}×{height}"])
    for note in classifier.notes if format in ("json", "csv") else ():
        messages.note(note)
    title = f"{classifier.name}, {len(classifier.classes):,} classes"
    notes = [f"Photos are {classifier.preprocessing}.", *classifier.notes]
    table = Table(title, ["layer", "module", "channels", "size"], rows, notes, labels=2)
    return Output(records, [table], format)
