"""Ranks over gloo, which are forked, and meet through a file."""

import datetime
import itertools
import os
import random
import signal
import time

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch_support import FORK, content, ids, open_store, rows

import stowtable
import stowtable.torch as st
from stowtable import DataLossError, InvalidArgumentError

TABLES = "numbers", "numbers.optimizer", "words", "words.optimizer"
_meetings = itertools.count()


def start(folder, count, work, *arguments):
    """Runs work(store, rank, count, ...) in each rank."""
    folder.mkdir(exist_ok=True)
    meeting = f"file://{folder}/meeting-{next(_meetings)}"

    def main(rank):
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        patience = datetime.timedelta(seconds=60)
        dist.init_process_group("gloo", meeting, patience, count, rank)
        with open_store(folder / str(rank)) as store:
            work(store, rank, count, *arguments)
        dist.barrier()

    ranks = [FORK.Process(target=main, args=(rank,)) for rank in range(count)]
    for rank in ranks:
        rank.start()
    return ranks


def exit_codes(ranks):
    for rank in ranks:
        rank.join()
    return [rank.exitcode for rank in ranks]


def run(folder, count, work, *arguments):
    assert exit_codes(start(folder, count, work, *arguments)) == [0] * count


def train(store, rank, count, steps, hook=None):
    """The ranks share each batch. Some get none of it, or no gradient of words."""
    kind = st.ShardedEmbedding if dist.is_initialized() else st.Embedding
    numbers = kind(store, "numbers", 4, padding_idx=0)
    words = kind(store, "words", 3, key_dtype=str)
    adagrad, adam = st.Adagrad(numbers, lr=0.1), st.SparseAdam(words, lr=0.1)
    job = st.Job(store, numbers=numbers, words=words)
    for step in range(job.restore(0), steps):
        if hook:
            hook(rank, step)
        chance = random.Random(step)
        batch = [chance.randrange(step + 5) for _ in range(chance.randint(1, 9))]
        if step % 5 == 0:
            batch += range(-12 * step - 12, -12 * step)  # new keys for every shard
        mine = batch[len(batch) * rank // count : len(batch) * (rank + 1) // count]
        numbers(torch.tensor(mine, dtype=torch.int64)).square().sum().backward()
        out = words([np.str_(key) if key else b"" for key in mine])
        if mine and step % 4:
            out.square().sum().backward()
        with job.step(step + 1):
            adagrad.step()
            adam.step()
        adagrad.zero_grad()
        adam.zero_grad()


def assert_matches_one_process(folder, count, steps):
    with open_store(folder / "alone") as store:
        train(store, 0, 1, steps)
    whole = content(folder / "alone", *TABLES, "words.steps")
    for rank in range(count):
        share = {
            name: {
                key: value
                for key, value in table.items()
                if key == "steps" or stowtable.shard_of(key, count) == rank
            }
            for name, table in whole.items()
        }
        assert all(share.values())
        assert content(folder / str(rank), *whole) == share


def steps_of(folder, count):
    views = [stowtable.open_snapshot(folder / str(rank)) for rank in range(count)]
    return [st.Job(view).restore() for view in views]


@pytest.mark.parametrize("count", [2, 3])
def test_ranks_match_one_process(tmp_path, count):
    run(tmp_path, count, train, 40)
    assert_matches_one_process(tmp_path, count, 40)


def test_training_goes_on_after_resharding(tmp_path):
    run(tmp_path / "two", 2, train, 20)
    old = [tmp_path / "two" / rank for rank in "01"]
    for rank, file in enumerate(stowtable.reshard(old, 3, tmp_path / "dealt")):
        stowtable.restore(file.path, tmp_path / str(rank))
    run(tmp_path, 3, train, 40)
    assert_matches_one_process(tmp_path, 3, 40)


@pytest.mark.parametrize("count, victim", [(2, 0), (3, 2)])
def test_a_rank_killed_before_its_commit_takes_the_others_back(tmp_path, count, victim):
    def die_in_commit(rank, step):
        if (rank, step) == (victim, 10):
            stowtable.Commit.apply = lambda _: os.kill(os.getpid(), signal.SIGKILL)

    codes = exit_codes(start(tmp_path, count, train, 30, die_in_commit))
    assert codes == [-signal.SIGKILL if rank == victim else 1 for rank in range(count)]
    assert steps_of(tmp_path, count) == [11 - (x == victim) for x in range(count)]
    with pytest.raises(InvalidArgumentError, match="resume it first"):
        stores = [tmp_path / str(rank) for rank in range(count)]
        stowtable.reshard(stores, 1, tmp_path / "dealt")

    run(tmp_path, count, train, 0)
    assert_matches_one_process(tmp_path, count, 10)
    run(tmp_path, count, train, 30)
    assert_matches_one_process(tmp_path, count, 30)


def test_ranks_killed_at_any_moment(tmp_path, seed):
    chance, progress = random.Random(seed), FORK.RawValue("i")

    def note(rank, step):
        if rank == 0:
            assert step >= progress.value, "an acknowledged step was lost"
            progress.value = step

    for _ in range(6):
        wanted = progress.value + 2
        ranks = start(tmp_path, 2, train, 10**6, note)
        while progress.value < wanted and ranks[0].is_alive():
            time.sleep(0.001)
        time.sleep(chance.uniform(0, 0.02))
        os.kill(chance.choice(ranks).pid, signal.SIGKILL)
        assert sorted(exit_codes(ranks)) == [-signal.SIGKILL, 1]
    steps = progress.value + 10
    run(tmp_path, 2, train, steps, note)
    assert_matches_one_process(tmp_path, 2, steps)


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_a_failure_on_one_rank_is_every_ranks_and_changes_nothing(tmp_path, dtype):
    def work(store, rank, count):
        zeros = st.Initializer.zeros()
        with pytest.raises(InvalidArgumentError, match="'0'.*rank 1 has.*seed '1'"):
            st.ShardedEmbedding(store, "seeded", 1, seed=rank)
        layer = st.ShardedEmbedding(store, "t", 1, initializer=zeros, key_dtype=dtype)
        other = st.ShardedEmbedding(store, "other", 1)
        optimizer = st.Adagrad(layer, lr=1)
        every = torch.arange(-10, 10)
        with pytest.raises((TypeError, RuntimeError), match=f"must be {dtype}"):
            layer(every if rank else every.float())
        with pytest.raises(InvalidArgumentError, match="the same calls"):
            (layer if rank else other)(every)
        # The second overflows only in the store that holds the key.
        for bad, message in (float("nan"), "NaN"), (1e30, "would leave inf"):
            (layer(every).sum() + layer(ids(3)) * (bad if rank else 0)).backward()
            with pytest.raises(InvalidArgumentError, match=message):
                optimizer.step()
            optimizer.zero_grad()
            assert (rows(layer), layer.steps) == ({}, 0)
        layer(every).sum().backward()
        optimizer.step()
        assert layer(every).flatten().tolist() == [-1] * 20

    run(tmp_path, 2, work)


@pytest.mark.parametrize("fails_after", [0, 1])
def test_an_exception_in_one_ranks_step_lets_all_try_again(tmp_path, fails_after):
    def work(store, rank, count):
        layer = st.ShardedEmbedding(store, "t", 1, initializer=st.Initializer.zeros())
        optimizer, job = st.SGD(layer, lr=1), st.Job(store, layer=layer)
        position, failures = job.restore(0), 0
        while position < 4:
            (layer(torch.arange(9)).sum() * 10**position).backward()
            try:
                with job.step(position + 1):
                    for stage in range(2):
                        if (rank, position, failures, stage) == (1, 1, 0, fails_after):
                            raise MemoryError("no room")
                        if stage == 0:
                            optimizer.step()
                optimizer.zero_grad()
                position += 1
            except (MemoryError, RuntimeError) as error:
                assert "no room" in str(error)
                position, failures = job.restore(0), failures + 1
        assert failures == 1 and set(rows(layer).values()) == {-2222}

    run(tmp_path, 2, work)


def test_stores_that_do_not_belong_together_are_refused(tmp_path):
    def refused(store, rank, count, error, message):
        with pytest.raises(error, match=message):
            st.ShardedEmbedding(store, "numbers", 4)

    run(tmp_path, 2, train, 3)
    run(tmp_path, 3, refused, InvalidArgumentError, "of 2.*of 3")
    with open_store(tmp_path / "0") as store:
        for source in store, store.view():
            with pytest.raises(InvalidArgumentError, match="0 of 2.*0 of 1"):
                st.Embedding(source, "numbers")
    (tmp_path / "1").rename(tmp_path / "lost")
    run(tmp_path, 2, refused, DataLossError, r"at the steps \[4, 0\]")
    assert steps_of(tmp_path, 1) == [3]


def test_beside_distributed_data_parallel(tmp_path):
    def fit(store, rank=0, count=1):
        torch.manual_seed(0)
        if count == 1:
            layer = st.Embedding(store, "t", 4)
        else:
            layer = st.ShardedEmbedding(store, "t", 4, average_gradients=True)
        model = torch.nn.Sequential(layer, torch.nn.Linear(4, 1))
        if count > 1:
            model = torch.nn.parallel.DistributedDataParallel(model)
        optimizers = torch.optim.SGD(model.parameters(), 0.1), st.SGD(model, 0.1)
        for step in range(10):
            for part in torch.arange(step, step + 8).chunk(2):
                model(part.chunk(count)[rank]).square().mean().backward()
            for optimizer in optimizers:
                optimizer.step()
            model.zero_grad()
        return model(torch.arange(20)).detach()

    with open_store(tmp_path / "alone") as store:
        expected = fit(store)
    run(tmp_path, 2, lambda *given: torch.testing.assert_close(fit(*given), expected))


def test_an_idle_rank_under_distributed_data_parallel_repeats_nothing(tmp_path):
    class Model(torch.nn.Module):
        def __init__(self, store):
            super().__init__()
            options = {"initializer": st.Initializer.zeros()}
            # Groups of the same ranks count as one.
            self.layer, self.unused = (
                st.ShardedEmbedding(store, name, 1, group=dist.new_group(), **options)
                for name in "ab"
            )
            self.bias = torch.nn.Parameter(torch.zeros(()))

        def forward(self, keys):
            out = self.layer(keys)
            return self.bias + (out.sum() if keys else 0)

    def work(store, rank, count):
        model = Model(store)
        assert model.layer.ranks is model.unused.ranks
        wrapped = torch.nn.parallel.DistributedDataParallel(
            model, find_unused_parameters=True
        )
        optimizer = st.SGD(model, lr=1)
        for step in range(3):
            loss = wrapped([rank] if rank == 0 or step == 0 else [])
            model.zero_grad()
            loss.backward()
            optimizer.step()
        assert model.layer([0, 1]).flatten().tolist() == [-3, -1]

    run(tmp_path, 2, work)
