"""Finding a model's weights among all that a checkpoint holds, and loading them."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from xaiwsol.errors import InputError, some
from xaiwsol.models.final_layer import final_layer_name, replace_final_layer
from xaiwsol.models.weight_files import WeightFile

Weights = dict[str, Tensor]
_NESTS = "state_dict", "model_state_dict", "model", "net", "model_state", "weights"  # by preference
_DEEPEST = 4
_AUXILIARY = "aux1.", "aux2.", "AuxLogits."  # heads that only training uses
_AVERAGED = re.compile(r"(?<![a-z])(ema|swa|avg|averag)", re.IGNORECASE)
# What a training wrapper keeps beside the network: losses, metrics and counters.
_TRAINING = re.compile(
    r"[^.]*(loss|criteri|class_weight|pos_weight)"
    r"|[^.]*(metric|acc|auroc|f1)(?!.*\.(weight|bias)$)"
    r"|(.*\.)?(n_averaged|initted|step|num_updates)$",
    re.IGNORECASE,
)


class _Copy(NamedTuple):
    """Where a checkpoint may hold the model's weights."""

    nest: tuple[str, ...]
    prefix: str
    state: Mapping[str, Any]
    matches: int

    @property
    def name(self) -> str:
        return ".".join([*self.nest, self.prefix]).strip(".")

    @property
    def entries(self) -> dict[str, Any]:
        start = len(self.prefix)
        return {k[start:]: value for k, value in self.state.items() if k.startswith(self.prefix)}

    @property
    def rank(self) -> tuple[bool, list[int]]:
        order = [_NESTS.index(key) if key in _NESTS else len(_NESTS) for key in self.nest]
        return bool(_AVERAGED.search(self.name)), order

    def equals(self, other: "_Copy") -> bool:
        theirs = other.entries
        return all(
            isinstance(theirs.get(key), Tensor) and torch.equal(tensor, theirs[key])
            for key, tensor in self.entries.items()
            if isinstance(tensor, Tensor)
        )


def find_weights(module: nn.Module, file: WeightFile, part: str) -> tuple[Weights, list[str]]:
    """The weights under the module's names, and notes. `part` names one of several copies."""
    expected = module.state_dict()
    wrapper, copies = _copies_for(_used(expected), file.content)
    if not copies:
        raise InputError(_nothing_fits(file, _used(expected)))
    most = max(copy.matches for copy in copies)
    copies = sorted((copy for copy in copies if copy.matches == most), key=lambda copy: copy.rank)
    chosen = _named(copies, part, file.path) if part else copies[0]
    rivals = [copy for copy in copies if copy is not chosen and not chosen.equals(copy)]
    complete = most == len(_used(expected))
    if complete and not part and rivals and rivals[0].rank == chosen.rank:
        raise InputError(
            f"{file.path} holds the model several times: {some([c.name for c in copies], 8)}. Name "
            f"one, as in --weights {file.path}:{chosen.name}."
        )

    siblings = [copy for copy in copies if copy.nest == chosen.nest and copy is not chosen]
    twins = tuple(copy.prefix for copy in siblings if copy.prefix)
    weights = {}
    beside = []
    for key, value in chosen.state.items():
        inside = key.startswith(chosen.prefix)
        name = wrapper + key.removeprefix(chosen.prefix)
        if inside and name in expected and isinstance(value, Tensor):
            weights[name] = value
        elif not isinstance(value, Tensor) or key.startswith(twins) or _TRAINING.match(key):
            continue
        elif not inside:
            beside.append(key)
        elif not _TRAINING.match(key.removeprefix(chosen.prefix)):
            weights[name] = value
    if complete and beside and not part:
        raise InputError(
            f"Beside the model's weights in '{chosen.prefix}', {file.path} has {some(beside)}. If "
            "they take part in its predictions, give --model the whole network. If not, give "
            f"--weights {file.path}:{chosen.name}."
        )

    notes = []
    if rivals:
        notes.append(
            f"{file.path.name}: {chosen.name or 'its top level'} is loaded, not "
            f"{some([copy.name for copy in rivals])}. For that, give --weights "
            f"{file.path}:{rivals[0].name}."
        )
    if file.is_torchscript:
        notes.append(f"{file.path.name} is TorchScript. Its weights are loaded, and not its code.")
    return weights, notes


