"""TensorFlow's mutable tables and sparse tensors map, under its op names.

Needs no TensorFlow. As there, nothing is converted or broadcast: an argument
has the dtype that `numpy.asarray` gives it. Strings come back as bytes.
docs/tensorflow-ops.md has the rules.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Required, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arrays import Array, Column, dtype_name, from_core, natural_dtype
from ._options import Text, check_keywords, shape_of
from ._store import Store


class MapAttrs(TypedDict, total=False):
    container: Text
    shared_name: Text
    node_name: Text


class TableAttrs(MapAttrs, total=False):
    use_node_name_sharing: bool
    key_dtype: Required[DTypeLike]
    value_dtype: Required[DTypeLike]
    value_shape: int | Iterable[int]
    attributes: Mapping[str, Text]


@dataclass(frozen=True)
class DenseAttrs:
    empty_key: Any
    deleted_key: Any
    initial_num_buckets: int = 131072
    max_load_factor: float = 0.8


class SparseTensor(NamedTuple):
    indices: Any
    values: Any
    shape: Any


class Handle:
    """A table's name, looked up afresh by each op, or a private table."""

    def __init__(self, container: Text, name: Text) -> None:
        self._core = _core.handle(container, name)

    @property
    def container(self) -> str:
        return self._core.names()[0]

    @property
    def name(self) -> str:
        return self._core.names()[1]


def _handle(core: _core.Handle) -> Handle:
    handle = Handle.__new__(Handle)
    handle._core = core
    return handle


def _tensor(data: Any) -> tuple[Any, ...]:
    dtype = natural_dtype(data)
    elements, shape = Column("elements", dtype, ()).convert(data)
    return dtype, shape, elements


def _array(tensor: tuple[Any, ...]) -> Array:
    dtype, shape, elements = tensor
    return from_core(elements, dtype, shape)


def _entries(pair: tuple[Any, Any]) -> tuple[Array, Array]:
    return _array(pair[0]), _array(pair[1])


def _names(attrs: MapAttrs, known: Any = MapAttrs) -> dict[str, Any]:
    check_keywords(attrs, known)
    return {name: attrs.get(name, "") for name in MapAttrs.__annotations__}


def _table(attrs: TableAttrs) -> dict[str, Any]:
    if missing := TableAttrs.__required_keys__ - attrs.keys():
        raise TypeError(f"missing keyword argument {min(missing)!r}")
    return _names(attrs, TableAttrs) | {
        "use_node_name_sharing": attrs.get("use_node_name_sharing", False),
        "key_dtype": dtype_name(attrs["key_dtype"]),
        "value_dtype": dtype_name(attrs["value_dtype"]),
        "value_shape": shape_of(attrs.get("value_shape", ())),
        "attributes": dict(attrs.get("attributes", {})),
    }


def _dense(dense: DenseAttrs) -> dict[str, Any]:
    return vars(dense) | {
        "empty_key": _tensor(dense.empty_key),
        "deleted_key": _tensor(dense.deleted_key),
    }


def mutable_hash_table(store: Store, **attrs: Unpack[TableAttrs]) -> Handle:
    return _handle(_core.mutable_hash_table(store._core, _table(attrs)))


def mutable_hash_table_of_tensors(store: Store, **attrs: Unpack[TableAttrs]) -> Handle:
    return _handle(_core.mutable_hash_table_of_tensors(store._core, _table(attrs)))


def mutable_dense_hash_table(
    store: Store, dense: DenseAttrs, **attrs: Unpack[TableAttrs]
) -> Handle:
    return _handle(
        _core.mutable_dense_hash_table(store._core, _table(attrs), _dense(dense))
    )


def lookup_table_find(
    store: Store, table: Handle, keys: Any, default_value: Any
) -> Array:
    tensors = _tensor(keys), _tensor(default_value)
    return _array(_core.lookup_table_find(store._core, table._core, *tensors))


def lookup_table_insert(store: Store, table: Handle, keys: Any, values: Any) -> None:
    _core.lookup_table_insert(store._core, table._core, _tensor(keys), _tensor(values))


def lookup_table_remove(store: Store, table: Handle, keys: Any) -> None:
    _core.lookup_table_remove(store._core, table._core, _tensor(keys))


def lookup_table_size(store: Store, table: Handle) -> int:
    return _core.lookup_table_size(store._core, table._core)


def lookup_table_export(
    store: Store,
    table: Handle,
    key_dtype: DTypeLike | None = None,
    value_dtype: DTypeLike | None = None,
) -> tuple[Array, Array]:
    """The entries in key order. A dtype that is given must be the table's."""
    dtypes = [None if d is None else dtype_name(d) for d in (key_dtype, value_dtype)]
    return _entries(_core.lookup_table_export(store._core, table._core, dtypes))


def lookup_table_export_buckets(store: Store, table: Handle) -> tuple[Array, Array]:
    """For a dense table: the two arrays that TensorFlow can import."""
    return _entries(_core.lookup_table_export_buckets(store._core, table._core))


def lookup_table_import(store: Store, table: Handle, keys: Any, values: Any) -> None:
    """Replaces the content. A dense table takes what either export gives."""
    _core.lookup_table_import(store._core, table._core, _tensor(keys), _tensor(values))


def reset_containers(store: Store, containers: Iterable[Text] = ()) -> None:
    """Drops what each container holds. None at all means "localhost"."""
    if isinstance(containers, str | bytes):
        containers = [containers]
    _core.reset_containers(store._core, list(containers))


def to_buckets(keys: Any, values: Any, dense: DenseAttrs) -> tuple[Array, Array]:
    """Entries as the two arrays of TensorFlow's dense table."""
    return _entries(_core.to_buckets((_tensor(keys), _tensor(values)), _dense(dense)))


def from_buckets(keys: Any, values: Any, dense: DenseAttrs) -> tuple[Array, Array]:
    """The entries in such arrays."""
    return _entries(_core.from_buckets((_tensor(keys), _tensor(values)), _dense(dense)))


def add_sparse_to_tensors_map(
    store: Store, sparse: SparseTensor, **attrs: Unpack[MapAttrs]
) -> int:
    return _core.add_sparse(store._core, _names(attrs), tuple(map(_tensor, sparse)))


def add_many_sparse_to_tensors_map(
    store: Store, sparse: SparseTensor, **attrs: Unpack[MapAttrs]
) -> Array:
    """One handle for each row of dimension 0."""
    parts = tuple(map(_tensor, sparse))
    return np.array(_core.add_many_sparse(store._core, _names(attrs), parts), np.int64)


def take_many_sparse_from_tensors_map(
    store: Store, handles: Any, dtype: DTypeLike, **attrs: Unpack[MapAttrs]
) -> SparseTensor:
    """Removes the tensors and stacks them."""
    parts = _core.take_many_sparse(
        store._core, _names(attrs), _tensor(handles), dtype_name(dtype)
    )
    return SparseTensor(*map(_array, parts))
