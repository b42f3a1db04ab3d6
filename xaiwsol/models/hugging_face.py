"""Models of the `transformers` library, from the hub or from a folder."""

import importlib.util
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor, nn

from xaiwsol.data.classes import Classes
from xaiwsol.errors import InputError, UsageError, some
from xaiwsol.models.classifier import Preprocessing
from xaiwsol.models.networks import Network, Size, imagenet_classes
from xaiwsol.models.zero_shot import ZeroShot, prompts_for


class Request(NamedTuple):
    source: str  # a name on the hub, or a folder
    pretrained: bool
    size: Size | None = None
    names: Sequence[str] | None = None  # these two are for a zero-shot model
    prompt: str | None = None


def build_from_hub(request: Request) -> Network:
    if not importlib.util.find_spec("transformers"):
        raise InputError(f"{request.source} needs transformers: pip install 'xaiwsol[hf]'.")
    import transformers

    with _quiet():
        config = _fetch(transformers.AutoConfig, request.source)
        if config.model_type == "timm_wrapper":
            raise UsageError(f"{request.source} is timm's. Give its name without `hf:timm/`.")
        has_head = any("ForImageClassification" in name for name in config.architectures or ())
        kind = type(config)
        if not has_head and kind in transformers.MODEL_FOR_ZERO_SHOT_IMAGE_CLASSIFICATION_MAPPING:
            network = _zero_shot(request, config)
        elif kind in transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING:
            network = _classifier(request, config)
        else:
            raise InputError(f"{request.source} is a {config.model_type}, and no image classifier.")
        preprocessing, is_reversed = _stated_preprocessing(request.source)
    if is_reversed:
        network.module.register_forward_pre_hook(_reverse_channels)
    own_size = preprocessing.size if preprocessing else None
    if request.size and request.size != own_size and _has_positions(network.module):
        network.module.register_forward_pre_hook(_stretch_positions, with_kwargs=True)
    return network._replace(preprocessing=preprocessing)


def describe_live(module: Any) -> Network:
    """What a user's own transformers module says of itself."""
    with _quiet():
        source = module.name_or_path
        stated, is_reversed = _stated_preprocessing(source) if source else (None, False)
    if is_reversed:
        raise InputError(f"{source} takes its channels in reverse. Give it as 'hf:{source}'.")
    return Network(module, stated, _classes(module.config))


@contextmanager
def _quiet() -> Iterator[None]:
    from transformers.utils import logging

    level, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if has_bars:
            logging.enable_progress_bar()


def _fetch(kind: Any, source: str, **options: Any) -> Any:
    """The cache comes first, as a node with no network would wait. No model's own code is run."""
    options["trust_remote_code"] = False
    try:
        with suppress(OSError):
            return kind.from_pretrained(source, local_files_only=True, **options)
        return kind.from_pretrained(source, **options)
    except Exception as error:  # the library has no class of error for a bad file
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{source} could not be loaded: {cause}") from error


def _load(kind: Any, request: Request, config: Any) -> tuple[Any, list[str]]:
    """With the weights of the head that the checkpoint lacks. They would be random."""
    if not request.pretrained:
        return kind.from_config(config, dtype=torch.float32), []
    module, report = _fetch(kind, request.source, dtype=torch.float32, output_loading_info=True)
    missing = sorted(key for key in report["missing_keys"] if "num_batches_tracked" not in key)
    if beside_head := [key for key in missing if not key.startswith("classifier.")]:
        raise InputError(f"{request.source} lacks the weights {some(beside_head)}.")
    return module, missing


def _classifier(request: Request, config: Any) -> Network:
    from transformers import AutoModelForImageClassification

    module, missing = _load(AutoModelForImageClassification, request, config)
    for key in missing:
        nn.init.zeros_(module.get_parameter(key))
    return Network(module, None, Classes([]) if missing else _classes(config))


def _classes(config: Any) -> Classes | None:
    labels = [str(label) for _, label in sorted(config.id2label.items())]
    if len(labels) < 2 or labels[0] == "LABEL_0":
        return None
    imagenet = imagenet_classes("imagenet-1k")
    pairs = zip(labels, imagenet.names, strict=False)
    agreeing = sum(label.split(",")[0].casefold() == names[0].casefold() for label, names in pairs)
    is_imagenet = len(labels) == len(imagenet) and agreeing > 0.9 * len(labels)
    return imagenet if is_imagenet else Classes([[label] for label in labels])


def _zero_shot(request: Request, config: Any) -> Network:
    from transformers import AutoModel, AutoTokenizer

    prompts = prompts_for(request.names, request.prompt) if request.names else None
    model, _ = _load(AutoModel, request, config)
    if not all(hasattr(model, part) for part in ("logit_scale", "text_model", "vision_model")):
        raise InputError(f"{request.source} does not compare images and texts as CLIP does.")
    if not (prompts and request.pretrained):
        return Network(ZeroShot.without_classes(model), None, Classes([]), is_zero_shot=True)
    module, source = ZeroShot.of(model, _fetch(AutoTokenizer, request.source), prompts)
    classes = Classes([[name] for name in request.names or ()])
    notes = (f"Classes are prompted as in “{prompts[0]}”.",)
    return Network(module, None, classes, notes, {"classifier.weight": source}, is_zero_shot=True)


def _stated_preprocessing(source: str) -> tuple[Preprocessing | None, bool]:
    """With whether the channels are reversed. The processor is tried on plain colours.

    Its many settings differ among models, and its result has only a size, a mean and a deviation.
    """
    from transformers import AutoImageProcessor

    try:
        processor = _fetch(AutoImageProcessor, source)
    except InputError:
        return None, False
    photos = [Image.new("RGB", (256, 256), colour) for colour in ("black", "white", "red")]
    inputs = processor(photos, return_tensors="pt")["pixel_values"].double()
    if inputs.ndim != 4 or inputs.shape[1] != 3:
        raise InputError(
            f"{source} does not take whole colour photos. Wrap it in your own file.py."
        )
    height, width = inputs.shape[2:]
    black, white, red = inputs[:, :, height // 2, width // 2]
    if is_reversed := bool(red[2] > (black[2] + white[2]) / 2):
        black, white = black.flip(0), white.flip(0)
    std = 1 / (white - black)
    rounded = (tuple(round(x, 5) + 0.0 for x in side.tolist()) for side in (-black * std, std))
    return Preprocessing((height, width), next(rounded), next(rounded)), is_reversed


def _has_positions(module: nn.Module) -> bool:
    return any(hasattr(part, "interpolate_pos_encoding") for part in module.modules())


def _reverse_channels(_: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return inputs[0].flip(1)


def _stretch_positions(_: nn.Module, inputs: Any, options: dict[str, Any]) -> Any:
    return inputs, options | {"interpolate_pos_encoding": True}
