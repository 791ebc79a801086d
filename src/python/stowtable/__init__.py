"""Durable lookup tables.

with stowtable.open("data") as store:
    users = store.table("users", key_dtype="int64", value_shape=(16,))
    users.insert(keys, values)
    users.find(keys, default=0.0)
"""

import os as _os

from . import _core, embedding, ops, text
from ._cursor import Cursor
from ._errors import (
    AlreadyExistsError,
    CancelledError,
    DataLossError,
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    ResourceExhaustedError,
    UnavailableError,
    UnimplementedError,
    UnknownOutcomeError,
)
from ._finder import Transaction
from ._options import AutoSnapshots, ManualClock, TableName
from ._reports import (
    ImportResult,
    LatencyHistogram,
    RecoveredTable,
    RecoveryReport,
    SnapshotInfo,
    StoreStats,
    TableDiff,
    TableInfo,
    TableOptions,
    TableStats,
)
from ._shards import reshard, shard_of
from ._store import Store, open, recover, restore
from ._table import Table
from ._view import View, diff, follow, open_snapshot
from ._writes import Commit, Loader

__version__: str = _core.version

__all__ = [
    "AlreadyExistsError",
    "AutoSnapshots",
    "CancelledError",
    "Commit",
    "Cursor",
    "DataLossError",
    "DeadlineExceededError",
    "Error",
    "FailedPreconditionError",
    "ImportResult",
    "InvalidArgumentError",
    "LatencyHistogram",
    "Loader",
    "ManualClock",
    "NotFoundError",
    "RecoveredTable",
    "RecoveryReport",
    "ResourceExhaustedError",
    "SnapshotInfo",
    "Store",
    "StoreStats",
    "Table",
    "TableDiff",
    "TableInfo",
    "TableName",
    "TableOptions",
    "TableStats",
    "Transaction",
    "UnavailableError",
    "UnimplementedError",
    "UnknownOutcomeError",
    "View",
    "diff",
    "embedding",
    "follow",
    "get_include",
    "get_library",
    "open",
    "open_snapshot",
    "ops",
    "recover",
    "reshard",
    "restore",
    "shard_of",
    "text",
]


def get_library() -> str:
    """The file that native code in this process links for the C interface."""
    return _core.__file__


def get_include() -> str:
    """The folder that holds stowtable/c.h."""
    return _os.path.join(_os.path.dirname(get_library()), "include")
