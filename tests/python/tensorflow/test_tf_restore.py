"""Checkpoints and SavedModels of durable tables, and the on_import policy."""

import gc
import os

import pytest
import stowtable.tensorflow as stf
import tensorflow as tf
from tf_support import (
    dense,
    ints,
    is_free,
    mutable,
    stock_dense,
    stock_mutable,
    stored,
)

both_kinds = pytest.mark.parametrize("make", [mutable, dense])
OLD = {1: 1, 2: 2}
NEW = {1: 1, 2: 2, 3: 3}


def save_then_write(table, tmp_path):
    table.insert([1, 2], [1.0, 2.0])
    prefix = tf.train.Checkpoint(table=table).write(str(tmp_path / "ckpt"))
    table.insert([3], [3.0])
    return prefix


def restore(table, prefix):
    tf.train.Checkpoint(table=table).read(prefix).assert_consumed()


@both_kinds
def test_refuse_protects_newer_rows(make, tmp_path):
    table = make(tmp_path / "s")
    prefix = save_then_write(table, tmp_path)
    with pytest.raises(tf.errors.FailedPreconditionError, match='on_import="keep"'):
        restore(table, prefix)
    assert stored(tmp_path / "s") == NEW
    table.remove(ints([3]))
    restore(table, prefix)


@both_kinds
def test_a_long_table_is_compared_to_its_end(make, tmp_path):
    table = make(tmp_path / "s")
    table.insert(tf.range(3000, dtype=tf.int64), tf.range(3000.0))
    prefix = tf.train.Checkpoint(table=table).write(str(tmp_path / "ckpt"))
    restore(table, prefix)
    table.insert([2999], [0.0])
    with pytest.raises(tf.errors.FailedPreconditionError, match="on_import"):
        restore(table, prefix)


@pytest.mark.parametrize(
    ("keys", "values"),
    [
        ([1, 2], [-0.0, 2.0]),  # equal, but other bits
        ([1, 3], [0.0, 2.0]),  # as many rows
        ([1, 1], [0.0, 0.0]),  # as many, and each is in the table
        ([], []),
    ],
)
def test_nearly_identical_is_refused(keys, values, tmp_path):
    table = mutable(tmp_path)
    table.insert([1, 2], [0.0, 2.0])
    with pytest.raises(tf.errors.FailedPreconditionError, match="on_import"):
        tf.raw_ops.LookupTableImportV2(
            table_handle=table.resource_handle,
            keys=ints(keys),
            values=tf.constant(values, tf.float32),
        )


@both_kinds
@pytest.mark.parametrize("policy", ["refuse", "keep", "replace"])
def test_every_policy_seeds_an_unwritten_table(make, policy, tmp_path):
    prefix = save_then_write(make(tmp_path / "s"), tmp_path)
    restore(make(tmp_path / "s", "new", on_import=policy), prefix)
    assert stored(tmp_path / "s", "new") == OLD
    assert not list(tmp_path.glob("s/*.stow"))


def test_keep_leaves_a_written_table_even_if_it_was_emptied(tmp_path):
    table = mutable(tmp_path / "s", on_import="keep")
    prefix = save_then_write(table, tmp_path)
    restore(table, prefix)
    assert stored(tmp_path / "s") == NEW
    table.remove(ints([1, 2, 3]))
    del table
    gc.collect()
    assert is_free(tmp_path / "s")
    restore(mutable(tmp_path / "s", on_import="keep"), prefix)
    assert stored(tmp_path / "s") == {}


@both_kinds
def test_replace_takes_a_snapshot_first(make, tmp_path):
    table = make(tmp_path / "s", on_import="replace")
    prefix = save_then_write(table, tmp_path)
    restore(table, prefix)
    restore(table, prefix)  # identical now, so no second snapshot
    del table
    gc.collect()
    assert is_free(tmp_path / "s")
    assert stored(tmp_path / "s") == OLD
    (snapshot,) = tmp_path.glob("s/before-import-*.stow")
    assert stored(snapshot) == NEW


