"""Arrow record batches, in and out. Imported only when one is used.

Each dimension of a key or value is a fixed-size list. Arrow has no bfloat16 or
complex numbers, so those travel as float32 and as pairs of floats, with their
own dtype in the field's metadata.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ._arrays import Array, Column, Shape, dtype_name, numpy_dtype
from ._errors import InvalidArgumentError

STAND_INS = {"bfloat16": "float32", "complex64": "float32", "complex128": "float64"}
# How many elements are worth converting at once.
BATCH_ELEMENTS = 1 << 21

_DTYPE_KEY = b"stowtable.dtype"
_SPARK_VECTOR = ["type", "size", "indices", "values"]
# As many float64s as a value can hold.
_MAX_SPARSE_SIZE = 1 << 25


def _field(name: str, column: Column, as_bytes: bool) -> pa.Field:
    if column.dtype == "string":
        kind = pa.binary() if as_bytes else pa.string()
    else:
        kind = pa.from_numpy_dtype(np.dtype(STAND_INS.get(column.dtype, column.dtype)))
    for size in reversed(column.shape + (2,) * column.dtype.startswith("complex")):
        # Parquet cannot give back a fixed-size list of nothing.
        kind = pa.list_(kind, size) if size > 0 else pa.list_(kind)
    metadata = {_DTYPE_KEY: column.dtype} if column.dtype in STAND_INS else None
    return pa.field(name, kind, nullable=False, metadata=metadata)


def _to_arrow(array: Array, kind: pa.DataType) -> pa.Array:
    if array.dtype.kind == "c":
        array = np.stack([array.real, array.imag], axis=-1)
    elif array.dtype.name == "bfloat16":
        array = array.astype(np.float32)
    if array.ndim == 1:
        try:
            return pa.array(array, kind)
        except UnicodeError:
            raise InvalidArgumentError(
                "a string is not UTF-8; use as_bytes() for binary columns"
            ) from None
    rows, size, *inner = array.shape
    items = _to_arrow(array.reshape(rows * size, *inner), kind.value_type)
    if size == 0:
        return pa.ListArray.from_arrays(np.zeros(rows + 1, np.int32), items)
    return pa.FixedSizeListArray.from_arrays(items, size)


def schema_of(columns: dict[str, Column], as_bytes: bool) -> pa.Schema:
    return pa.schema([_field(*column, as_bytes) for column in columns.items()])


def batch_of(schema: pa.Schema, arrays: tuple[Array, Array]) -> pa.RecordBatch:
    """With one column, the values are left out."""
    columns = [_to_arrow(arrays[i], kind) for i, kind in enumerate(schema.types)]
    return pa.record_batch(columns, schema=schema)


def no_rows(schema: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch([pa.nulls(0, kind) for kind in schema.types], schema=schema)


def reader(
    columns: dict[str, Column], as_bytes: bool, batches: Iterable[tuple[Array, Array]]
) -> pa.RecordBatchReader:
    schema = schema_of(columns, as_bytes)
    return pa.RecordBatchReader.from_batches(
        schema, (batch_of(schema, batch) for batch in batches)
    )


def find_column(names: list[str], name: str) -> str:
    """The one that is `name` exactly, or else in another letter case."""
    found = [each for each in names if each == name]
    found = found or [each for each in names if each.lower() == name.lower()]
    if len(found) != 1:
        raise InvalidArgumentError(f"expected one column {name!r} among {names[:20]}")
    return found[0]


def _is_spark_vector(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and [f.name for f in kind] == _SPARK_VECTOR


def _refuse_nulls(array: pa.Array, name: str) -> None:
    if array.null_count > 0:
        raise InvalidArgumentError(f"the column {name!r} holds a null")


def _one_size(sizes: pa.Array, name: str) -> int:
    _refuse_nulls(sizes, name)
    found = pc.unique(sizes).to_pylist() or [0]
    if len(found) > 1:
        raise InvalidArgumentError(
            f"the column {name!r} has lists of {found[0]} and of {found[1]}"
        )
    return int(found[0])


def _spark_vectors(array: pa.Array, name: str) -> Array:
    """Spark ML's vectors. Each is dense, of type 1, or sparse, of type 0."""
    kinds, sizes, indices, values = array.flatten()
    _refuse_nulls(values, name)
    lengths = values.value_lengths()
    sparse = pc.equal(kinds, 0)
    size = _one_size(pc.if_else(sparse, sizes, lengths), name)
    if size < 0 or (sparse.true_count and size * len(array) > _MAX_SPARSE_SIZE):
        raise InvalidArgumentError(
            f"the column {name!r} has vectors of {size}, "
            f"past the limit of {_MAX_SPARSE_SIZE}"
        )
    mask = _elements(sparse, name)
    numbers = _elements(values.filter(sparse).flatten(), name)
    out = np.zeros((len(array), size), numbers.dtype)
    if not mask.all():
        out[~mask] = _elements(values.filter(pc.invert(sparse)), name)
    indices = indices.filter(sparse)
    counts = _elements(indices.value_lengths(), name)
    places = _elements(indices.flatten(), name)
    fits = ((places >= 0) & (places < size)).all()
    if not (fits and np.array_equal(counts, _elements(lengths, name)[mask])):
        raise InvalidArgumentError(f"the column {name!r} has a broken sparse vector")
    out[np.repeat(np.flatnonzero(mask), counts), places] = numbers
    return out


def _tensors(array: pa.Array, name: str) -> Array:
    """The type's shape is that of the storage, which its permutation reorders."""
    kind = array.type
    stored = _elements(array.storage, name).reshape(len(array), *kind.shape)
    order = kind.permutation or range(len(kind.shape))
    return stored.transpose(0, *(axis + 1 for axis in order))


