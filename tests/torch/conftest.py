import os

import pytest
import torch

import stowtable

# Some tests fork, which a pool of threads would not survive.
torch.set_num_threads(1)
torch.sparse.check_sparse_tensor_invariants.disable()


@pytest.fixture(autouse=True)
def seed():
    seed = int(os.environ.get("STOWTABLE_SEED", "20260105"))
    print("seed", seed)
    torch.manual_seed(seed)
    return seed


@pytest.fixture
def store(tmp_path):
    with stowtable.open(tmp_path / "store", durability="process_crash") as opened:
        yield opened