@pytest.mark.parametrize(
    ("make", "make_stock"), [(mutable, stock_mutable), (dense, stock_dense)]
)
def test_checkpoints_pass_between_stock_tables_and_ours(make, make_stock, tmp_path):
    ours, back = make(tmp_path / "s"), make_stock()
    restore(ours, save_then_write(make_stock(), tmp_path))
    ours.insert(list(range(10, 100)), [float(key) for key in range(10, 100)])
    restore(back, tf.train.Checkpoint(table=ours).write(str(tmp_path / "ours")))
    assert back.size() == 92
    keys = list(range(101))
    assert back.lookup(keys).numpy().tolist() == ours.lookup(keys).numpy().tolist()


def test_an_asynchronous_checkpoint(tmp_path):
    table = mutable(tmp_path / "s")
    table.insert([1, 2], [1.0, 2.0])
    checkpoint = tf.train.Checkpoint(table=table)
    options = tf.train.CheckpointOptions(enable_async=True)
    prefix = checkpoint.write(str(tmp_path / "ckpt"), options)
    checkpoint.sync()
    copy = tf.train.Checkpoint(table=mutable(tmp_path / "s", "copy"))
    copy.read(prefix).expect_partial()
    assert stored(tmp_path / "s", "copy") == OLD


class Model(tf.Module):
    def __init__(self, table):
        self.table = table

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int64)])
    def find(self, keys):
        return self.table.lookup(keys)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int64)])
    def put(self, keys):
        self.table.insert(keys, tf.cast(keys, tf.float32))


def save_model(make, tmp_path):
    """Leaves OLD in the model and NEW in its store."""
    model = Model(make(tmp_path / "s"))
    model.put([1, 2])
    tf.saved_model.save(model, str(tmp_path / "model"), {"find": model.find})
    model.put([3])
    return str(tmp_path / "model")


@both_kinds
def test_a_saved_model_takes_its_store_and_policy_at_load(make, tmp_path):
    path = save_model(make, tmp_path)
    with pytest.raises(tf.errors.FailedPreconditionError, match="on_import"):
        tf.saved_model.load(path)

    kept = stf.load_saved_model(path, on_import="keep")
    assert kept.find([1, 3, 4]).numpy().tolist() == [1, 3, -1]
    moved = stf.load_saved_model(path, store=tmp_path / "other")
    moved.put([4])
    assert stored(tmp_path / "other") == OLD | {4: 4}
    assert stored(tmp_path / "s") == NEW
    assert not [name for name in os.environ if name.startswith("STOWTABLE_LOAD")]

    del kept, moved
    gc.collect()
    assert is_free(tmp_path / "other")
    stf.load_saved_model(path, on_import="replace")
    assert stored(tmp_path / "s") == OLD


def test_the_environment_steers_a_model_loaded_as_a_server_would(tmp_path, monkeypatch):
    path = save_model(mutable, tmp_path)
    monkeypatch.setenv("STOWTABLE_LOAD_STORE", str(tmp_path / "served"))
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        find = tf.compat.v1.saved_model.load(session, ["serve"], path)
        find = find.signature_def["find"]
        output, keys = find.outputs["output_0"].name, find.inputs["keys"].name
        assert session.run(output, {keys: [1, 3]}).tolist() == [1, -1]
        assert not is_free(tmp_path / "served")
    assert stored(tmp_path / "served") == OLD
    # A table that the program itself constructs is not redirected.
    assert mutable(tmp_path / "s").size() == 3

    monkeypatch.setenv("STOWTABLE_LOAD_ON_IMPORT", "kep")
    with pytest.raises(tf.errors.InvalidArgumentError, match="LOAD_ON_IMPORT"):
        tf.saved_model.load(path)


def test_a_keras_model_exports_and_loads(tmp_path):
    class Lookup(tf.keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.table = mutable(tmp_path / "s")

        def call(self, keys):
            return self.table.lookup(keys)

        def compute_output_shape(self, shape):
            return shape

    layer = Lookup()
    model = tf.keras.Sequential([tf.keras.Input((), dtype="int64"), layer])
    layer.table.insert([1], [1.0])
    model.export(str(tmp_path / "model"), verbose=False)
    layer.table.insert([2], [2.0])
    loaded = stf.load_saved_model(tmp_path / "model", on_import="keep")
    assert loaded.serve(ints([1, 2, 3])).numpy().tolist() == [1, 2, -1]
