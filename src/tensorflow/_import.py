"""From TensorFlow's checkpoints and SavedModels into a store."""

import dataclasses
import math
import os
from collections.abc import Sequence
from typing import Any

from stowtable.tensorflow._tables import (
    DenseHashTable,
    Durability,
    MutableHashTable,
    Name,
    OnImport,
    PathLike,
)

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2, trackable_object_graph_pb2

# What tf.train.Checkpoint puts between a table's path and "-keys".
_TABLE_ATTRIBUTE = "/.ATTRIBUTES/table"
_DENSE_OPS = ("MutableDenseHashTableV2", "AnonymousMutableDenseHashTable")


@dataclasses.dataclass(frozen=True)
class SavedTable:
    """A mutable table in a checkpoint.

    Attributes:
      name: its path there, such as "layers/0/rows", or its name in a v1 Saver.
      keys_tensor: the name of the tensor of its keys; likewise values_tensor.
      dense: whether the tensors are the buckets of a DenseHashTable.
      value_shape: a checkpoint shows a dense table's scalars as (1,).
    """

    name: str
    keys_tensor: str
    values_tensor: str
    key_dtype: tf.DType
    value_dtype: tf.DType
    value_shape: tuple[int, ...]
    dense: bool


def _open(source: str) -> Any:
    variables = os.path.join(source, "variables", "variables")
    is_model = tf.io.gfile.exists(variables + ".index")
    return tf.train.load_checkpoint(variables if is_model else source)


def _tables(reader: Any) -> list[SavedTable]:
    shapes = reader.get_variable_to_shape_map()
    dtypes = reader.get_variable_to_dtype_map()
    tables = []
    for keys in sorted(name for name in shapes if name.endswith("-keys")):
        stem = keys.removesuffix("-keys")
        values = stem + "-values"
        if len(shapes[keys]) not in (1, 2):
            continue
        if shapes.get(values, [])[:1] != shapes[keys][:1]:
            continue
        tables.append(
            SavedTable(
                name=stem.removesuffix(_TABLE_ATTRIBUTE),
                keys_tensor=keys,
                values_tensor=values,
                key_dtype=dtypes[keys],
                value_dtype=dtypes[values],
                value_shape=tuple(shapes[values][1:]),
                dense=len(shapes[keys]) == 2,
            )
        )
    return tables


def list_tables(source: PathLike) -> list[SavedTable]:
    """The mutable tables of a checkpoint prefix or folder, or of a SavedModel.

    A StaticHashTable saves no tensors, so it is not among them.
    """
    return _tables(_open(os.fspath(source)))


def _creator_nodes(source: str, reader: Any, table: SavedTable) -> Sequence[Any]:
    """The nodes of the function with which a SavedModel creates the table."""
    path = os.path.join(source, "saved_model.pb")
    graph_tensor = "_CHECKPOINTABLE_OBJECT_GRAPH"
    if not tf.io.gfile.exists(path) or not reader.has_tensor(graph_tensor):
        return []
    with tf.io.gfile.GFile(path, "rb") as file:
        model = saved_model_pb2.SavedModel.FromString(file.read()).meta_graphs[0]
    checkpoint = trackable_object_graph_pb2.TrackableObjectGraph.FromString(
        reader.get_tensor(graph_tensor)
    )
    # The two files number their objects alike.
    objects = model.object_graph_def.nodes
    creators = {
        function
        for saved, described in zip(checkpoint.nodes, objects, strict=False)
        for attribute in saved.attributes
        if table.keys_tensor.startswith(attribute.checkpoint_key)
        for child in described.children
        if child.local_name == "_create_resource"
        for function in objects[child.node_id].function.concrete_functions
    }
    for function in model.graph_def.library.function:
        if function.signature.name in creators:
            return list(function.node_def)
    return []


def _dense_arguments(nodes: Sequence[Any]) -> dict[str, Any]:
    """The sentinels and value shape, as far as the nodes state them."""
    constants = {node.name: node.attr["value"] for node in nodes if node.op == "Const"}
    arguments: dict[str, Any] = {}
    for node in nodes:
        if node.op not in (*_DENSE_OPS, "StowtableTable"):
            continue
        arguments["value_shape"] = tf.TensorShape(node.attr["value_shape"].shape)
        for name, tensor in zip(("empty_key", "deleted_key"), node.input, strict=False):
            if constant := constants.get(tensor.split(":")[0]):
                arguments[name] = tf.make_ndarray(constant.tensor)
    return arguments


