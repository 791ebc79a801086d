"""Spreading one table over several stores."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from . import _core
from ._arrays import Array, Column, natural_dtype
from ._options import Path, Progress, Tables, count, path_bytes, shape_of, table_names
from ._reports import SnapshotInfo, report
from ._view import View, view_of


def _key_dtype(keys: Any) -> str:
    """One that holds the keys. A number has the same shard in each that does."""
    dtype = natural_dtype(keys)
    if dtype in ("string", "uint64"):
        return dtype
    # NumPy makes floats of a list in which only some integers are unsigned.
    is_mixed = dtype == "float64" and isinstance(keys, list | tuple)
    return "uint64" if is_mixed and np.min(keys, initial=0) >= 0 else "int64"


def shard_of(
    keys: Any, shard_count: int, *, key_shape: int | Iterable[int] = ()
) -> Array:
    """The shard of each integer or string key, by a rule that never changes."""
    column = Column("keys", _key_dtype(keys), shape_of(key_shape))
    keys, batch = column.batch(keys)
    count("shard_count", shard_count, bits=31)
    shards = np.empty(batch, np.int32)
    _core.shard_of(keys, column.dtype, math.prod(column.shape), shard_count, shards)
    return shards


def reshard(
    shards: Iterable[View | Path],
    shard_count: int,
    folder: Path,
    *,
    tables: Tables | None = None,
    progress: Progress | None = None,
) -> list[SnapshotInfo]:
    """Deals the rows of `shards` into `shard_count` snapshots in a new folder."""
    fields = {"tables": table_names(tables), "progress": progress}
    count("shard_count", shard_count, bits=31)
    views = [view_of(shard) for shard in shards]
    files = _core.reshard(views, shard_count, path_bytes(folder), fields)
    return [report(SnapshotInfo, file) for file in files]
