"""That each op is reached. The C++ conformance tests check the rules."""

import numpy as np
import pytest

import stowtable
from stowtable import ops


def test_a_table(store):
    table = ops.mutable_hash_table(
        store, shared_name="t", key_dtype=str, value_dtype="int64"
    )
    ops.lookup_table_import(store, table, ["a", "b"], [1, 2])
    ops.lookup_table_insert(store, ops.Handle("", "t"), "c\0", 3)
    ops.lookup_table_remove(store, table, ["a"])
    assert ops.lookup_table_find(store, table, [["a", "b"]], -1).tolist() == [[-1, 2]]
    keys, values = ops.lookup_table_export(store, table, value_dtype=np.int64)
    assert (keys.tolist(), values.tolist()) == ([b"b", b"c\0"], [2, 3])
    with pytest.raises(stowtable.InvalidArgumentError):
        ops.lookup_table_insert(store, table, "d", np.int32(4))
    ops.reset_containers(store, [table.container])
    with pytest.raises(stowtable.NotFoundError):
        ops.lookup_table_size(store, table)


def test_a_private_table_of_vectors(store):
    table = ops.mutable_hash_table_of_tensors(
        store, key_dtype="int64", value_dtype="float64", value_shape=[2]
    )
    ops.lookup_table_insert(store, table, [1], [[0.5, 1.5]])
    assert ops.lookup_table_size(store, table) == 1 and store.tables() == []


def test_buckets(store):
    dense = ops.DenseAttrs(empty_key=-1, deleted_key=-2, initial_num_buckets=4)
    table = ops.mutable_dense_hash_table(
        store, dense, shared_name="t", key_dtype="int64", value_dtype="int64"
    )
    ops.lookup_table_insert(store, table, [6], [60])
    keys, values = ops.lookup_table_export_buckets(store, table)
    assert keys.tolist() == [[-1], [-1], [6], [-1]]
    assert np.array_equal(ops.to_buckets([6], [60], dense)[1], values)
    assert [a.tolist() for a in ops.from_buckets(keys, values, dense)] == [[6], [[60]]]


def test_the_sparse_map(store):
    one = ops.SparseTensor([[4]], ["c"], [5])
    many = ops.SparseTensor([[0, 1], [1, 0]], ["a", "b"], [2, 2])
    first = ops.add_sparse_to_tensors_map(store, one, shared_name="m")
    rest = ops.add_many_sparse_to_tensors_map(store, many, shared_name="m")
    taken = ops.take_many_sparse_from_tensors_map(
        store, [rest[1], first], str, shared_name="m"
    )
    assert [part.tolist() for part in taken] == [[[0, 0], [1, 4]], [b"b", b"c"], [2, 5]]
    assert [info.sparse_map for info in store.tables()] == [True]
    store.drop_table("m", sparse_map=True)
    assert store.tables() == []