def _decimals(array: pa.Array, name: str) -> Array:
    """Databases keep their ids so. Arrow's own cast to floats rounds twice."""
    if array.type.scale > 0:
        floats = np.asarray(array.cast("string").cast("float64"))
        if (np.abs(floats) < 2.0**53).all():
            return floats
    else:
        for dtype in "int64", "uint64":
            with contextlib.suppress(pa.ArrowInvalid):
                return np.asarray(array.cast(dtype))
    raise InvalidArgumentError(
        f"the column {name!r} has decimals that would lose digits; cast it first"
    )


def _elements(array: pa.Array, name: str) -> Array:
    """An array with one dimension for the rows, and one for each list within."""
    kind = array.type
    _refuse_nulls(array, name)
    if pa.types.is_dictionary(kind):
        return _elements(array.dictionary_decode(), name)
    if isinstance(kind, pa.FixedShapeTensorType):
        return _tensors(array, name)
    if isinstance(array, pa.ExtensionArray):
        return _elements(array.storage, name)
    if _is_spark_vector(kind):
        return _spark_vectors(array, name)
    # BigQuery wraps a list, and each of its elements, in a struct.
    if pa.types.is_struct(kind) and kind.num_fields == 1:
        return _elements(array.flatten()[0], name)
    if pa.types.is_decimal(kind):
        return _decimals(array, name)
    if pa.types.is_fixed_size_list(kind):
        size = kind.list_size
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind):
        size = _one_size(array.value_lengths(), name)
    elif pa.types.is_nested(kind) or pa.types.is_temporal(kind):
        raise InvalidArgumentError(
            f"the column {name!r} has the type {str(kind)[:200]!r}, "
            "which no table holds; cast it first"
        )
    else:
        return np.asarray(array.to_numpy(zero_copy_only=False))
    items = _elements(array.flatten(), name)
    return items.reshape(len(array), size, *items.shape[1:])


def read_column(data: Any, name: str) -> tuple[str, Array]:
    """The dtype that a column stands for, and its elements as Arrow has them."""
    name = find_column(data.schema.names, name)
    column = data.column(name)
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    array = _elements(column, name)
    dtype = (data.schema.field(name).metadata or {}).get(_DTYPE_KEY, b"").decode()
    return dtype if dtype in STAND_INS else dtype_name(array.dtype), array


def shape_of(dtype: str, array: Array) -> Shape:
    """Of one row of what `read_column` gave."""
    return array.shape[1:-1] if dtype.startswith("complex") else array.shape[1:]


def _dense_size(array: pa.Array) -> int:
    """How many numbers the sparse vectors within it stand for."""
    kind = array.type
    if _is_spark_vector(kind):
        return int(pc.sum(pc.abs(array.field("size").cast("int64"))).as_py() or 0)
    if isinstance(array, pa.ExtensionArray):
        return _dense_size(array.storage)
    if pa.types.is_struct(kind):
        return sum(map(_dense_size, array.flatten()))
    is_list = isinstance(
        array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray
    )
    return _dense_size(array.flatten()) if is_list else 0


def slices(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Parts that stay small when their sparse vectors are made dense."""
    dense = sum(map(_dense_size, batch.columns))
    step = max(1, batch.num_rows * BATCH_ELEMENTS // max(dense, BATCH_ELEMENTS))
    for start in range(0, batch.num_rows, step):
        yield batch.slice(start, step)


def _to_numpy(data: Any, name: str, column: Column) -> Array:
    if data.num_rows == 0:
        find_column(data.schema.names, name)
        return np.empty((0, *column.shape), numpy_dtype(column.dtype))
    array = read_column(data, name)[1]
    if column.dtype.startswith("complex") and array.shape[1:] == (*column.shape, 2):
        parts = Column(column.role, STAND_INS[column.dtype], ()).convert(array)[0]
        array = parts.view(column.dtype)[..., 0]
    # A flat list fits any shape of its size, and any tensor fits a flat table.
    flat = 1 in (array.ndim - 1, len(column.shape))
    if flat and array.ndim > 1 and column.shape:
        if array[0].size == math.prod(column.shape):
            array = array.reshape(len(array), *column.shape)
    return array


def rows(
    columns: tuple[Column, Column], data: Any, key_column: str, value_column: str
) -> tuple[Array, Array]:
    if not isinstance(data, pa.RecordBatch | pa.Table):
        data = pa.table(data)
    keys = _to_numpy(data, key_column, columns[0])
    if keys.shape[1:] != columns[0].shape:
        raise InvalidArgumentError(
            f"keys must have the shape {columns[0].shape}, not {keys.shape[1:]}"
        )
    return keys, _to_numpy(data, value_column, columns[1])


def stream(
    data: Any, key_column: str, value_column: str
) -> tuple[dict[str, Any], Iterator[pa.RecordBatch]]:
    """The definition that `data` implies, and its batches."""
    if not isinstance(data, pa.RecordBatchReader):
        data = pa.RecordBatchReader.from_stream(data)
    batches = (part for batch in data for part in slices(batch))
    first = next(batches, no_rows(data.schema))
    key_dtype, keys = read_column(first, key_column)
    value_dtype, values = read_column(first, value_column)
    definition = {
        # Other integers are checked to fit as they come.
        "key_dtype": key_dtype
        if key_dtype in ("int32", "uint64", "string")
        else "int64",
        "key_shape": keys.shape[1:],
        "value_dtype": value_dtype,
        "value_shape": shape_of(value_dtype, values),
    }
    return definition, itertools.chain([first], batches)
