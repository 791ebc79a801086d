"""From a store or snapshot to files that TensorFlow reads without stowtable.

The rows go through TensorFlow's own tables, so the files are its own too.
"""

import math
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from stowtable.tensorflow._tables import Name, PathLike

import stowtable
import tensorflow as tf

Tables = Mapping[str, Name | tuple[Name, Name]]


def _sentinel(table: Any, attribute: str) -> np.ndarray:
    # Not a tensor, with which a stock table cannot go into a SavedModel.
    data = table.attributes[attribute].encode("utf-8", "surrogateescape")
    if table.key_dtype != "string":
        return np.frombuffer(data, table.key_dtype).reshape(table.key_shape)
    strings = []
    for _ in range(math.prod(table.key_shape)):
        end = 8 + int.from_bytes(data[:8], "little")
        strings.append(data[8:end])
        data = data[end:]
    return np.array(strings, object).reshape(table.key_shape)


def _stock_table(table: Any, default_value: Any) -> Any:
    key_dtype = tf.as_dtype(table.key_dtype)
    value_dtype = tf.as_dtype(table.value_dtype)
    default = tf.zeros(table.value_shape, value_dtype)
    if default_value is not None:
        given = tf.convert_to_tensor(default_value, value_dtype)
        default = tf.broadcast_to(given, default.shape)
    # Anonymous, or its memory would stay with the process.
    if table.attributes.get("tf.kind") == "MutableDenseHashTable":
        stock = tf.lookup.experimental.DenseHashTable(
            key_dtype,
            value_dtype,
            default,
            _sentinel(table, "tf.empty_key"),
            _sentinel(table, "tf.deleted_key"),
            initial_num_buckets=4,
            experimental_is_anonymous=True,
        )
    elif table.key_shape:
        raise ValueError("only a dense table can have vectors for keys")
    else:
        stock = tf.lookup.experimental.MutableHashTable(
            key_dtype, value_dtype, default, experimental_is_anonymous=True
        )
    for keys, values in table.as_bytes().batches():
        stock.insert(keys, values)
    return stock


def _escape(part: str) -> str:
    return part.replace(".", "..").replace("/", ".S")


def _unescape(part: str) -> str:
    return re.sub(r"\.([.S])", lambda match: "." if match[1] == "." else "/", part)


def _gather(
    source: PathLike, tables: Tables | None, defaults: Mapping[str, Any]
) -> tuple[Any, dict[str, tuple[Any, tuple[int, ...]]]]:
    """An object with a stock table at each path; the tables and key shapes."""
    view = stowtable.open_snapshot(source)
    if tables is None:
        tables = {
            ("" if info.container == "localhost" else _escape(info.container) + "/")
            + _escape(info.name): (info.container, info.name)
            for info in view.tables()
            if not info.sparse_map
        }
    if unknown := [path for path in defaults if path not in tables]:
        raise ValueError(f"default_values names {unknown}, which are not exported")
    objects: dict[str, Any] = {}
    stock = {}
    for path, name in tables.items():
        container, shared_name = name if isinstance(name, tuple) else ("", name)
        table = view.table(shared_name, container=container)
        try:
            objects[path] = _stock_table(table, defaults.get(path))
        except (
            ValueError,
            tf.errors.NotFoundError,
            tf.errors.InvalidArgumentError,
        ) as e:
            raise ValueError(
                f"TensorFlow's tables cannot hold {shared_name!r}, of "
                f"{table.key_dtype}{list(table.key_shape)} to "
                f"{table.value_dtype}{list(table.value_shape)}: "
                f"{str(e).splitlines()[0]}"
            ) from e
        stock[path] = objects[path], tuple(table.key_shape)

    def at(path: str) -> Any:
        if path not in objects:
            objects[path] = tf.Module()
        if path:
            parent, _, last = path.rpartition("/")
            # Not setattr, since the name may be one that the object uses.
            at(parent)._track_trackable(objects[path], _unescape(last))
        return objects[path]

    for path in tables:
        at(path)
    return at(""), stock


def export_checkpoint(
    source: PathLike, prefix: PathLike, tables: Tables | None = None
) -> None:
    """Writes tables, as they are at one instant, as a tf.train.Checkpoint.

    Args:
      source: a store, or anything else that stowtable.open_snapshot reads.
      prefix: the checkpoint's prefix.
      tables: for each path in the checkpoint, as list_tables spells it, a shared
        name or (container, shared name). The default is every table, at its
        name, below its container if it has one.
    """
    root, _ = _gather(source, tables, {})
    tf.train.Checkpoint(root).write(os.fspath(prefix))


def export_saved_model(
    source: PathLike,
    export_dir: PathLike,
    tables: Tables | None = None,
    default_values: Mapping[str, Any] | None = None,
) -> None:
    """As export_checkpoint, for a SavedModel.

    Each table has a signature, named by its path, from "keys" to "values". An
    absent key gets `default_values[path]`, or else zeros.
    """
    root, stock = _gather(source, tables, default_values or {})

    def signature(table: Any, key_shape: tuple[int, ...]) -> Any:
        spec = tf.TensorSpec((None, *key_shape), table.key_dtype, name="keys")
        return tf.function(
            lambda keys: {"values": table.lookup(keys)}, autograph=False
        ).get_concrete_function(spec)

    signatures = {path: signature(*entry) for path, entry in stock.items()}
    tf.saved_model.save(root, os.fspath(export_dir), signatures)
