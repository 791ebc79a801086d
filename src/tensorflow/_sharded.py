"""One table over several parameter servers. TensorFlow moves the tensors."""

from collections.abc import Sequence
from typing import Any

from stowtable.tensorflow import _library
from stowtable.tensorflow._tables import (
    Durability,
    MutableHashTable,
    Name,
    OnImport,
    PathLike,
)

import tensorflow as tf


class _Shard(MutableHashTable):
    def __init__(self, index: int, count: int, *args: Any, **kwargs: Any) -> None:
        self._shard_index = index
        self._shard_count = count
        super().__init__(*args, **kwargs)

    def _create_resource(self, **more: Any) -> tf.Tensor:
        return super()._create_resource(
            shard_index=self._shard_index, shard_count=self._shard_count, **more
        )


def _parameter_servers() -> list[str]:
    devices = [
        tf.DeviceSpec.from_string(device.name)
        for device in tf.config.list_logical_devices("CPU")
    ]
    tasks = sorted({device.task for device in devices if device.job == "ps"})
    return [f"/job:ps/task:{task}/device:CPU:0" for task in tasks]


class ShardedHashTable(tf.Module):
    """A MutableHashTable whose keys are spread over durable shards.

    A batch is atomic on each shard only: after an error some shards may have
    applied their part, and a reader may see one part before another. Repeating
    an insert or a removal is safe.

    No gradient reaches the rows, so `model.fit` and optimizers leave them as they
    are. For rows that train, use Embedding, which has one store.

    Args:
      store: each shard's store, on its own server. "{shard}" in the path stands
        for the shard's index.
      devices: one for each shard. The default is every task of the "ps" job.

    The other arguments are those of MutableHashTable.
    """

    def __init__(
        self,
        key_dtype: tf.DType,
        value_dtype: tf.DType,
        default_value: Any,
        name: str = "ShardedHashTable",
        checkpoint: bool = True,
        *,
        store: PathLike,
        shared_name: Name,
        container: Name = "",
        on_import: OnImport = "refuse",
        durability: Durability = "power_loss",
        memory_budget: int = 0,
        devices: Sequence[str] | None = None,
    ) -> None:
        super().__init__(name=name)
        if devices is None:
            devices = _parameter_servers()
        if isinstance(devices, str) or not devices:
            raise ValueError(
                "a sharded table needs a list of devices, or a cluster with a "
                '"ps" job; create the ParameterServerStrategy first'
            )
        self.key_dtype = tf.as_dtype(key_dtype)
        self.value_dtype = tf.as_dtype(value_dtype)
        self._default_value = tf.convert_to_tensor(default_value, value_dtype)
        self._shard_count = len(devices)
        self._on_import = on_import
        # In order, so that a wrong count is refused before a store is created.
        for index, device in enumerate(devices):
            with tf.device(device):
                shard = _Shard(
                    index,
                    len(devices),
                    key_dtype,
                    value_dtype,
                    self._default_value,
                    f"{name}_{index}",
                    checkpoint,
                    store=store,
                    shared_name=shared_name,
                    container=container,
                    on_import=on_import,
                    durability=durability,
                    memory_budget=memory_budget,
                )
            setattr(self, self._shard_name(index), shard)

    def _shard_name(self, index: int) -> str:
        # A checkpoint matches objects by name. Were it just the index, shards 0
        # and 1 of 4 would pass for those of 2, with half of the rows.
        return f"shard_{index}_of_{self._shard_count}"

    @property
    def shards(self) -> list[MutableHashTable]:
        """The table of each shard, by index."""
        return [getattr(self, self._shard_name(i)) for i in range(self._shard_count)]

    def _serialize_to_tensors(self) -> dict[str, tf.Tensor]:
        return {"shard_count": tf.constant(self._shard_count)}

    def _restore_from_tensors(self, restored_tensors: dict[str, tf.Tensor]) -> Any:
        # Another count restores no shard, which must not go unnoticed unless the
        # rows were to be skipped anyway.
        saved = restored_tensors["shard_count"]
        fits = tf.equal(saved, self._shard_count)
        # A SavedModel's graph cannot reach the shards from here, and has no need.
        eager = tf.compat.v1.executing_eagerly_outside_functions()
        if eager and self._on_import == "keep":
            fits |= self.size() > 0
        message = (
            f"this table has {self._shard_count} shards; use `stowtable reshard` "
            'and on_import="keep", since the number in the checkpoint is'
        )
        return tf.debugging.Assert(fits, [message, saved])

    def shard_of(self, keys: Any) -> tf.Tensor:
        """The index of each key's shard, as int32."""
        return _library.ops().stowtable_shard_of(
            tf.convert_to_tensor(keys, self.key_dtype), shard_count=len(self.shards)
        )

    def _split(self, data: Any, dtype: tf.DType, owners: tf.Tensor) -> list[tf.Tensor]:
        # Keeps the order within a shard, so of equal keys the last still wins.
        data = tf.convert_to_tensor(data, dtype)
        return list(tf.dynamic_partition(data, owners, len(self.shards)))

    def lookup(
        self, keys: Any, dynamic_default_values: Any = None, name: str | None = None
    ) -> tf.Tensor:
        """The values of `keys`. A default is one value, or one for each key.

        The result is a constant to a GradientTape: a loss that it feeds trains no
        row. Looking up floats while a tape records gives a warning that says so.
        """
        with tf.name_scope(name or f"{self.name}_lookup"):
            owners = self.shard_of(keys)
            value_shape = tf.constant(self._default_value.shape.as_list(), tf.int32)
            shape = tf.concat([tf.shape(owners), value_shape], 0)
            defaults = [self._default_value] * len(self.shards)
            if dynamic_default_values is not None:
                given = tf.convert_to_tensor(dynamic_default_values, self.value_dtype)
                defaults = self._split(
                    tf.broadcast_to(given, shape), self.value_dtype, owners
                )
            parts = self._split(keys, self.key_dtype, owners)
            found = [
                shard.lookup(part, default)
                for shard, part, default in zip(
                    self.shards, parts, defaults, strict=True
                )
            ]
            places = tf.reshape(tf.range(tf.size(owners)), tf.shape(owners))
            values = tf.dynamic_stitch(self._split(places, tf.int32, owners), found)
            return tf.ensure_shape(
                tf.reshape(values, shape),
                owners.shape.concatenate(self._default_value.shape),
            )

    def __getitem__(self, keys: Any) -> tf.Tensor:
        return self.lookup(keys)

    def insert(self, keys: Any, values: Any, name: str | None = None) -> Any:
        """Adds or overwrites rows. Every shard has them once this has run."""
        with tf.name_scope(name or f"{self.name}_insert"):
            owners = self.shard_of(keys)
            parts = zip(
                self.shards,
                self._split(keys, self.key_dtype, owners),
                self._split(values, self.value_dtype, owners),
                strict=True,
            )
            return tf.group([shard.insert(k, v) for shard, k, v in parts])

    def remove(self, keys: Any, name: str | None = None) -> Any:
        """Removes rows. Absent keys are fine."""
        with tf.name_scope(name or f"{self.name}_remove"):
            parts = self._split(keys, self.key_dtype, self.shard_of(keys))
            return tf.group(
                [shard.remove(k) for shard, k in zip(self.shards, parts, strict=True)]
            )

    def size(self, name: str | None = None) -> tf.Tensor:
        """The number of rows, or -1 if a shard's table has been dropped."""
        with tf.name_scope(name or f"{self.name}_size"):
            sizes = tf.stack([shard.size() for shard in self.shards])
            least = tf.reduce_min(sizes)
            return tf.where(least < 0, least, tf.reduce_sum(sizes))

    def export(self, name: str | None = None) -> tuple[tf.Tensor, tf.Tensor]:
        """All keys and values, shard after shard, gathered in one place."""
        with tf.name_scope(name or f"{self.name}_export"):
            keys, values = zip(*(shard.export() for shard in self.shards), strict=True)
            return tf.concat(keys, 0), tf.concat(values, 0)
