"""The same seeded operations on our tables and on TensorFlow's."""

import numpy as np
import pytest
import stowtable.tensorflow as stf
import tensorflow as tf
from tf_support import SEED, assert_same_bits, stock

COMMON = [("int32", value) for value in ("int32", "float32", "float64")]
COMMON += [("int64", value) for value in ("int32", "int64", "float32", "float64")]
COMMON += [("string", v) for v in ("bool", "int32", "int64", "float32", "float64")]
CASES = [
    *[("mutable", k, v, (), ()) for k, v in [*COMMON, ("int64", "string")]],
    *[("mutable", k, v, (), (3,)) for k, v in [*COMMON[::3], ("int64", "string")]],
    *[("dense", k, v, (), ()) for k, v in [*COMMON, ("int64", "bool")]],
    *[("dense", k, v, (2,), (3,)) for k, v in COMMON[::3]],
    *[("sharded", k, v, (), (2,)) for k, v in [*COMMON[::4], ("int64", "string")]],
]


def draw(random, dtype, shape):
    if dtype == "string":
        words = [b"", b"\0", b"\xff", b"a\0b", b"x" * 300]
        pool = np.array(words + [b"%d" % i for i in range(20)], object)
    elif dtype == "bool":
        pool = np.array([False, True])
    elif dtype.startswith("int"):
        limits = np.iinfo(dtype)
        pool = np.array([limits.min, limits.max, *range(-11, 12)], dtype)
    else:
        pool = np.array([-0.0, np.nan, np.inf, *random.normal(size=22)], dtype)
    picks = random.integers(len(pool), size=int(np.prod(shape)))
    return tf.constant(pool[picks].reshape(shape), dtype)


def make(kind, key_dtype, key_shape, default, store):
    """A function that makes our table, and one that makes TensorFlow's."""
    arguments = [tf.as_dtype(key_dtype), default.dtype, default]
    where = {"store": store, "shared_name": "t", "durability": "process_crash"}
    ours, theirs = stf.MutableHashTable, stock.MutableHashTable
    if kind == "dense":
        ours, theirs = stf.DenseHashTable, stock.DenseHashTable
        marks = ("empty", "deleted") if key_dtype == "string" else (100, 101)
        arguments += [tf.constant(mark, key_dtype, key_shape) for mark in marks]
        arguments.append(4)
    elif kind == "sharded":
        ours = stf.ShardedHashTable
        where |= {"store": f"{store}{{shard}}", "devices": ["/cpu:0"] * 2}
    return lambda: ours(*arguments, **where), lambda: theirs(*arguments)


def restore(table, keys, values):
    tf.raw_ops.LookupTableImportV2(
        table_handle=table.resource_handle, keys=keys, values=values
    )


@pytest.mark.parametrize("case", CASES, ids=str)
def test_random_operations_agree(case, tmp_path):
    kind, key_dtype, value_dtype, key_shape, value_shape = case
    print("STOWTABLE_SEED", SEED)
    random = np.random.default_rng([SEED, CASES.index(case)])
    default = draw(random, value_dtype, value_shape)
    make_ours, make_theirs = make(kind, key_dtype, key_shape, default, tmp_path / "s")
    ours, theirs = make_ours(), make_theirs()
    batches = [(0,), (1,), (9,), (9,)] + ([] if kind == "dense" else [(), (2, 3)])
    seen = []
    for step in range(40):
        batch = batches[random.integers(len(batches))]
        keys = draw(random, key_dtype, batch + key_shape)
        values = draw(random, value_dtype, batch + value_shape)
        seen.append(tf.reshape(keys, (-1, *key_shape)))
        action = random.integers(4)
        if action == 0:
            ours.remove(keys)
            theirs.remove(keys)
            if kind == "dense":
                # TensorFlow's can store a key twice once a bucket before it has
                # been freed, so it starts afresh from the rows that it has left.
                all_keys, all_values = theirs.export()
                marks = [theirs._empty_key, theirs._deleted_key]
                live = ~tf.reduce_any(
                    [tf.reduce_all(all_keys == m, 1) for m in marks], 0
                )
                theirs = make_theirs()
                theirs.insert(
                    tf.reshape(all_keys[live], (-1, *key_shape)),
                    tf.reshape(all_values[live], (-1, *value_shape)),
                )
        elif action == 1 and kind != "dense":
            assert_same_bits(ours.lookup(keys, values), theirs.lookup(keys, values))
        else:
            ours.insert(keys, values)
            theirs.insert(keys, values)
        if step == 20:
            del ours
            ours = make_ours()
        assert_same_bits(ours.lookup(keys), theirs.lookup(keys))
        assert int(ours.size()) == int(theirs.size())

    # TensorFlow finds the same rows in what we export.
    copy = make_theirs()
    restore(copy, *ours.export())
    keys = tf.concat(seen, 0)
    assert int(copy.size()) == int(theirs.size()) > 0
    assert_same_bits(copy.lookup(keys), theirs.lookup(keys))
    assert_same_bits(ours.lookup(keys), theirs.lookup(keys))
