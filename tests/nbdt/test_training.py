import numpy as np
import pytest
import torch
import torch.distributed as dist

from tests.attribution.networks import Net, X
from xaiwsol.distributed import World
from xaiwsol.models.classifier import Preprocessing
from xaiwsol.nbdt import Hierarchy
from xaiwsol.nbdt.objective import TreeObjective
from xaiwsol.training.loader import Loader
from xaiwsol.training.settings import Settings
from xaiwsol.training.trainer import Trainer


@pytest.fixture
def group():
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield
    dist.destroy_process_group()


@pytest.mark.parametrize("processes", [1, 2])
def test_a_scaler_survives_a_first_step_with_no_photos(processes, group):
    loader = Loader(
        [None] * 4, Preprocessing((48, 48), (0,) * 3, (1,) * 3), torch.device("cpu"), print
    )
    model, settings = Net(), Settings(1, 4, 0.1, 0, (1, 1), (1, 1))
    objective = TreeObjective(Hierarchy.induce(np.eye(3)), lambda _: (1, 1))
    trainer = Trainer(model, objective, settings, loader, 4, World(0, processes))
    trainer.scaler, labels = torch.amp.GradScaler("cpu"), torch.arange(3)
    trainer.update(iter([(X[:0], labels[:0])]), 1, 4)
    # It has counted the step as the others of its world have, or their scales would drift apart.
    assert trainer.scaler.state_dict()["_growth_tracker"] == processes - 1
    before = model.fc.bias.detach().clone()
    trainer.update(iter([(X, labels)]), 1, 3)
    assert trainer.step == 2 and 0 < (model.fc.bias - before).abs().max() < 1
