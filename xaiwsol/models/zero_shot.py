"""A CLIP-like model as a classifier of the user's class names."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xaiwsol.data.classes import is_code
from xaiwsol.errors import InputError, UsageError, some
from xaiwsol.models.choice import DEFAULT_PROMPT
from xaiwsol.models.precision import exact_inference

_NUMBERING = re.compile(r"^(n\d{8}\s+|\d+\.(?=\D))")  # as in ImageNet's and CUB's lists
_TEXTS_AT_ONCE = 32


def prompts_for(names: Sequence[str], template: str | None) -> list[str]:
    if len(names) < 2:
        raise UsageError("A zero-shot model needs two classes or more. Add what the photo is not.")
    if codes := [name for name in names if is_code(name)]:
        raise InputError(f"A zero-shot model needs words for its classes, not {some(codes)}.")
    words = (_NUMBERING.sub("", name).replace("_", " ") for name in names)
    return [(template or DEFAULT_PROMPT).replace("{}", word) for word in words]


class ZeroShot(nn.Module):
    """The image tower, and a linear layer of the texts' embeddings. Its logits are the model's."""

    def __init__(self, model: Any, texts: Tensor) -> None:
        super().__init__()
        self.model = model
        self.classifier = nn.Linear(texts.shape[1], len(texts))
        with torch.no_grad():
            self.classifier.weight.copy_(F.normalize(texts) * model.logit_scale.exp())
            self.classifier.bias.fill_(float(getattr(model, "logit_bias", 0)))
        del model.text_model

    def forward(self, images: Tensor, interpolate_pos_encoding: bool = False) -> Tensor:
        options = {"interpolate_pos_encoding": True} if interpolate_pos_encoding else {}
        features = self.model.get_image_features(images, **options).pooler_output
        return self.classifier(F.normalize(features))

    @classmethod
    def of(cls, model: Any, tokenizer: Any, prompts: list[str]) -> tuple["ZeroShot", bytes]:
        """With a hash of what the layer is computed from, as machines round it differently."""
        longest = model.config.text_config.max_position_embeddings
        for prompt, ids in zip(prompts, tokenizer(prompts)["input_ids"], strict=True):
            if len(ids) > longest:
                raise InputError(f"“{prompt}” is longer than the model's {longest} tokens.")
        # SigLIP reads its last position, and has been trained on texts of the full length.
        is_padded = "siglip" in model.config.model_type
        padding = (
            {"padding": "max_length", "max_length": longest} if is_padded else {"padding": True}
        )
        digest, texts = hashlib.sha256(), []
        for start in range(0, len(prompts), _TEXTS_AT_ONCE):
            tokens = tokenizer(
                prompts[start : start + _TEXTS_AT_ONCE], return_tensors="pt", **padding
            )
            digest.update(tokens["input_ids"].numpy())
            mask = None if is_padded else tokens["attention_mask"]
            with exact_inference():
                texts.append(model.get_text_features(tokens["input_ids"], mask).pooler_output)
        for weight in model.text_model.parameters():
            digest.update(weight.detach().contiguous().numpy())
        return cls(model, torch.cat(texts)), digest.digest()

    @classmethod
    def without_classes(cls, model: Any) -> "ZeroShot":
        """For training or its weights to give it a final layer."""
        with exact_inference():
            text = model.get_text_features(torch.zeros(1, 2, dtype=torch.long)).pooler_output
        return cls(model, torch.zeros_like(text))
