import gc
import threading
import warnings

import numpy as np
import pytest
import stowtable.tensorflow as stf
import tensorflow as tf
from tf_support import assert_same_bits, dense, ints, is_free, mutable, stored

import stowtable

both_kinds = pytest.mark.parametrize("make", [mutable, dense])


@both_kinds
def test_destroying_a_table_only_detaches(make, tmp_path):
    first, second = make(tmp_path), make(tmp_path)
    first.insert([1, 2], [1.0, 2.0])
    tf.raw_ops.DestroyResourceOp(resource=first.resource_handle)
    del first
    assert second.lookup([1, 2, 3]).numpy().tolist() == [1, 2, -1]
    assert not is_free(tmp_path)
    del second
    assert is_free(tmp_path)
    assert stored(tmp_path) == {1: 1, 2: 2}


@pytest.mark.parametrize(
    ("kind", "sentinels"),
    [(stf.MutableHashTable, ()), (stf.DenseHashTable, (2**64 - 2, 1, 8))],
)
def test_unsigned_keys_go_through_commits_and_checkpoints(kind, sentinels, tmp_path):
    def make(store):
        where = {"store": tmp_path / store, "shared_name": "t"}
        return kind(tf.uint64, tf.int32, -1, *sentinels, **where)

    table, rows = make("a"), {0: 1, 2**63: 2, 2**64 - 1: 3}
    table.insert([*rows, 5], [*rows.values(), 4])
    stf.Commit().remove(table, [5]).apply()
    assert table.lookup([2**64 - 1, 5]).numpy().tolist() == [3, -1]
    for sentinel in sentinels[:2]:
        with pytest.raises(tf.errors.InvalidArgumentError, match="empty_key"):
            table.insert([sentinel], [0])
    saved = tf.train.Checkpoint(t=table).write(str(tmp_path / "ckpt"))
    for each in table, make("b"):
        tf.train.Checkpoint(t=each).read(saved).assert_consumed()
    assert stored(tmp_path / "a") == stored(tmp_path / "b") == rows
    with pytest.raises(ValueError, match="cannot hold 't', of uint64"):
        stf.export_checkpoint(tmp_path / "a", tmp_path / "stock")


def test_the_package_and_the_op_share_an_open_store(tmp_path):
    with stowtable.open(tmp_path) as store:
        rows = store.table("t", container="c", key_dtype="int64", value_dtype="float32")
        rows.insert([1], [5.0])
        table = mutable(tmp_path / ".", container="c")
        assert table.lookup(1) == 5
        table.insert([2], [6.0])
        assert len(rows) == 2
    table.insert([3], [7.0])
    assert stored(tmp_path, container="c") == {1: 5, 2: 6, 3: 7}


@both_kinds
def test_functions_and_datasets(make, tmp_path):
    table = make(tmp_path)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int64)])
    def count(keys):
        table.insert(keys, tf.maximum(table.lookup(keys), 0) + 1)
        return table.size()

    assert [int(count(ints(keys))) for keys in ([1, 2], [2, 3])] == [2, 3]
    dataset = tf.data.Dataset.range(4).batch(4).map(table.lookup)
    assert next(iter(dataset)).numpy().tolist() == [-1, 1, 2, 1]


@both_kinds
def test_a_session_stays_attached_until_it_closes(make, tmp_path):
    store = tmp_path / "store"
    with tf.Graph().as_default():
        table = make(store)
        assert table.lookup([1, 2]).shape == [2]
        saver = tf.compat.v1.train.Saver()
        with tf.compat.v1.Session() as session:
            session.run(table.insert([1], [2.0]))
            assert not is_free(store)
            saver.restore(session, saver.save(session, str(tmp_path / "ckpt")))
            assert session.run(table.lookup([1, 2])).tolist() == [2, -1]
    del session
    gc.collect()
    assert is_free(store)


def test_threads_lose_no_write(tmp_path):
    def write(first):
        table = mutable(tmp_path, durability="process_crash")
        for key in range(first, first + 50):
            table.insert([key], [float(key)])

    threads = [threading.Thread(target=write, args=(50 * i,)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert stored(tmp_path) == {key: key for key in range(200)}


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        (tf.string, [[b"a", b""], [b"\xff\0", b"b"]]),
        (tf.bfloat16, [1.5, -2.0]),
        (tf.uint8, [255]),
        (tf.complex64, 1 + 2j),
        (tf.float32, []),
    ],
)
def test_types_and_shapes_that_tensorflow_lacks(dtype, value, tmp_path):
    value = tf.constant(value, dtype)
    zero = tf.zeros(value.shape, dtype)
    table = stf.MutableHashTable(
        tf.string, dtype, zero, store=tmp_path, shared_name="t"
    )
    table.insert("key", value)
    assert_same_bits(table.lookup(["key", "other"]), tf.stack([value, zero]))
    assert_same_bits(table.export()[1], tf.stack([value]))


def test_an_export_longer_than_one_batch(tmp_path):
    table = stf.MutableHashTable(
        tf.int64, tf.int64, [0] * 16, store=tmp_path, shared_name="t"
    )
    keys, values = np.arange(20_000), np.arange(320_000).reshape(-1, 16)
    table.insert(keys, values)
    for actual, expected in zip(table.export(), (keys, values), strict=True):
        assert_same_bits(actual, expected)


