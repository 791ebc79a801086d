"""Arrow record batches and Parquet files. Imported only when one is used.

Each dimension of a key or value is a fixed-size list. Arrow has no bfloat16 or
complex numbers, so those travel as float32 and as pairs of floats, with their
own dtype in the field's metadata.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from . import _core
from ._arrays import Array, Column, Shape, dtype_name, numpy_dtype
from ._errors import FailedPreconditionError, InvalidArgumentError
from ._options import Path, path_bytes

_DTYPE_KEY = b"stowtable.dtype"
_STAND_INS = {"bfloat16": "float32", "complex64": "float32", "complex128": "float64"}
_ROW_GROUP_BYTES = 64 << 20
_READ_BATCH_ROWS = 8192


def _field(name: str, column: Column, as_bytes: bool) -> pa.Field:
    if column.dtype == "string":
        kind = pa.binary() if as_bytes else pa.string()
    else:
        kind = pa.from_numpy_dtype(np.dtype(_STAND_INS.get(column.dtype, column.dtype)))
    for size in reversed(column.shape + (2,) * column.dtype.startswith("complex")):
        # Parquet cannot give back a fixed-size list of nothing.
        kind = pa.list_(kind, size) if size > 0 else pa.list_(kind)
    metadata = {_DTYPE_KEY: column.dtype} if column.dtype in _STAND_INS else None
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


def reader(
    columns: dict[str, Column], as_bytes: bool, batches: Iterable[tuple[Array, Array]]
) -> pa.RecordBatchReader:
    """With one column, the values are left out."""
    schema = pa.schema([_field(*column, as_bytes) for column in columns.items()])
    return pa.RecordBatchReader.from_batches(
        schema,
        (
            pa.record_batch(
                [_to_arrow(batch[i], kind) for i, kind in enumerate(schema.types)],
                schema=schema,
            )
            for batch in batches
        ),
    )


def _column(data: Any, name: str) -> pa.Array:
    names = data.schema.names
    if names.count(name) != 1:
        raise InvalidArgumentError(f"expected one column {name!r} among {names}")
    column = data.column(name)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _flatten(array: pa.Array, name: str) -> tuple[pa.Array, Shape]:
    """The elements within a column's lists, and the shape that they make."""
    shape = [len(array)]
    while True:
        kind = array.type
        if array.null_count > 0:
            raise InvalidArgumentError(f"the column {name!r} holds a null")
        if pa.types.is_dictionary(kind):
            array = array.dictionary_decode()
        elif isinstance(array, pa.ExtensionArray):
            array = array.storage
        elif pa.types.is_fixed_size_list(kind):
            shape.append(kind.list_size)
            array = array.flatten()
        elif pa.types.is_list(kind) or pa.types.is_large_list(kind):
            sizes = pc.unique(array.value_lengths()).to_pylist() or [0]
            if len(sizes) > 1:
                raise InvalidArgumentError(
                    f"the column {name!r} has lists of {sizes[0]} and of {sizes[1]}"
                )
            shape.append(sizes[0])
            array = array.flatten()
        else:
            return array, tuple(shape)


def _to_numpy(data: Any, name: str, column: Column) -> Array:
    elements, shape = _flatten(_column(data, name), name)
    if shape[0] == 0:
        return np.empty((0, *column.shape), numpy_dtype(column.dtype))
    array = elements.to_numpy(zero_copy_only=False).reshape(shape)
    if column.dtype.startswith("complex") and shape[1:] == (*column.shape, 2):
        parts = Column(column.role, _STAND_INS[column.dtype], ()).convert(array)[0]
        array = parts.view(column.dtype)[..., 0]
    # A tensor extension type stores each value flat.
    if (
        array.ndim == 2
        and len(column.shape) > 1
        and shape[1] == math.prod(column.shape)
    ):
        array = array.reshape(shape[0], *column.shape)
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


def _infer(batch: pa.RecordBatch, name: str) -> tuple[str, Shape]:
    elements, shape = _flatten(_column(batch, name), name)
    dtype = (batch.schema.field(name).metadata or {}).get(_DTYPE_KEY, b"").decode()
    if dtype in _STAND_INS:
        return dtype, shape[1:-1] if dtype.startswith("complex") else shape[1:]
    return dtype_name(elements[:0].to_numpy(zero_copy_only=False).dtype), shape[1:]


def stream(
    data: Any, key_column: str, value_column: str
) -> tuple[dict[str, Any], Iterator[pa.RecordBatch]]:
    """The definition that `data` implies, and its batches."""
    if not isinstance(data, pa.RecordBatchReader):
        data = pa.RecordBatchReader.from_stream(data)
    batches = (batch for batch in data if batch.num_rows > 0)
    first = next(batches, pa.RecordBatch.from_pylist([], data.schema))
    key_dtype, key_shape = _infer(first, key_column)
    value_dtype, value_shape = _infer(first, value_column)
    definition = {
        # Other integers are checked to fit as they come.
        "key_dtype": key_dtype if key_dtype in ("int32", "string") else "int64",
        "key_shape": key_shape,
        "value_dtype": value_dtype,
        "value_shape": value_shape,
    }
    return definition, itertools.chain([first], batches)


@contextlib.contextmanager
def read_parquet(path: Path, *columns: str) -> Iterator[pa.RecordBatchReader]:
    # Opened here because pyarrow would take some paths for URLs.
    with open(path, "rb") as source, pq.ParquetFile(source) as file:
        empty = file.schema_arrow.empty_table()
        for name in columns:
            _column(empty, name)
        names = list(dict.fromkeys(columns))
        yield pa.RecordBatchReader.from_batches(
            empty.select(names).schema,
            (
                b.select(names)
                for b in file.iter_batches(_READ_BATCH_ROWS, columns=names)
            ),
        )


def write_parquet(batches: pa.RecordBatchReader, path: Path) -> int:
    written = 0
    with _publishing(path) as file, pq.ParquetWriter(file, batches.schema) as writer:
        group: list[pa.RecordBatch] = []
        for batch in batches:
            written += batch.num_rows
            group.append(batch)
            if sum(part.nbytes for part in group) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group = []
        if group:
            writer.write_table(pa.Table.from_batches(group))
    return written


@contextlib.contextmanager
def _publishing(path: Path) -> Iterator[Any]:
    """A file that appears at `path` whole and synced, or not at all."""
    # Renaming over a link would leave the file that it names stale.
    target = os.path.realpath(path_bytes(path))
    try:
        pending = _core.pending_file(target)
    except FailedPreconditionError as error:
        kind = IsADirectoryError if os.path.isdir(target) else PermissionError
        raise kind(str(error)) from None
    try:
        with open(pending.descriptor(), "wb", closefd=False) as file:
            yield file
        pending.publish()
    finally:
        pending.close()
