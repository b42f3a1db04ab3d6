"""What a checkpoint says of how its network was built and fed, where the weights do not show it."""

from dataclasses import replace

from xaiwsol.errors import InputError
from xaiwsol.models.choice import ModelChoice
from xaiwsol.models.networks import RESCALING, WSOL_RESNETS
from xaiwsol.models.weight_files import WeightFile
from xaiwsol.plugins import is_users_code


def as_trained(choice: ModelChoice, file: WeightFile) -> ModelChoice:
    """The choice, with what it leaves open taken from the checkpoint."""
    spec = choice.spec
    given = file.arguments
    if spec not in WSOL_RESNETS and not is_users_code(spec):
        _check_architecture(file)
    if spec in RESCALING:
        return replace(choice, spec=_with_version(spec, file))
    if "arch" not in file.content or "gp" not in given:  # then timm's script did not write it
        return choice
    side, shape = given.get("img_size"), given.get("input_size")
    size = (shape[1], shape[2]) if shape else side and (side, side)
    return replace(
        choice,
        input_size=choice.input_size or size,
        mean=choice.mean or tuple(given.get("mean") or ()),
        std=choice.std or tuple(given.get("std") or ()),
    )


def _check_architecture(file: WeightFile) -> None:
    """Refuse weights that would fit a stock network, and compute something else in it."""
    if "state_dict" in file.content and file.content.get("architecture") == "resnet50":
        raise InputError(
            f"{file.path} is a checkpoint of wsolevaluation, whose ResNet-50 has other strides. "
            "Use --model wsol:resnet50, or wsol:resnet50-large if it was trained with "
            "--large_feature_map."
        )
    if (pooling := file.arguments.get("gp")) not in (None, "avg", "fast", "token"):
        raise InputError(
            f"{file.path} was trained with --gp {pooling}. Give --model net.py:make, a function "
            f"that calls timm.create_model with global_pool='{pooling}'."
        )


def _with_version(spec: str, file: WeightFile) -> str:
    if "weights" in file.arguments:  # torchvision's script builds the network from this option
        return f"{spec}.{'DEFAULT' if file.arguments['weights'] else 'NONE'}"
    raise InputError(
        f"{file.path} does not say whether the network rescales its input (transform_input). If it "
        f"was trained from torchvision's weights, it does: give --model {spec}.DEFAULT. If it was "
        f"built with weights=None, give --model {spec}.NONE."
    )
