"""Trains a Keras model whose embeddings outlive the process.

    python examples/tensorflow/keras_model.py STORE

Each run takes up the rows that the last one left, so the loss keeps falling.
"""

import argparse

import keras
import numpy as np
import stowtable.tensorflow as stf

WIDTH = 4


def train(store: str) -> None:
    # keras.layers.Embedding, with where to keep the rows in place of their number.
    users = stf.Embedding(WIDTH, store=store, shared_name="users")
    items = stf.Embedding(WIDTH, store=store, shared_name="items", key_dtype="string")

    user, item = keras.Input([], dtype="int64"), keras.Input([], dtype="string")
    rating = keras.layers.Dot(axes=1)([users(user), items(item)])
    model = keras.Model([user, item], rating)
    # Each step is one commit: both tables, and Adagrad's state for them.
    model.compile(stf.Adagrad(0.1), "mse")

    print(f"{int(users.table.size())} users at the start")
    ids = np.array([17, 4_000_000_000, -3])
    titles = np.array(["tea", "tea", "rye"], object)
    ratings = np.array([1.0, 5.0, 3.0])
    history = model.fit([ids, titles], ratings, epochs=10, verbose=0).history
    print(f"loss {history['loss'][-1]:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("store", help="the directory that keeps the tables")
    train(parser.parse_args().store)