def test_a_batch_with_a_sentinel_changes_nothing(tmp_path):
    table = dense(tmp_path)
    table.insert([1], [1.0])
    for call in (
        lambda: table.insert([5, -1], [1.0, 1.0]),
        lambda: table.remove(ints([1, -2])),
        lambda: table.lookup([1, -2]),
    ):
        with pytest.raises(tf.errors.InvalidArgumentError, match="key 1 of the batch"):
            call()
    assert stored(tmp_path) == {1: 1}


def test_a_vector_key_is_a_sentinel_only_as_a_whole(tmp_path):
    table = stf.DenseHashTable(
        tf.int32, tf.int32, 0, [0, 0], [1, 1], store=tmp_path, shared_name="t"
    )
    table.insert([[0, 1], [1, 0]], [5, 6])
    assert table.lookup([[1, 0], [0, 2]]).numpy().tolist() == [6, 0]
    with pytest.raises(tf.errors.InvalidArgumentError, match="deleted_key"):
        table.lookup([[1, 1]])


@both_kinds
def test_raw_ops_with_wrong_arguments_are_refused(make, tmp_path):
    table = make(tmp_path, on_import="replace")
    table.insert([1], [1.0])
    handle = table.resource_handle
    with pytest.raises(tf.errors.InvalidArgumentError, match="int64 to float"):
        tf.raw_ops.LookupTableExportV2(
            table_handle=handle, Tkeys=tf.string, Tvalues=tf.float32
        )
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
        tf.raw_ops.LookupTableImportV2(
            table_handle=handle, keys=ints([[1, 2]]), values=[[1.0]]
        )
    assert stored(tmp_path) == {1: 1}


def test_reopening_with_another_definition_is_refused(tmp_path):
    where = {"store": tmp_path, "shared_name": "t"}
    table = dense(tmp_path)
    for call, cause in (
        (lambda: mutable(tmp_path), "MutableDenseHashTable"),
        (lambda: stf.DenseHashTable(tf.int64, tf.int32, 0, -1, -2, **where), "int32"),
        (lambda: stf.DenseHashTable(tf.int64, tf.float32, 0, 7, -2, **where), "empty"),
    ):
        with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
            call()
    del table
    gc.collect()
    assert is_free(tmp_path)


def test_bad_arguments_name_their_cause(tmp_path):
    where = {"store": tmp_path, "shared_name": "t"}
    with pytest.raises(TypeError, match="shared_name"):
        stf.MutableHashTable(tf.int64, tf.int64, 0, store=tmp_path)
    for call, cause in (
        (lambda: mutable(tmp_path, ""), "shared_name"),
        (lambda: mutable(""), "store"),
        (lambda: mutable(tmp_path, on_import="merge"), "on_import"),
        (lambda: mutable(tmp_path, durability="none"), "durability"),
    ):
        with pytest.raises(ValueError, match=cause):
            call()
    for call, cause in (
        (lambda: mutable(f"{tmp_path}/a\0b"), "NUL"),
        (lambda: mutable(tmp_path, memory_budget=-1), "memory_budget"),
        (lambda: stf.MutableHashTable(tf.float32, tf.int64, 0, **where), "key_dtype"),
        (lambda: stf.DenseHashTable(tf.int64, tf.int64, 0, 1, 1, **where), "differ"),
        (lambda: stf.DenseHashTable(tf.int64, tf.int64, 0, 1, [2], **where), "shape"),
        (lambda: stf.DenseHashTable(tf.int64, tf.int64, 0, 1, 2, 5, **where), "power"),
    ):
        with pytest.raises(tf.errors.OpError, match=cause):
            call()


def test_a_dropped_table_gives_errors_and_not_defaults(tmp_path):
    table = mutable(tmp_path)
    with stowtable.open(tmp_path) as store:
        store.drop_table("t")
    with pytest.raises(tf.errors.NotFoundError):
        table.lookup([1])
    assert table.size() == -1


def one_shard(store):
    return stf.ShardedHashTable(
        tf.int64, tf.float32, -1.0, store=store, shared_name="t", devices=["/cpu:0"]
    )


@pytest.mark.parametrize("make", [mutable, dense, one_shard])
def test_a_lookup_warns_only_where_a_gradient_would_vanish(make, tmp_path):
    table = make(tmp_path)
    ids = stf.MutableHashTable(tf.int64, tf.int64, 0, store=tmp_path, shared_name="i")

    def gradient():
        with tf.GradientTape() as tape:
            rows = table.lookup([1])
            tape.watch(rows)
            loss = rows * rows
        return tape.gradient(loss, rows)

    for call in (gradient, tf.function(gradient)):
        with pytest.warns(UserWarning, match="No gradient reaches"):
            assert call() == -2
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "No gradient reaches")
        assert table.lookup([1]) == tf.function(lambda: table.lookup([1]))() == -1
        with tf.GradientTape():
            assert ids.lookup([1]) == 0
