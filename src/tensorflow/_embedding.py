"""A Keras layer whose rows are in a store."""

import operator
import os
import warnings
from typing import Any, Self

import keras
from stowtable.tensorflow._anchor import Anchor
from stowtable.tensorflow._tables import (
    Durability,
    MutableHashTable,
    OnImport,
    PathLike,
    _absolute,
    _choice,
)

import stowtable
import tensorflow as tf
from stowtable import embedding as core

# That of keras.layers.Embedding.
_DEFAULT_INITIALIZER = core.Initializer.uniform(-0.05, 0.05)


def _core_initializer(given: Any) -> core.Initializer:
    # A subclass may give other values than its fields say.
    match type(given):
        case keras.initializers.RandomUniform:
            return core.Initializer.uniform(given.minval, given.maxval)
        case keras.initializers.RandomNormal:
            return core.Initializer.normal(given.mean, given.stddev)
        case keras.initializers.Zeros:
            return core.Initializer.zeros()
        case keras.initializers.Ones:
            return core.Initializer.constant(1)
        case keras.initializers.Constant if isinstance(given.value, int | float):
            return core.Initializer.constant(given.value)
    raise ValueError(
        "embeddings_initializer must be RandomUniform, RandomNormal, Zeros, Ones or "
        f"a Constant of one number, not {given!r}; to start from trained vectors, "
        "insert them into the layer's `table`"
    )


def _open_existing(path: str) -> stowtable.Store:
    # The weakest durability can share a store that is open with any.
    return stowtable.open(path, mode="must_exist", durability="process_crash")


def _find_table(
    store: stowtable.Store, name: str, container: str
) -> stowtable.Table | None:
    try:
        return store.table(name, container=container)
    except stowtable.NotFoundError:
        return None


class _Rows(MutableHashTable):
    """Brings an embedding's initializer and seed along into a SavedModel."""

    def __init__(self, stored: stowtable.Table, *args: Any, **kwargs: Any) -> None:
        # Held in a function, since a checkpoint would track a list.
        self._table_attributes = [
            text
            for name in ("embedding.initializer", "embedding.seed")
            for text in (name, stored.attributes[name])
        ].copy
        super().__init__(*args, **kwargs)

    def _create_resource(self, **more: Any) -> tf.Tensor:
        return super()._create_resource(
            table_attributes=self._table_attributes(), **more
        )


