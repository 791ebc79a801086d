"""A job that is killed ends as one that never was."""

import contextlib
import os
import random
import signal
import time

import numpy as np
import pytest
import torch
from torch_support import FORK, content, ids, open_store, rows, zeros

import stowtable
import stowtable.torch as st
from stowtable import FailedPreconditionError, InvalidArgumentError

STEPS = 400
TABLES = [
    name + ending
    for name in ("users", "tags")
    for ending in ("", ".optimizer", ".steps")
]


class Model(torch.nn.Module):
    def __init__(self, store):
        super().__init__()
        self.users = st.Embedding(store, "users", 8)
        self.tags = st.EmbeddingBag(store, "tags", 8)
        self.head = torch.nn.Sequential(
            torch.nn.BatchNorm1d(8), torch.nn.Dropout(), torch.nn.Linear(8, 1)
        )

    def forward(self, users, tags):
        return self.head(self.users(users) * self.tags(tags))


def train(path, progress):
    """Its batches and its dropout come from PyTorch's own random numbers."""
    torch.manual_seed(1)
    with open_store(path, max_journal_bytes=1 << 18) as store:
        model = Model(store)
        optimizers = {
            "dense": torch.optim.Adam(model.parameters()),
            "users": st.Adagrad(model.users, lr=0.1),
            "tags": st.SparseAdam(model.tags, lr=0.01),
        }
        schedule = torch.optim.lr_scheduler.ExponentialLR(optimizers["users"], 0.99)
        job = st.Job(store, model=model, schedule=schedule, **optimizers)
        for position in range(job.restore(0), STEPS):
            assert position >= progress.value, "an acknowledged step was lost"
            out = model(torch.randint(500, (32,)), torch.randint(90, (32, 3)))
            (out - 1).square().mean().backward()
            with job.step(position + 1):
                for stepper in *optimizers.values(), schedule:
                    stepper.step()
            progress.value = position + 1
            model.zero_grad()


def everything(path):
    view = stowtable.open_snapshot(path)
    model = Model(view)
    dense = torch.optim.Adam(model.parameters())
    assert st.Job(view, model=model, dense=dense).restore() == STEPS
    moments = [state["exp_avg"] for state in dense.state.values()]
    tensors = [*model.state_dict().values(), *moments]
    return content(path, *TABLES), [tensor.numpy().tobytes() for tensor in tensors]


def test_a_job_killed_twenty_times_ends_with_the_same_bits(tmp_path, seed):
    def start(name, progress):
        process = FORK.Process(target=train, args=(tmp_path / name, progress))
        process.start()
        return process

    progress, calm_progress = FORK.RawValue("i"), FORK.RawValue("i")
    calm = start("calm", calm_progress)
    chance = random.Random(seed)
    for kill in range(20):
        process = start("killed", progress)
        # Some die while they open and restore, and the rest anywhere in a step.
        wanted = progress.value + (chance.randint(1, 12) if kill % 5 else 0)
        while progress.value < wanted and process.is_alive():
            time.sleep(0.0005)
        time.sleep(chance.uniform(0, 0.004 if kill % 5 else 0.05))
        os.kill(process.pid, signal.SIGKILL)
        process.join()
        assert process.exitcode == -signal.SIGKILL
    assert 16 <= progress.value < STEPS
    for process in start("killed", progress), calm:
        process.join()
        assert process.exitcode == 0
    assert everything(tmp_path / "killed") == everything(tmp_path / "calm")


@pytest.fixture
def parts(store):
    model = torch.nn.Sequential(zeros(store), torch.nn.Linear(1, 1))
    dense = torch.optim.SGD(model.parameters(), lr=1)
    return {"model": model, "dense": dense, "sparse": st.SGD(model, lr=1)}


def step(job, parts, position, factor=1.0):
    parts["dense"].zero_grad()
    parts["sparse"].zero_grad()
    (parts["model"](ids(1)) * factor).backward()
    with job.step(position):
        parts["dense"].step()
        parts["sparse"].step()


def test_a_step_that_fails_stores_nothing_and_can_be_restored_from(store, parts):
    job = st.Job(store, **parts)
    step(job, parts, {"epoch": 1, "files": ["a"]})
    before = rows(parts["model"][0]), parts["model"][1].bias.item()
    with pytest.raises(InvalidArgumentError, match="nan"):
        step(job, parts, 2, factor=float("nan"))
    with pytest.raises(InvalidArgumentError, match="nan"):
        with job.step(2), pytest.raises(InvalidArgumentError):
            parts["sparse"].step()
    job.restore()
    with pytest.raises(InvalidArgumentError, match="plain Python values"):
        step(job, parts, np.int64(2))
    assert job.restore() == {"epoch": 1, "files": ["a"]}
    assert (rows(parts["model"][0]), parts["model"][1].bias.item()) == before


def test_a_job_is_never_overwritten_or_mismatched_unawares(store, parts, tmp_path):
    step(st.Job(store, **parts), parts, 1)
    with pytest.raises(FailedPreconditionError, match=r"call restore\(\) first"):
        step(st.Job(store, **parts), parts, 1)
    with pytest.raises(InvalidArgumentError, match="and not 'other'"):
        st.Job(store, other=parts["model"]).restore()
    with pytest.raises(InvalidArgumentError, match="does not hold a job"):
        st.Job(store, "t").restore()
    with pytest.raises(InvalidArgumentError, match="the job's step is in"):
        step(st.Job(open_store(tmp_path / "other")), parts, 1)

    parts["sparse"].step()
    with pytest.raises(RuntimeError, match="of step 1, but .* is at step 2"):
        st.Job(store, **parts).restore()
    assert st.Job(store, **parts).restore(strict=False) == 1


def test_a_job_can_go_back_to_before_its_first_step(store, parts):
    job, bias = st.Job(store, name="mine", **parts), parts["model"][1].bias
    assert job.restore("start") == "start"
    first = bias.item()
    with pytest.raises(InvalidArgumentError, match="nan"):
        step(job, parts, 1, factor=float("nan"))
    assert (job.restore("start"), bias.item(), bias.grad) == ("start", first, None)
    parts["model"](ids(1)).backward()
    parts["sparse"].step()
    with pytest.raises(RuntimeError, match="of step 0, but .* is at step 1"):
        job.restore()


def test_a_lookup_never_misses_a_step_of_its_block(store, parts):
    parts["model"](ids(1)).backward()
    with pytest.raises(FailedPreconditionError, match="not committed yet"):
        with st.Job(store).step():
            parts["sparse"].step()
            parts["model"](ids(1))


def test_a_part_that_could_not_be_loaded_is_refused_at_any_step(store, parts):
    job = st.Job(store, **parts)
    step(job, parts, 1)
    parts["sparse"].param_groups[0]["lr"] = np.cos(1)
    with pytest.raises(InvalidArgumentError, match="plain Python values"):
        step(job, parts, 2)
    assert job.restore() == 1
    step(job, parts, b"x")
    with contextlib.suppress(InvalidArgumentError):
        step(job, parts, b"")
    assert job.restore() in (b"x", b"")


def test_a_state_may_shrink(store):
    job = st.Job(store)
    for position in torch.ones(100_000), "short":
        with job.step(position):
            pass
    assert st.Job(store).restore() == "short"