def _check_dense(
    saved: SavedTable, key_width: int, arguments: dict[str, Any]
) -> tuple[tf.Tensor, tf.Tensor, tuple[int, ...]]:
    if "empty_key" not in arguments or "deleted_key" not in arguments:
        raise ValueError(
            f"{saved.name!r} is a dense table, and the file does not say which "
            "keys mark unused buckets: pass its empty_key and deleted_key"
        )
    empty = tf.convert_to_tensor(arguments["empty_key"], saved.key_dtype)
    deleted = tf.convert_to_tensor(arguments["deleted_key"], saved.key_dtype)
    if empty.shape.num_elements() != key_width:
        raise ValueError(
            f"the keys of {saved.name!r} have {key_width} elements, but "
            f"empty_key has the shape {empty.shape}"
        )
    usual = () if saved.value_shape == (1,) else saved.value_shape
    shape = tuple(arguments.get("value_shape", usual))
    if (math.prod(shape),) != saved.value_shape:
        raise ValueError(
            f"the values of {saved.name!r} have the shape {saved.value_shape}, "
            f"which cannot be read as {shape}"
        )
    return empty, deleted, shape


def import_table(
    source: PathLike,
    name: str,
    *,
    store: PathLike,
    shared_name: Name | None = None,
    container: Name = "",
    on_import: OnImport = "refuse",
    durability: Durability = "power_loss",
    memory_budget: int = 0,
    empty_key: Any = None,
    deleted_key: Any = None,
    value_shape: Sequence[int] | None = None,
) -> int:
    """Copies one table that list_tables shows into a store, whole and synced.

    Args:
      source: a checkpoint prefix or folder, or a SavedModel.
      name: the table's name there, which is also the default shared_name.
      empty_key: for a dense table in a checkpoint, which does not record it.
        Likewise deleted_key. A SavedModel supplies both.
      value_shape: for a dense table in a checkpoint; one element is otherwise
        taken for a scalar.

    The other arguments are those of MutableHashTable. Returns the number of rows
    that the table then has.
    """
    source = os.fspath(source)
    reader = _open(source)
    tables = {table.name: table for table in _tables(reader)}
    if name not in tables:
        raise ValueError(f"{source!r} has no table {name!r}; it has {list(tables)}")
    saved = tables[name]
    keys = tf.constant(reader.get_tensor(saved.keys_tensor), saved.key_dtype)
    values = tf.constant(reader.get_tensor(saved.values_tensor), saved.value_dtype)
    dtypes = (saved.key_dtype, saved.value_dtype)
    where: dict[str, Any] = {
        "store": store,
        "shared_name": name if shared_name is None else shared_name,
        "container": container,
        "on_import": on_import,
        "durability": durability,
        "memory_budget": memory_budget,
    }
    given = dict(empty_key=empty_key, deleted_key=deleted_key, value_shape=value_shape)
    given = {key: value for key, value in given.items() if value is not None}
    if saved.dense:
        arguments = _dense_arguments(_creator_nodes(source, reader, saved)) | given
        empty, deleted, shape = _check_dense(saved, keys.shape[1], arguments)
        # TensorFlow grows a table before it is full, so some bucket is unused.
        unused = [tf.reduce_all(keys == key, axis=1) for key in (empty, deleted)]
        if len(keys) > 0 and not tf.reduce_any(unused):
            raise ValueError(
                f"no bucket of {name!r} holds the given empty_key or deleted_key, "
                "so they are not the table's own"
            )
        default = tf.zeros(shape, saved.value_dtype)
        table = DenseHashTable(*dtypes, default, empty, deleted, **where)
    elif given:
        raise ValueError(f"{name!r} is not a dense table, so it takes no {[*given]}")
    else:
        default = tf.zeros(saved.value_shape, saved.value_dtype)
        table = MutableHashTable(*dtypes, default, **where)
    tf.raw_ops.LookupTableImportV2(
        table_handle=table.resource_handle, keys=keys, values=values
    )
    return int(table.size())
