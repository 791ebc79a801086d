"""Parquet files, for the methods named after them and, by way of parquet.cc,
for the library's own import and export. Imported only when one is used."""

from __future__ import annotations

import contextlib
import io
import math
import os
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from . import _arrow, _core
from ._arrays import Array, Column, Shape, from_core
from ._errors import FailedPreconditionError, InvalidArgumentError
from ._options import Path, path_bytes

_ROW_GROUP_BYTES = 64 << 20
_READ_BATCH_ROWS = 8192
_READ_BUFFER_BYTES = 1 << 20
_STRING_BATCH_ROWS = 256
# These keep one batch below the limit on expansion in formats/file_limits.h,
# which the library can check only after the batch is decoded.
_STRING_BATCH_BYTES = 32 << 20
_STRING_EXPANSION = 1024


def _open(source: IO[bytes]) -> pq.ParquetFile:
    # Unbuffered, pyarrow reads a whole row group at once, whatever its size.
    return pq.ParquetFile(
        source,
        buffer_size=_READ_BUFFER_BYTES,
        pre_buffer=False,
        page_checksum_verification=True,
    )


def _rows_per_batch(file: pq.ParquetFile, names: Sequence[str]) -> int:
    """Fewer for wide rows and long strings, going by the worst row group."""
    within = tuple(f"{name}." for name in names)
    leaves = [i for i, c in enumerate(file.schema) if f"{c.path}.".startswith(within)]
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    chunks = [(g.num_rows, g.column(i)) for g in groups if g.num_rows for i in leaves]
    packed = sum(chunk.total_compressed_size for _, chunk in chunks)
    room = _STRING_BATCH_BYTES + _STRING_EXPANSION * packed
    fitting = _READ_BATCH_ROWS
    for rows, chunk in chunks:
        elements = _arrow.BATCH_ELEMENTS // len(leaves)
        if chunk.physical_type == "BYTE_ARRAY":
            fitting = min(fitting, _STRING_BATCH_ROWS)
            # A dictionary can repeat, in every row, one string as long as the chunk.
            elements = min(elements, room // max(1, chunk.total_uncompressed_size))
        fitting = min(fitting, elements * rows // max(1, chunk.num_values))
    return max(1, fitting)


def _range_index(schema: pa.Schema, rows: int) -> dict[str, range]:
    """pandas keeps an index of evenly spaced ids in its metadata, and in no column."""
    # Metadata that is missing or of another form only means that there is none.
    with contextlib.suppress(LookupError, OverflowError, TypeError, ValueError):
        (index,) = schema.pandas_metadata["index_columns"]
        name, ids = index["name"], range(index["start"], index["stop"], index["step"])
        # Metadata outlives a filter or a split, after which the ids are unknown.
        whole = len(ids) == rows
        fit = -(2**63) <= min(ids.start, ids.stop) <= max(ids.start, ids.stop) <= 2**63
        if isinstance(name, str) and name not in schema.names and whole and fit:
            return {name: ids}
    return {}


def _batches(file: pq.ParquetFile, wanted: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """First one with no rows, which shows the columns' types in any case."""
    schema = file.schema_arrow
    index = _range_index(schema, file.metadata.num_rows)
    for name in index:
        schema = schema.append(pa.field(name, pa.int64()))
    names = list(dict.fromkeys(_arrow.find_column(schema.names, n) for n in wanted))
    yield _arrow.no_rows(pa.schema(map(schema.field, names)))
    stored = [name for name in names if name not in index]
    done = 0
    for batch in file.iter_batches(_rows_per_batch(file, stored), columns=stored):
        for name in index.keys() & names:
            ids = index[name][done : done + batch.num_rows]
            batch = batch.append_column(name, pa.array(ids, pa.int64()))
        done += batch.num_rows
        yield from _arrow.slices(batch.select(names))


def _batches_of(paths: list[Any], names: Sequence[str]) -> Iterator[pa.RecordBatch]:
    for path in paths:
        # Opened here because pyarrow would take some paths for URLs.
        with open(path, "rb") as source, _open(source) as file:
            yield from _batches(file, names)


@contextlib.contextmanager
def read(path: Path, *columns: str) -> Iterator[pa.RecordBatchReader]:
    paths: list[Any] = [path]
    if os.path.isdir(path):
        parts = _core.parts_in(path_bytes(path))
        paths = [part for part in parts if os.path.getsize(part) > 0] or parts
    batches: Any = _batches_of(paths, columns)
    with contextlib.closing(batches):
        first = next(batches)
        yield pa.RecordBatchReader.from_batches(first.schema, batches)


def _for_library(dtype: str, array: Array) -> tuple[str, Shape, str, Any]:
    """A column as parquet.cc takes it."""
    shape = _arrow.shape_of(dtype, array)
    if dtype == "string":
        return dtype, shape, dtype, array.ravel().tolist()
    stored = _arrow.STAND_INS.get(dtype, dtype)
    if array.dtype != stored or (dtype.startswith("complex") and array.shape[-1] != 2):
        raise InvalidArgumentError(f"the metadata says {dtype}, of other data")
    held = stored if dtype == "bfloat16" else dtype
    return dtype, shape, held, np.require(array, requirements=["C", "A"])


def _joined(batch: pa.RecordBatch, names: Sequence[str]) -> tuple[str, Array]:
    """Several columns are laid side by side."""
    columns = [_arrow.read_column(batch, name) for name in names]
    if len(columns) == 1:
        return columns[0]
    dtypes = sorted({dtype for dtype, _ in columns})
    flat = [a.reshape(len(a), math.prod(a.shape[1:])) for _, a in columns]
    numbers = all(a.dtype.kind in "iuf" for a in flat)
    if (len(dtypes) > 1 and not numbers) or any("complex" in d for d in dtypes):
        raise InvalidArgumentError(f"columns of {dtypes} cannot make one vector")
    joined = np.concatenate(flat, axis=1)
    if len(dtypes) == 1:
        return dtypes[0], joined
    integers = [a for a in flat if a.dtype.kind != "f"]
    if joined.dtype.kind == "f" and any((abs(a) > 2**53).any() for a in integers):
        raise InvalidArgumentError(f"joining columns of {dtypes} would round integers")
    return joined.dtype.name, joined


def rows_for_import(
    descriptor: int, key_column: str, value_columns: list[str]
) -> Iterator[tuple[Any, Any, int, int]]:
    """Keys, values, how many rows they are, and how many the file has."""
    key_column, value_columns = key_column or "key", value_columns or ["value"]
    done = None
    try:
        with open(descriptor, "rb", closefd=False) as source, _open(source) as file:
            for batch in _batches(file, [key_column, *value_columns]):
                done = done or 0
                keys = _for_library(*_arrow.read_column(batch, key_column))
                values = _for_library(*_joined(batch, value_columns))
                yield keys, values, batch.num_rows, file.metadata.num_rows
                done += batch.num_rows
    except InvalidArgumentError as error:
        if done is None:
            message = f"{error}; choose with --key-column and --value-columns"
        else:
            message = f"{error} (from row {done + 1} on)"
        raise InvalidArgumentError(message) from None
    except (pa.ArrowException, OSError, UnicodeError) as error:
        # pyarrow's own OSError has no number.
        plain = type(error) is OSError and error.errno is None
        if isinstance(error, MemoryError | OSError) and not plain:
            raise
        raise InvalidArgumentError(
            f"the Parquet file is damaged or cut short: {str(error)[:300]!r}"
        ) from None


class _Writer:
    """Gathers batches into row groups."""

    def __init__(self, file: IO[bytes], schema: pa.Schema) -> None:
        self._writer = pq.ParquetWriter(file, schema, write_page_checksum=True)
        self._group: list[pa.RecordBatch] = []
        self._bytes = 0

    def add(self, batch: pa.RecordBatch) -> None:
        self._group.append(batch)
        self._bytes += batch.nbytes
        if self._bytes >= _ROW_GROUP_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._group:
            self._writer.write_table(pa.Table.from_batches(self._group))
        self._group, self._bytes = [], 0

    def close(self) -> None:
        self._writer.close()


def write(batches: pa.RecordBatchReader, path: Path) -> int:
    written = 0
    with (
        _publishing(path) as file,
        contextlib.closing(_Writer(file, batches.schema)) as writer,
    ):
        for batch in batches:
            written += batch.num_rows
            writer.add(batch)
        writer.flush()
    return written


class Export:
    """Each method returns the bytes that come next in the file."""

    def __init__(self, table: dict[str, Any]) -> None:
        self._columns = {
            name: Column(name, table[f"{name}_dtype"], tuple(table[f"{name}_shape"]))
            for name in ("key", "value")
        }
        self._schema = _arrow.schema_of(self._columns, as_bytes=False)
        self._bytes = io.BytesIO()
        self._writer = _Writer(self._bytes, self._schema)

    def add(self, keys: Any, values: Any, rows: int) -> bytes:
        key, value = self._columns.values()
        dtype = "float32" if value.dtype == "bfloat16" else value.dtype
        arrays = (
            from_core(keys, key.dtype, (rows, *key.shape)),
            from_core(values, dtype, (rows, *value.shape)),
        )
        self._writer.add(_arrow.batch_of(self._schema, arrays))
        return self._take()

    def finish(self) -> bytes:
        self._writer.flush()
        self._writer.close()
        return self._take()

    def _take(self) -> bytes:
        # pyarrow counts what it has written, and does not ask the file.
        taken = self._bytes.getvalue()
        self._bytes.seek(0)
        self._bytes.truncate()
        return taken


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
