"""Times the durable dense table beside TensorFlow's, inside TensorFlow.

int64 keys, 16 floats each, batches of 4,096, one op at a time in a tf.function
loop. docs/tensorflow.md has the method and the figures.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import stowtable.tensorflow as stf
import tensorflow as tf

import stowtable

BATCH = 4096
WIDTH = 16
TABLE = (tf.int64, tf.float32, [0.0] * WIDTH, -1, -2)


@tf.function
def insert_all(table: Any, batches: tf.Tensor, values: tf.Tensor) -> None:
    for keys in batches:
        tf.autograph.experimental.set_loop_options(parallel_iterations=1)
        table.insert(keys, values)


@tf.function
def find_all(table: Any, batches: tf.Tensor) -> tf.Tensor:
    total = 0.0
    for keys in batches:
        tf.autograph.experimental.set_loop_options(parallel_iterations=1)
        total += tf.ensure_shape(table.lookup(keys), (BATCH, WIDTH))[0, 0]
    return total


def seconds(work: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def draw(keys: np.ndarray, count: int, exponent: float) -> tf.Tensor:
    """Batches of keys whose ranks follow Zipf's law; exponent 0 is uniform."""
    random = np.random.default_rng(2)
    weights = np.cumsum(np.arange(1.0, len(keys) + 1) ** -exponent)
    ranks = np.searchsorted(weights, np.sort(random.random(count)) * weights[-1])
    # The hot keys are not those that were inserted first.
    chosen = random.permutation(keys)[random.permutation(ranks)]
    return tf.constant(chosen.reshape(-1, BATCH))


def report(what: str, count: int, ours: float, stock: float) -> None:
    rates = f"{count / ours / 1e6:>10.2f}{count / stock / 1e6:>10.2f}"
    print(f"{what:<34}{rates}{stock / ours:>8.2f}", flush=True)


def compare_finds(ours: Any, stock: Any, keys: np.ndarray, count: int) -> None:
    for what, exponent in (("uniform", 0.0), ("Zipf 0.99", 0.99)):
        batches = draw(keys, count, exponent)
        # Also traces the functions.
        if find_all(ours, batches) != find_all(stock, batches):
            raise RuntimeError("the tables disagree")
        rounds = [
            [seconds(find_all, table, batches) for table in (ours, stock)]
            for _ in range(5)
        ]
        medians = map(statistics.median, zip(*rounds, strict=True))
        report(f"find, {what}", count, *medians)


def run(rows: int, finds: int, folder: Path) -> None:
    random = np.random.default_rng(1)
    keys = random.permutation(np.unique(random.integers(2**62, size=rows)))
    keys = keys[: len(keys) // BATCH * BATCH]
    batches = tf.constant(keys.reshape(-1, BATCH))
    values = tf.constant(random.random((BATCH, WIDTH), np.float32))

    def load(table: Any) -> float:
        insert = insert_all.get_concrete_function(table, batches, values)
        return seconds(insert, table, batches, values)

    print(f"{len(keys)} rows; TensorFlow {tf.__version__}")
    print(f"{'M keys/s':<34}{'durable':>10}{'stock':>10}{'ratio':>8}")
    stock = tf.lookup.experimental.DenseHashTable(*TABLE)
    volatile = load(stock)
    for durability in ("process_crash", "power_loss"):
        path = folder / durability
        ours = stf.DenseHashTable(
            *TABLE, store=path, shared_name="rows", durability=durability
        )
        acknowledged = load(ours)
        with stowtable.open(path, durability=durability) as store:
            settled = acknowledged + seconds(store.compact)
            report(f"insert, {durability}", len(keys), acknowledged, volatile)
            report("  with compaction", len(keys), settled, volatile)
            if durability == "power_loss":
                compare_finds(ours, stock, keys, finds // BATCH * BATCH)
            store.drop_table("rows")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--finds", type=int, default=4_000_000, help="in each round")
    parser.add_argument("--folder", help="where the stores go; it should be a disk")
    options = parser.parse_args()
    if min(options.rows, options.finds) < BATCH:
        parser.error(f"--rows and --finds must be at least {BATCH}")
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        run(options.rows, options.finds, Path(scratch))
