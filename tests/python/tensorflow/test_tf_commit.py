import threading

import pytest
import stowtable.tensorflow as stf
import tensorflow as tf
from stowtable.tensorflow import _library
from tf_support import dense, ints, mutable, stock_mutable, stored

eager_and_traced = pytest.mark.parametrize(
    "wrap", [lambda function: function, tf.function], ids=["eager", "traced"]
)


@eager_and_traced
def test_writes_are_made_in_order_and_between_the_ops_around_them(wrap, tmp_path):
    first, second = mutable(tmp_path, "a"), dense(tmp_path, "b")
    words = stf.MutableHashTable(
        tf.string, tf.string, "", store=tmp_path, shared_name="c"
    )

    @wrap
    def write(keys):
        first.insert(keys, [9.0, 9.0])
        with stf.Commit() as commit:
            commit.accumulate(first, [1, 1, 3], [1.0, 2.0, 4.0]).remove(first, [2])
            commit.insert(second, keys, [5.0, 6.0]).accumulate(second, 2, 0.5)
            commit.insert(words, ["k"], ["v"])
        return second.lookup(keys), words.lookup("k")

    numbers, word = write(ints([1, 2]))
    assert numbers.numpy().tolist() == [5, 6.5] and word == b"v"
    assert stored(tmp_path, "a") == {1: 12, 3: 4}


@eager_and_traced
def test_one_refused_write_stops_them_all(wrap, tmp_path):
    store = tmp_path / "s0"
    good, buckets = mutable(store, "good"), dense(store, "buckets")
    flags = stf.MutableHashTable(tf.int64, tf.bool, False, store=store, shared_name="f")
    shards = stf.ShardedHashTable(
        *(tf.int64, tf.float32, 0.0),
        store=tmp_path / "s{shard}",
        shared_name="sharded",
        devices=["/cpu:0"] * 2,
    ).shards
    other = mutable(tmp_path / "other")
    many = (list(range(20)), [0.0] * 20)

    def write(kind, *arguments):
        with stf.Commit() as commit:
            getattr(commit.insert(good, [1], [1.0]), kind)(*arguments)

    for bad, cause in (
        (("insert", buckets, [5, -1], [1.0, 1.0]), "empty_key"),
        (("remove", buckets, [-2]), "deleted_key"),
        (("insert", buckets, [5], [[1.0]]), '"buckets".*shape'),
        (("accumulate", shards[0], *many), "belongs to shard 1"),
        (("accumulate", flags, [1], [True]), "bool"),
        (("insert", other, [1], [1.0]), "two stores"),
    ):
        with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
            wrap(lambda bad=bad: write(*bad))()
    assert good.size() == 0


def test_only_our_tables_are_taken(tmp_path):
    sharded = stf.ShardedHashTable(
        tf.int64, tf.float32, 0.0, store=tmp_path, shared_name="s", devices=["/cpu:0"]
    )
    for table, cause in ((stock_mutable(), "of stowtable"), (sharded, "`shards`")):
        with pytest.raises(TypeError, match=cause):
            stf.Commit().insert(table, [1], [1.0])


def test_raw_ops_with_wrong_arguments_are_refused(tmp_path):
    ops, table, stock = _library.ops(), mutable(tmp_path), stock_mutable()
    ours, keys, values = table.resource_handle, ints([1]), tf.ones([1])
    commit, lookup = ops.stowtable_commit, ops.stowtable_embedding_lookup

    def step(*arguments):
        ops.stowtable_embedding_step(*arguments, 0, 0, 0, 0, optimizer="sgd")

    for call, arguments, cause in (
        (commit, ([stock.resource_handle], [keys], [values], ["insert"]), "not one of"),
        (commit, ([ours], [keys, keys], [values], ["insert"]), "as many key_dtypes"),
        (commit, ([ours], [keys], [values], []), "as many writes"),
        (commit, ([ours], [keys], [keys], ["insert"]), "must be type"),
        (lookup, (ours, keys, tf.zeros([0, 2])), "do not fit"),
        (step, ([ours], [keys], [values], [0.1, 0.1]), "scalars"),
        (step, ([ours], [keys], [values], 0.1), "vectors of float32"),
    ):
        with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
            call(*arguments)
    assert table.size() == 0


def test_a_commit_is_applied_once_and_not_after_an_exception(tmp_path):
    table = mutable(tmp_path)
    with stf.Commit() as commit:
        commit.accumulate(table, [1], [1.0]).apply()
    with pytest.raises(KeyError), stf.Commit() as commit:
        commit.insert(table, [2], [2.0])
        raise KeyError
    assert stored(tmp_path) == {1: 1}


def test_a_write_in_a_branch_cannot_leak_out_of_it(tmp_path):
    table = mutable(tmp_path)

    @tf.function
    def write(wanted, keys, values):
        with stf.Commit() as commit:
            if wanted:
                commit.insert(table, keys, values)

    with pytest.raises(ValueError, match="branch"):
        write(tf.constant(False), ints([1]), tf.ones([1]))


def test_a_commit_in_a_saved_model(tmp_path):
    model = tf.Module()
    model.a, model.b = mutable(tmp_path / "s", "a"), dense(tmp_path / "s", "b")

    @tf.function(input_signature=[tf.TensorSpec([], tf.int64)])
    def count(key):
        stf.Commit().accumulate(model.a, key, 1.0).accumulate(model.b, key, 2.0).apply()

    model.count = count
    tf.saved_model.save(model, str(tmp_path / "model"))
    loaded = stf.load_saved_model(tmp_path / "model", store=tmp_path / "copy")
    loaded.count(7)
    assert [stored(tmp_path / "copy", name) for name in "ab"] == [{7: 1}, {7: 2}]


def test_threads_lose_no_commit(tmp_path):
    a, b = (mutable(tmp_path, name, durability="process_crash") for name in "ab")

    def move(source, target, amount):
        for _ in range(50):
            with stf.Commit() as commit:
                commit.accumulate(source, 0, -amount).accumulate(target, 0, amount)

    jobs = [(a, b, 3.0), (b, a, 1.0)]
    threads = [threading.Thread(target=move, args=job) for job in jobs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (a.lookup(0), b.lookup(0)) == (-100, 100)


def test_a_block_that_was_left_by_an_exception_leaves_no_writes(tmp_path):
    table, commit = mutable(tmp_path), stf.Commit()
    with pytest.raises(KeyError), commit:
        commit.accumulate(table, [1], [1.0])
        raise KeyError
    with commit:
        commit.accumulate(table, [1], [1.0])
    assert stored(tmp_path) == {1: 1}
