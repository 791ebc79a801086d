"""Times whole Adagrad steps of stowtable.torch beside nn.Embedding(sparse=True).

A step is a lookup of 4,096 ids, a loss, its gradient, the update and zero_grad.
docs/training.md has the method and the figures.
"""

import argparse
import contextlib
import importlib.util
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

import stowtable
import stowtable.torch as st

BATCH = 4096
RATE = 0.05
# The last two are processor time, of the training thread and of the process.
COLUMNS = "mean", "median", "p99", "thread", "process"

# A contender gives a function that takes one step on a batch of ids.
Trainer = Callable[[torch.Tensor], None]


@dataclass(frozen=True)
class Case:
    rows: int
    width: int
    exponent: float  # of Zipf's law; 0 is uniform
    steps: int
    folder: str | None


def trainer(case: Case, layer: Any, optimizer: Any = None) -> Trainer:
    target = torch.randn(BATCH, case.width)

    def step(ids: torch.Tensor) -> None:
        (layer(ids) * target).sum().backward()
        if optimizer is not None:
            optimizer.step()
            optimizer.zero_grad()

    return step


@contextlib.contextmanager
def pytorch(case: Case) -> Iterator[Trainer]:
    layer = torch.nn.Embedding(case.rows, case.width, sparse=True)
    with torch.sparse.check_sparse_tensor_invariants(enable=False):
        yield trainer(case, layer, torch.optim.Adagrad(layer.parameters(), lr=RATE))


@contextlib.contextmanager
def fbgemm(case: Case) -> Iterator[Trainer]:
    from fbgemm_gpu import split_table_batched_embeddings_ops_training as tbe

    table = case.rows, case.width, tbe.EmbeddingLocation.HOST, tbe.ComputeDevice.CPU
    bags = tbe.SplitTableBatchedEmbeddingBagsCodegen(
        [table], optimizer=tbe.OptimType.EXACT_ADAGRAD, learning_rate=RATE
    )
    # Bags of one id each. Its backward pass is also its update.
    offsets = torch.arange(BATCH + 1)
    yield trainer(case, lambda ids: bags(ids, offsets))


@contextlib.contextmanager
def ours(case: Case, durability: Any, share: float = 0) -> Iterator[Trainer]:
    # The share is of the rows and their state together.
    budget = int(share * case.rows * 2 * 4 * case.width)
    with (
        tempfile.TemporaryDirectory(dir=case.folder) as folder,
        stowtable.open(folder, durability=durability, memory_budget=budget) as store,
    ):
        layer = st.Embedding(store, "rows", case.width)
        yield trainer(case, layer, st.Adagrad([layer], lr=RATE))
        if len(layer.table) != case.rows:
            raise RuntimeError("rows are missing")


def draw(case: Case) -> torch.Tensor:
    random = np.random.default_rng(1)
    weights = np.cumsum(np.arange(1.0, case.rows + 1) ** -case.exponent)
    ranks = np.searchsorted(weights, random.random(case.steps * BATCH) * weights[-1])
    return torch.from_numpy(random.permutation(case.rows)[ranks].reshape(-1, BATCH))


def measure(contender: Any, case: Case, threads: int) -> list[float]:
    """The COLUMNS, in milliseconds, once every row has been trained once."""
    torch.set_num_threads(threads)
    batches = draw(case)
    with contender(case) as step:
        for ids in torch.randperm(case.rows).reshape(-1, BATCH):
            step(ids)
        before = np.array([time.thread_time(), time.process_time()])
        ends = [time.perf_counter()]
        for ids in batches:
            step(ids)
            ends.append(time.perf_counter())
        busy = ([time.thread_time(), time.process_time()] - before) / case.steps
    times = np.diff(ends)
    return [1e3 * x for x in (times.mean(), *np.percentile(times, [50, 99]), *busy)]


def race(case: Case, contenders: dict[str, Any]) -> None:
    order = "Zipf" if case.exponent else "uniform"
    heads = "".join(f"{head:>8}" for head in ("threads", *COLUMNS, "ratio"))
    print(f"\n{f'{case.width} floats, {order}':<20}{heads}")
    baseline = None
    for name, contender in contenders.items():
        # The peers always get the number of PyTorch's threads that suits them.
        tries_all = name not in ("power_loss", "budget")
        runs = {}
        for threads in sorted({1, torch.get_num_threads()}) if tries_all else [1]:
            context = multiprocessing.get_context("spawn")
            with ProcessPoolExecutor(1, context) as process:
                run = process.submit(measure, contender, case, threads)
                runs[threads] = run.result()
        baseline = baseline or min(figures[0] for figures in runs.values())
        for threads, figures in runs.items():
            cells = "".join(f"{x:8.2f}" for x in (*figures, figures[0] / baseline))
            print(f"{name:<20}{threads:>8}{cells}", flush=True)


def main() -> None:
    contenders = {
        "pytorch": pytorch,
        "process_crash": partial(ours, durability="process_crash"),
        "power_loss": partial(ours, durability="power_loss"),
        "budget": partial(ours, durability="process_crash", share=0.1),
    }
    if importlib.util.find_spec("fbgemm_gpu"):
        contenders["fbgemm"] = fbgemm
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--widths", type=int, nargs="+", default=[16, 64])
    parser.add_argument("--exponents", type=float, nargs="+", default=[0, 0.99])
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--only", nargs="+", choices=contenders, default=contenders)
    parser.add_argument("--folder", help="where the stores go; it should be a disk")
    options = parser.parse_args()
    if options.rows < BATCH or options.steps < 1:
        parser.error(f"--rows must be at least {BATCH}, and --steps 1")
    rows = -(-options.rows // BATCH) * BATCH
    print(f"{rows} rows; PyTorch {torch.__version__}")
    chosen = {name: contenders[name] for name in ("pytorch", *options.only)}
    for width in options.widths:
        for exponent in options.exponents:
            race(Case(rows, width, exponent, options.steps, options.folder), chosen)


if __name__ == "__main__":
    main()
