"""Writes to several tables, made by one op."""

from typing import Any, NamedTuple, Self, TypeAlias

from stowtable.tensorflow import _library
from stowtable.tensorflow._sharded import ShardedHashTable
from stowtable.tensorflow._tables import DenseHashTable, MutableHashTable

import tensorflow as tf

Table: TypeAlias = MutableHashTable | DenseHashTable


class _Write(NamedTuple):
    kind: str
    table: Table
    keys: tf.Tensor
    values: tf.Tensor
    graph: tf.Graph | None


def _current_graph() -> tf.Graph | None:
    return None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()


class Commit:
    """Writes to several tables of one store, made in order and as one.

        with stf.Commit() as commit:
            commit.insert(weights, ids, rows)
            commit.accumulate(counts, ids, tf.ones_like(ids))

    Leaving the block applies them, unless by an exception. It works eagerly and
    in a tf.function. One thread at a time; any number of commits may run at once.

    Adding a write raises TypeError for a table that is not this package's
    MutableHashTable or DenseHashTable. Other errors come from `apply`.
    """

    def __init__(self) -> None:
        self._writes: list[_Write] = []

    def insert(self, table: Table, keys: Any, values: Any) -> Self:
        """Adds or overwrites rows. Of equal keys, the last wins."""
        return self._add("insert", table, keys, values)

    def accumulate(self, table: Table, keys: Any, deltas: Any) -> Self:
        """Adds to rows of numbers. An absent row starts at 0, not at the default."""
        return self._add("accumulate", table, keys, deltas)

    def remove(self, table: Table, keys: Any) -> Self:
        """Removes rows. Absent keys are fine."""
        return self._add("remove", table, keys, ())

    @tf.autograph.experimental.do_not_convert
    def _add(self, kind: str, table: Table, keys: Any, values: Any) -> Self:
        if isinstance(table, ShardedHashTable):
            raise TypeError(
                "a ShardedHashTable has a store for each shard, and a commit has "
                "one store; write to one of its `shards`"
            )
        if not isinstance(table, Table):
            raise TypeError(
                "a commit writes to a MutableHashTable or DenseHashTable of "
                f"stowtable.tensorflow, not to {table!r}"
            )
        keys = tf.convert_to_tensor(keys, table.key_dtype, name="keys")
        values = tf.convert_to_tensor(values, table.value_dtype, name="values")
        self._writes.append(_Write(kind, table, keys, values, _current_graph()))
        return self

    @tf.autograph.experimental.do_not_convert
    def apply(self, name: str | None = None) -> Any:
        """Makes the writes gathered so far. If that succeeds, forgets them.

        They are as durable as the store's other writes once the op has run. In a
        graph this returns the op, which a Session has to be given.

        Raises:
          InvalidArgumentError: for tables of different stores, or a batch that its
            table would refuse alone. Nothing changes.
          UnknownError: the disk failed. After reopening, all of the writes are
            there or none.
          ValueError: a write was added in another function, branch or loop body.
        """
        if not self._writes:
            return tf.no_op(name)
        kinds, tables, keys, values, graphs = zip(*self._writes, strict=True)
        # Both branches of a condition are traced, so both would add their writes.
        if set(graphs) != {_current_graph()}:
            raise ValueError(
                "a commit must be applied in the function, branch or loop body that "
                "added its writes; to make one write conditional, mask its keys"
            )
        op = _library.ops().stowtable_commit(
            [table.resource_handle for table in tables],
            list(keys),
            list(values),
            writes=kinds,
            name=name,
        )
        self._writes = []
        return op

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self.apply()
        finally:
            self._writes = []
