import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from tests.samples import spread_out
from xaiwsol import Explainer, Workspace
from xaiwsol.models.choice import ModelChoice
from xaiwsol.models.loading import load_classifier

TOWER = {"hidden_size": 24, "intermediate_size": 48, "num_hidden_layers": 2}
TOWER |= {"num_attention_heads": 3}
VISION = TOWER | {"image_size": 32, "patch_size": 8}
NAMES = ["cat", "dog, small", "eel"]
SIZE = {"height": 32, "width": 32}
COLOURS = {"image_mean": [0.2, 0.4, 0.6], "image_std": [0.5, 0.25, 0.3]}
PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8))


def save(folder, model, *parts):
    for part in (spread_out(model), *parts):
        part.save_pretrained(folder)
    return model


def save_vit(folder="vit"):
    config = hf.ViTConfig(**VISION, id2label=dict(enumerate(NAMES)))
    processor = hf.ViTImageProcessor(size=SIZE, **COLOURS)
    return save(folder, hf.ViTForImageClassification(config), processor), processor


def save_zero_shot(family):
    words = ["[pad]", "[unk]", "a", "photo", "of", ".", "cat", "dog", "black", "[end]"]
    tokenizer = Tokenizer(models.WordLevel({w: n for n, w in enumerate(words)}, "[unk]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing("$A [end]", None, [("[end]", 9)])
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[pad]")
    text = TOWER | {"vocab_size": 10, "max_position_embeddings": 12}
    text |= {"eos_token_id": 9, "bos_token_id": None, "pad_token_id": 0}
    config = getattr(hf, f"{family}Config")(text_config=text, vision_config=VISION)
    processor = hf.ViTImageProcessor(size=SIZE, **COLOURS)
    model = save("zero", getattr(hf, f"{family}Model")(config), tokenizer, processor)
    return model, tokenizer, processor


def logits_of(spec, classes=None, prompt=None):
    classifier = load_classifier(ModelChoice.of(spec, None, classes, prompt, None, (), (), None))
    preprocessing = classifier.preprocessing
    output = classifier.module(preprocessing.batch([preprocessing.pixels(PHOTO)]))
    return getattr(output, "logits", output)


def test_a_folder_brings_its_preprocessing_and_classes(xaiwsol, photos):
    model, processor = save_vit()
    expected = model(**processor(PHOTO, return_tensors="pt")).logits
    torch.testing.assert_close(logits_of("vit"), expected)
    command = "attribute", photos, "--method", "legrad", "--target", "dog, small", "--model"
    assert xaiwsol(*command, "hf:vit").stdout == "vit/legrad\n"
    assert "6 of 6" in xaiwsol(*command, "vit").stderr
    assert xaiwsol.json("score", "--metric", "deletion", "--limit", 2)[0]["images"] == 2
    xaiwsol(*command, "vit", "--input-size", "48x64", "--name", "large")
    assert Workspace()["large/legrad"]["val/0.png"].shape == (8, 6)

    live = Explainer(hf.AutoModelForImageClassification.from_pretrained("vit"), "legrad")
    maps = live(photos / "val/0.png", "dog, small")["legrad"]
    np.testing.assert_allclose(maps[0], Workspace()["vit/legrad"]["val/0.png"], rtol=2e-3)


def test_the_photo_is_never_cropped_and_reversed_channels_are_followed(xaiwsol):
    processor = hf.DeiTImageProcessor(size={"height": 48, "width": 48}, crop_size=SIZE)
    save("deit", hf.DeiTForImageClassificationWithTeacher(hf.DeiTConfig(**VISION)), processor)
    assert "resized whole to 32×32" in " ".join(xaiwsol("layers", "--model", "deit").stdout.split())
    model, _ = save_vit()
    processor = hf.MobileViTImageProcessor(size={"shortest_edge": 32}, crop_size=SIZE)
    processor.save_pretrained("vit")
    expected = model(**processor(PHOTO, return_tensors="pt")).logits
    torch.testing.assert_close(logits_of("vit"), expected)


@pytest.mark.parametrize("family", ["CLIP", "Siglip"])
def test_a_zero_shot_model_gives_its_own_logits(xaiwsol, photos, family):
    model, tokenizer, processor = save_zero_shot(family)
    texts = tokenizer(["a cat", "a black dog"], padding="max_length", max_length=12)
    inputs = processor(PHOTO, return_tensors="pt")["pixel_values"]
    expected = model(torch.tensor(texts["input_ids"]), inputs).logits_per_image
    torch.testing.assert_close(logits_of("zero", "cat,002.black_dog", "a {}"), expected)

    command = "attribute", photos, "--model", "zero", "--method", "chefer,libragrad,fusion"
    assert "--classes" in xaiwsol(*command, code=2).stderr
    assert "a photo of a cat." in xaiwsol(*command, "--classes", "cat,dog").stderr
    assert len(xaiwsol.json("score", "--metric", "deletion", "--limit", 1)) == 3
    for words, code, message in [
        (["cat,dog", "--prompt", "a {}"], 1, "(weights)"),
        (["cat,dog", "--prompt", "a cat"], 2, "needs one {}"),
        (["cat,dog", "--prompt", "{}" + " a" * 12], 1, "longer than"),
        (["cat,n01440764"], 1, "needs words"),
        (["cat,"], 2, "two classes"),
    ]:
        assert message in xaiwsol(*command, "--classes", *words, code=code).stderr


def test_what_is_no_image_classifier_is_refused(xaiwsol, monkeypatch):
    def refusal(*words, code=1):
        return " ".join(xaiwsol("layers", "--model", *words, code=code).stderr.split())

    hf.BertConfig(**TOWER).save_pretrained("bert")
    assert "no image classifier" in refusal("bert")
    save("features", hf.ViTModel(hf.ViTConfig(**VISION)), hf.ViTImageProcessor(size=SIZE))
    assert "has no classifier" in refusal("features")
    save_vit()
    assert "--prompt is for a zero-shot" in refusal("vit", "--prompt", "a {}", code=2)
    Path("vit/preprocessor_config.json").unlink()
    assert "--mean, --std" in refusal("vit")
    Path("vit/model.safetensors").write_bytes(b"broken")
    assert "could not be loaded" in refusal("vit")
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "pip install 'xaiwsol[hf]'" in refusal("hf:google/vit-base-patch16-224")


@pytest.mark.parametrize("spec", ["features", "zero"])
def test_a_model_with_no_head_can_be_fine_tuned(xaiwsol, classes, spec):
    save("features", hf.ViTModel(hf.ViTConfig(**VISION)), hf.ViTImageProcessor(size=SIZE))
    save_zero_shot("CLIP")
    xaiwsol("finetune", "train", "--model", spec, "--epochs", 1, "-o", "tuned")
    assert Explainer("tuned", "legrad")("val/red/0.png").names == ["red"]
