"""TensorFlow's two mutable tables, with the resource behind them exchanged."""

import os
import threading
import warnings
from typing import Any, Literal, get_args

from stowtable.tensorflow import _library

import tensorflow as tf

try:
    from tensorflow.python.eager.record import could_possibly_record as _is_taping
except ImportError:
    # TensorFlow has no public way to ask, and only a warning depends on it.
    def _is_taping() -> bool:
        return False


PathLike = str | os.PathLike[str]
Name = str | bytes
OnImport = Literal["refuse", "keep", "replace"]
Durability = Literal["power_loss", "process_crash"]


def _choice(name: str, value: str, choices: Any) -> str:
    if value not in get_args(choices):
        raise ValueError(f"{name} must be one of {get_args(choices)}, not {value!r}")
    return value


def _absolute(store: PathLike) -> str:
    if not os.fspath(store):
        raise ValueError("store must not be empty")
    # Unlike abspath this keeps "..", which may follow a link.
    return os.path.join(os.getcwd(), store)


def _attributes(
    store: PathLike,
    shared_name: Name,
    container: Name,
    on_import: OnImport,
    durability: Durability,
    memory_budget: int,
) -> dict[str, Any]:
    if not shared_name:
        raise ValueError("shared_name must not be empty: it names the stored table")
    return {
        "store": os.fsencode(_absolute(store)),
        "table_name": shared_name,
        "table_container": container,
        "on_import": _choice("on_import", on_import, OnImport),
        "durability": _choice("durability", durability, Durability),
        "memory_budget": memory_budget,
    }


def _attach(table: Any, empty_key: Any, deleted_key: Any, **more: Any) -> tf.Tensor:
    # Only the export of a SavedModel asks a table for a second handle: once for
    # the serving graph, and once for a function that the Python loader calls.
    saved = table._resource_handle is not None
    eager = tf.executing_eagerly()
    handle = _library.ops().stowtable_table(
        tf.convert_to_tensor(empty_key, table.key_dtype, name="empty_key"),
        tf.convert_to_tensor(deleted_key, table.key_dtype, name="deleted_key"),
        value_dtype=table.value_dtype,
        value_shape=table._value_shape,
        saved=saved,
        keep_attached=not eager and not (saved and tf.inside_function()),
        name=table._name,
        **table._attributes(),
        **more,
    )
    table._table_name = None if eager else handle.op.name.split("/")[-1]
    return handle


def _warn_if_taping(table: Any) -> None:
    if _is_taping() and tf.as_dtype(table.value_dtype).is_floating:
        warnings.warn(
            "No gradient reaches a stowtable table through its lookup, so no "
            "optimizer will train its rows. To train them, use "
            "stowtable.tensorflow.Embedding. If they are frozen or you write them "
            "yourself, look them up outside the tape or filter this warning.",
            # Past `lookup` and the wrapper that keeps AutoGraph out of it.
            stacklevel=4,
        )