@keras.saving.register_keras_serializable("stowtable")
class Embedding(keras.layers.Layer):
    """Like keras.layers.Embedding, for any keys and with its rows in a store.

    This package's SGD, Adagrad, RowwiseAdagrad and SparseAdam train it, and each
    step is durable once it has run. Any other optimizer raises TypeError. Calling
    the layer writes nothing, and is safe from any threads at once.

    Keras's own files (`model.save`, `save_weights`) hold no rows, and a loaded or
    cloned layer shares the stored ones. A SavedModel or a tf.train.Checkpoint
    holds a copy, as it does of a MutableHashTable.

    Args:
      output_dim: the length of a row.
      key_dtype: "int64", "uint64" or "string". The first two take ids of any
        integer type, through tf.cast, which keeps the bits of either.
      embeddings_initializer: the values of a key that has no row, as one of Keras's
        RandomUniform, RandomNormal, Zeros, Ones and Constant. It is kept with the
        table, and if given again must agree. At first it is "uniform".
      seed: likewise. At first it is the initializer's, or a hash of shared_name.
      mask_zero: whether the id 0, or the empty string, is padding.
      time_to_live: seconds after its last step that a row expires.

    The other arguments are those of MutableHashTable and of a Keras layer.

    Attributes:
      table: the rows, as a MutableHashTable. Its own lookup gives zeros for a key
        that has no row, and does not train.

    Raises:
      ValueError: for a bad argument, or a stored table that does not agree with it.
      stowtable.Error: the store cannot be opened, as with `stowtable.open`.
    """

    def __init__(
        self,
        output_dim: int,
        *,
        store: PathLike,
        shared_name: str,
        container: str = "",
        key_dtype: Any = "int64",
        embeddings_initializer: Any = None,
        seed: int | None = None,
        mask_zero: bool = False,
        time_to_live: float | None = None,
        on_import: OnImport = "refuse",
        durability: Durability = "power_loss",
        memory_budget: int = 0,
        **kwargs: Any,
    ) -> None:
        if keras.backend.backend() != "tensorflow":
            raise RuntimeError(
                "this layer needs Keras's tensorflow backend, not "
                f"{keras.backend.backend()}"
            )
        if "input_dim" in kwargs:
            raise TypeError("a stored embedding takes any key, so it has no input_dim")
        # Keras would otherwise round float ids before they could be refused.
        super().__init__(**kwargs | {"autocast": False})
        self.supports_jit = False
        self.supports_masking = self.mask_zero = mask_zero
        self.output_dim = operator.index(output_dim)
        self.key_dtype = tf.as_dtype(key_dtype).name
        if self.output_dim < 1:
            raise ValueError(f"output_dim must be at least 1, not {output_dim}")
        if self.key_dtype not in ("int64", "uint64", "string"):
            raise ValueError(
                f"key_dtype must be int64, uint64 or string, not {self.key_dtype}"
            )
        if not isinstance(shared_name, str) or not isinstance(container, str):
            raise TypeError("shared_name and container must be str, for Keras to save")
        if not shared_name:
            raise ValueError("shared_name must not be empty: it names the stored table")
        self.embeddings_initializer = keras.initializers.get(embeddings_initializer)
        if seed is None and hasattr(self.embeddings_initializer, "seed"):
            # The attribute is a random number if the initializer was given none.
            seed = self.embeddings_initializer.get_config()["seed"]
        self.seed = seed
        self.time_to_live = time_to_live
        self.store = _absolute(store)
        if "{shard}" in self.store:
            raise ValueError('an embedding has one store, so no "{shard}" in its path')
        self.shared_name = shared_name
        self.container = container
        self.on_import = _choice("on_import", on_import, OnImport)
        self.durability = durability
        self.memory_budget = memory_budget

        # A model may make its layers while a function is being traced.
        with tf.init_scope():
            self.table = self._open()
        with keras.name_scope(self.name, caller=self):
            self._anchor = Anchor(self.table, self.output_dim)
        self._anchor.trainable = self.trainable
        self.built = True

    def _open(self) -> MutableHashTable:
        initializer = None
        if self.embeddings_initializer is not None:
            initializer = _core_initializer(self.embeddings_initializer)
        options: dict[str, Any] = {
            "durability": self.durability,
            "memory_budget": self.memory_budget,
        }
        with stowtable.open(self.store, **options) as store:
            old = _find_table(store, self.shared_name, self.container)
            if old is None or "embedding.initializer" not in old.attributes:
                initializer = initializer or _DEFAULT_INITIALIZER
            opened = core.Embedding.open(
                store,
                self.shared_name,
                self.output_dim,
                container=self.container,
                initializer=initializer,
                seed=self.seed,
                key_dtype=self.key_dtype,
                time_to_live=self.time_to_live,
            )
            return _Rows(
                opened.table,
                tf.as_dtype(self.key_dtype),
                tf.float32,
                [0.0] * self.output_dim,
                store=self.store,
                shared_name=self.shared_name,
                container=self.container,
                on_import=self.on_import,
                **options,
            )

    def _check_dtype(self, dtype: Any) -> None:
        dtype = tf.as_dtype(dtype)
        if dtype == tf.string if self.key_dtype == "string" else dtype.is_integer:
            return
        # Not a cast, since float32 cannot tell apart the ids above 2**24.
        raise ValueError(
            f"{self.name} takes keys of {self.key_dtype}, not {dtype.name}; begin the "
            f'model with keras.Input(shape, dtype="{self.key_dtype}")'
        )

    @tf.autograph.experimental.do_not_convert
    def call(self, inputs: Any) -> Any:
        """A row for each key of a dense or ragged tensor."""
        if isinstance(inputs, tf.RaggedTensor):
            return inputs.with_flat_values(self.call(inputs.flat_values))
        if isinstance(inputs, tf.SparseTensor):
            raise ValueError(f"{self.name} takes dense or ragged keys, not sparse ones")
        keys = tf.convert_to_tensor(inputs)
        self._check_dtype(keys.dtype)
        rows = self._anchor.lookup(tf.cast(keys, self.key_dtype))
        return tf.cast(rows, self.compute_dtype)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        if not self.mask_zero:
            return None
        if keras.backend.is_keras_tensor(inputs):
            return keras.KerasTensor(inputs.shape, "bool")
        return tf.not_equal(inputs, "" if self.key_dtype == "string" else 0)

    def compute_output_shape(self, input_shape: Any) -> tuple[int | None, ...]:
        return (*input_shape, self.output_dim)

    def compute_output_spec(self, inputs: Any) -> Any:
        self._check_dtype(inputs.dtype)
        ragged = {"ragged": True} if getattr(inputs, "ragged", False) else {}
        shape = self.compute_output_shape(inputs.shape)
        return keras.KerasTensor(shape, self.compute_dtype, **ragged)

    def get_config(self) -> dict[str, Any]:
        names = (
            *("output_dim", "store", "shared_name", "container", "key_dtype", "seed"),
            *("mask_zero", "time_to_live", "on_import", "durability", "memory_budget"),
        )
        initializer = keras.saving.serialize_keras_object(self.embeddings_initializer)
        return {
            **super().get_config(),
            **{name: getattr(self, name) for name in names},
            "embeddings_initializer": initializer,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """Attaches to the same table. NotFoundError if that is gone."""
        path, name = config["store"], config["shared_name"]
        found = os.path.isdir(path)
        if found:
            with _open_existing(path) as store:
                found = _find_table(store, name, config["container"]) is not None
        if not found:
            raise stowtable.NotFoundError(
                f"the layer's rows are the table {name!r} in {path!r}, which is not "
                "there; if the store has moved, build the model on it and use "
                "load_weights"
            )
        return cls(**config)

    def _progress(self) -> tuple[int, int]:
        """How many rows the table has, and how many steps it has had."""
        with _open_existing(self.store) as store:
            rows = store.table(self.shared_name, container=self.container)
            count = _find_table(store, f"{self.shared_name}.steps", self.container)
            if count is None or "embedding.optimizer" not in count.attributes:
                return len(rows), 0
            return len(rows), int(count.find("steps", 0))

    def save_own_variables(self, store: Any) -> None:
        """Records how far the rows have come, and not the rows."""
        store["rows"], store["steps"] = self._progress()

    def load_own_variables(self, store: Any) -> None:
        """Changes nothing. Warns if the rows are of another step than the file.

        ValueError if the table is empty and the saved one was not.
        """
        if "steps" not in store.keys():
            raise ValueError(
                f"the weights for {self.name} are those of another kind of layer; "
                "to start from trained vectors, insert them into its `table`"
            )
        saved_rows, saved_steps = int(store["rows"][()]), int(store["steps"][()])
        rows, steps = self._progress()
        table = f"the table {self.shared_name!r} in {self.store!r}"
        # Rows that expire may all have gone since.
        if rows == 0 and saved_rows > 0 and steps < max(saved_steps, 1):
            raise ValueError(
                f"{table} is empty, but had {saved_rows} rows when the weights were "
                "saved; Keras's files hold no rows, so copy or restore the store"
            )
        if steps != saved_steps:
            warnings.warn(
                f"{table} is at step {steps} and stays there, though the other "
                f"weights were saved at its step {saved_steps}",
                stacklevel=2,
            )
