"""Trains embeddings that outlive the process, with no checkpoint.

    python examples/tensorflow/embeddings.py STORE

Each run takes up the rows that the last one left, so the loss keeps falling.
"""

import argparse

import stowtable.tensorflow as stf
import tensorflow as tf

WIDTH = 4


def train(store: str) -> None:
    # tf.lookup.experimental.MutableHashTable, plus where to keep the rows.
    users = stf.MutableHashTable(
        tf.int64, tf.float32, [0.0] * WIDTH, store=store, shared_name="users"
    )

    @tf.function
    def step(ids: tf.Tensor, ratings: tf.Tensor) -> tf.Tensor:
        rows = users.lookup(ids)
        with tf.GradientTape() as tape:
            tape.watch(rows)
            loss = tf.reduce_mean((tf.reduce_sum(rows, 1) - ratings) ** 2)
        users.insert(ids, rows - 0.02 * tape.gradient(loss, rows))
        return loss

    print(f"{int(users.size())} users at the start")
    ids = tf.constant([17, 4_000_000_000, -3], tf.int64)
    ratings = tf.constant([1.0, 5.0, 3.0])
    for _ in range(10):
        loss = step(ids, ratings)
    print(f"loss {float(loss):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("store", help="the directory that keeps the table")
    train(parser.parse_args().store)