class MutableHashTable(tf.lookup.experimental.MutableHashTable):
    """TensorFlow's MutableHashTable, with its rows in a store.

    A write is durable when its op has run. Destroying the object only detaches
    it from the table. Arguments up to `experimental_is_anonymous`, which has no
    effect, are TensorFlow's.

    No gradient reaches the rows, so `model.fit` and optimizers leave them as they
    are. For rows that train, use Embedding.

    Args:
      store: the store's directory, which is created, but not its parents.
      shared_name: the table's name in the store. It is created if need be.
      container: the container of that name.
      on_import: what restoring does to a table that has been written and holds
        other rows: "refuse", "keep" the table, or snapshot and "replace" it.
      durability: what a write survives: "power_loss" or "process_crash".
      memory_budget: bytes for the whole store; 0 keeps every row in memory.
    """

    def __init__(
        self,
        key_dtype: tf.DType,
        value_dtype: tf.DType,
        default_value: Any,
        name: str = "MutableHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
        *,
        store: PathLike,
        shared_name: Name,
        container: Name = "",
        on_import: OnImport = "refuse",
        durability: Durability = "power_loss",
        memory_budget: int = 0,
    ) -> None:
        # Held in a function, since a checkpoint would track a dict.
        self._attributes = _attributes(
            store, shared_name, container, on_import, durability, memory_budget
        ).copy
        super().__init__(
            key_dtype,
            value_dtype,
            default_value,
            name,
            checkpoint,
            experimental_is_anonymous,
        )

    def _create_resource(self, **more: Any) -> tf.Tensor:
        unused = "" if self.key_dtype == tf.string else 0
        return _attach(self, unused, unused, **more)

    @tf.autograph.experimental.do_not_convert
    def lookup(
        self, keys: Any, dynamic_default_values: Any = None, name: str | None = None
    ) -> tf.Tensor:
        """The values of `keys`, or the default. Safe from any threads at once.

        The result is a constant to a GradientTape: a loss that it feeds trains no
        row. Looking up floats while a tape records gives a warning that says so.
        """
        _warn_if_taping(self)
        return super().lookup(keys, dynamic_default_values, name)


class DenseHashTable(tf.lookup.experimental.DenseHashTable):
    """TensorFlow's DenseHashTable, with its rows in a store.

    The arguments after TensorFlow's own are those of MutableHashTable. As there,
    no gradient reaches the rows. For rows that train, use Embedding.
    """

    def __init__(
        self,
        key_dtype: tf.DType,
        value_dtype: tf.DType,
        default_value: Any,
        empty_key: Any,
        deleted_key: Any,
        initial_num_buckets: int | None = None,
        name: str = "MutableDenseHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
        *,
        store: PathLike,
        shared_name: Name,
        container: Name = "",
        on_import: OnImport = "refuse",
        durability: Durability = "power_loss",
        memory_budget: int = 0,
    ) -> None:
        self._attributes = _attributes(
            store, shared_name, container, on_import, durability, memory_budget
        ).copy
        super().__init__(
            key_dtype,
            value_dtype,
            default_value,
            empty_key,
            deleted_key,
            initial_num_buckets,
            name,
            checkpoint,
            experimental_is_anonymous,
        )

    def _create_resource(self) -> tf.Tensor:
        return _attach(
            self,
            self._empty_key,
            self._deleted_key,
            dense=True,
            initial_num_buckets=self._initial_num_buckets,
        )

    @tf.autograph.experimental.do_not_convert
    def lookup(self, keys: Any, name: str | None = None) -> tf.Tensor:
        """The values of `keys`, or the default. Safe from any threads at once.

        The result is a constant to a GradientTape: a loss that it feeds trains no
        row. Looking up floats while a tape records gives a warning that says so.
        """
        _warn_if_taping(self)
        return super().lookup(keys, name)


_overrides_lock = threading.Lock()


def load_saved_model(
    export_dir: PathLike,
    tags: Any = None,
    options: tf.saved_model.LoadOptions | None = None,
    *,
    store: PathLike | None = None,
    on_import: OnImport | None = None,
) -> Any:
    """tf.saved_model.load, with another store or policy for every durable table.

    Sets STOWTABLE_LOAD_STORE and STOWTABLE_LOAD_ON_IMPORT while it runs, so do
    not load a model by other means on another thread meanwhile.
    """
    overrides = {}
    if store is not None:
        overrides["STOWTABLE_LOAD_STORE"] = _absolute(store)
    if on_import is not None:
        overrides["STOWTABLE_LOAD_ON_IMPORT"] = _choice(
            "on_import", on_import, OnImport
        )
    _library.ops()
    with _overrides_lock:
        before = {name: os.environ[name] for name in overrides if name in os.environ}
        os.environ.update(overrides)
        try:
            return tf.saved_model.load(os.fspath(export_dir), tags, options)
        finally:
            for name in overrides:
                del os.environ[name]
            os.environ.update(before)