def _used(keys: Collection[str]) -> list[str]:
    """The keys of the weights that predictions depend on."""
    return [k for k in keys if not k.startswith(_AUXILIARY) and "num_batches_tracked" not in k]


def _states(content: Mapping[Any, Any], nest: tuple[str, ...] = ()) -> Iterator[_Copy]:
    """Each nested dict that holds tensors."""
    named = {key: value for key, value in content.items() if isinstance(key, str)}
    if any(isinstance(value, Tensor) for value in named.values()):
        yield _Copy(nest, "", named, 0)
    for key, value in named.items():
        if isinstance(value, Mapping) and len(nest) < _DEEPEST:
            yield from _states(value, (*nest, key))


def _prefixes(key: str) -> list[str]:
    return ["", *(key[: dot.end()] for dot in re.finditer(r"\.", key))]


def _copies_for(keys: list[str], content: Mapping[Any, Any]) -> tuple[str, list[_Copy]]:
    """Each place with some of the keys, less a prefix that only the module has, and that prefix."""
    for wrapper in _prefixes(keys[0]) if keys else ():
        if not all(key.startswith(wrapper) for key in keys):
            break
        wanted = {key.removeprefix(wrapper) for key in keys}
        copies = []
        for state in _states(content):
            counts = Counter(
                prefix
                for key in state.state
                for prefix in _prefixes(key)
                if key.removeprefix(prefix) in wanted
            )
            copies += [state._replace(prefix=p, matches=count) for p, count in counts.items()]
        if copies:
            return wrapper, copies
    return "", []


def _named(copies: list[_Copy], part: str, path: Path) -> _Copy:
    exact = [copy for copy in copies if copy.name == part]
    matches = exact or [copy for copy in copies if f".{part}." in f".{copy.name}."]
    if len(matches) != 1:
        names = [copy.name or "its top level" for copy in copies]
        raise InputError(
            f"'{part}' does not name one set of the model's weights in {path}, which has them in "
            f"{some(names, 8)}."
        )
    return matches[0]


def _nothing_fits(file: WeightFile, keys: list[str]) -> str:
    state = max(_states(file.content), key=lambda copy: len(copy.state), default=None)
    if not state:
        return f"{file.path} holds no state_dict. Save model.state_dict()."
    return (
        f"{file.title} does not fit the model: it has {some(list(state.state))}, and the model "
        f"{some(keys) or 'no weights'}. Check --model."
    )


def load_weights(module: nn.Module, weights: Weights, name: object, any_classes: bool) -> bool:
    """Load all of them, or none. With `any_classes`, tell whether the final layer was resized."""
    expected = module.state_dict()
    final = f"{final_layer_name(module)}.weight"
    resized = False
    if any_classes and final in weights:
        given, present = weights[final], expected[final]
        resized = given.shape[1:] == present.shape[1:] and len(given) != len(present)
    if resized:
        replace_final_layer(module, len(weights[final]))
        expected = module.state_dict()

    fitting = {k: t for k, t in weights.items() if k in expected and t.shape == expected[k].shape}
    faults = {
        "it lacks": [key for key in _used(expected) if key not in weights],
        "the model has no": [key for key in _used(weights) if key not in expected],
        "the shape differs for": [key for key in _used(expected) if key not in fitting],
    }
    for fault, keys in faults.items():
        if keys:
            raise InputError(f"{name} does not fit the model: {fault} {some(keys)}. Check --model.")
    if any_classes:  # left random, an auxiliary head would change the weights' hash at each start
        auxiliary = [key for key in expected if key.startswith(_AUXILIARY)]
        fitting = {key: torch.zeros_like(expected[key]) for key in auxiliary} | fitting
    module.load_state_dict(fitting, strict=False)
    return resized
