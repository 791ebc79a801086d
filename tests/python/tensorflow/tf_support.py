"""What the TensorFlow tests share."""

import os
import subprocess

import keras
import numpy as np
import stowtable.tensorflow as stf
import tensorflow as tf

import stowtable

stock = tf.lookup.experimental
SEED = int(os.environ.get("STOWTABLE_SEED", "20260105"))


def mutable(store, name="t", **options):
    return stf.MutableHashTable(
        tf.int64, tf.float32, -1.0, store=store, shared_name=name, **options
    )


def dense(store, name="t", **options):
    return stf.DenseHashTable(
        tf.int64, tf.float32, -1.0, -1, -2, 8, store=store, shared_name=name, **options
    )


def embedding(store, name="e", **options):
    options = {"durability": "process_crash", "name": name} | options
    return stf.Embedding(3, store=store, shared_name=name, **options)


def rater(layer, optimizer, **options):
    """A model from two keys to a number, which always starts the same."""
    dtype = getattr(layer, "key_dtype", "int64")
    head = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(0.5))
    model = keras.Sequential(
        [keras.Input([2], dtype=dtype), layer, keras.layers.Flatten(), head]
    )
    model.compile(optimizer, "mse", **options)
    return model


def steps(path, name="e"):
    """An embedding's count of steps, read without TensorFlow."""
    return int(stowtable.open_snapshot(path).table(f"{name}.steps").find("steps", 0))


def stock_mutable():
    return stock.MutableHashTable(tf.int64, tf.float32, -1.0)


def stock_dense():
    return stock.DenseHashTable(tf.int64, tf.float32, -1.0, -1, -2, 8)


def ints(values):
    return tf.constant(values, tf.int64)


def stored(path, name="t", container=""):
    """The rows of a table of integer keys, read without TensorFlow."""
    table = stowtable.open_snapshot(path).table(name, container=container)
    keys, values = table.export()
    return dict(zip(keys.tolist(), values.tolist(), strict=True))


def assert_same_bits(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    if expected.dtype.kind in "OS":
        assert actual.tolist() == expected.tolist()
    else:
        assert actual.dtype == expected.dtype
        assert actual.tobytes() == expected.tobytes()


def command(*words):
    program = os.environ.get("STOWTABLE_COMMAND", "stowtable")
    return subprocess.run(
        [program, *map(str, words)], capture_output=True, text=True, check=False
    )


def is_free(store):
    """Whether another process can have the store."""
    return command("compact", store).returncode == 0
