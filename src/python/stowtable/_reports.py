"""What calls report. The C++ structs of the same names describe each field."""

import itertools
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, TypeVar, get_args

from ._arrays import Shape, from_core, hashable
from ._errors import InvalidArgumentError
from ._options import EPOCH, TableName

Source = Literal["intact", "salvaged", "snapshot", "lost"]
DiffKind = Literal["same", "rows_differ", "types_differ", "only_left", "only_right"]
Change = Literal["only_left", "only_right", "changed"]


@dataclass(frozen=True)
class _Named:
    container: str
    name: str
    sparse_map: bool


@dataclass(frozen=True)
class TableOptions(_Named):
    key_dtype: str
    value_dtype: str
    key_shape: Shape
    value_shape: Shape
    initial_num_buckets: int
    max_load_factor: float
    time_to_live: timedelta | None
    attributes: dict[str, str]


@dataclass(frozen=True)
class TableInfo(TableOptions):
    rows: int
    # None if the table was never written.
    last_write: datetime | None


@dataclass(frozen=True)
class SnapshotInfo:
    path: str
    id: str
    parent_id: str
    parent_file: str
    time: datetime
    label: str
    bytes: int
    # None if the file does not say.
    whole_store: bool | None = None


@dataclass(frozen=True)
class TableStats(_Named):
    rows: int
    resident_rows: int
    buckets: int
    memory_bytes: int
    disk_bytes: int
    journal_bytes: int
    hits: int
    misses: int
    evictions: int
    folds: int
    warm: bool
    expiry_lag: timedelta = timedelta(0)
    write_misses: int = 0
    write_miss_time: timedelta = timedelta(0)


@dataclass(frozen=True)
class LatencyHistogram:
    """How long calls took."""

    # A microsecond, doubling. The last is timedelta.max.
    upper_bounds: tuple[timedelta, ...] = ()
    # The calls that took up to each bound, and longer than the one before.
    counts: tuple[int, ...] = ()
    sum: timedelta = timedelta(0)

    @property
    def count(self) -> int:
        return sum(self.counts)

    def quantile(self, share: float) -> timedelta:
        """The bound below which this share of the calls lie. Zero if none."""
        if not 0 <= share <= 1:
            raise InvalidArgumentError(f"share must be from 0 to 1, not {share}")
        wanted = max(share * self.count, 1)
        totals = zip(self.upper_bounds, itertools.accumulate(self.counts), strict=True)
        return next((bound for bound, total in totals if total >= wanted), timedelta(0))

    def __repr__(self) -> str:
        return (
            f"<stowtable.LatencyHistogram of {self.count} calls: "
            f"median {self.quantile(0.5)}, p99 {self.quantile(0.99)}>"
        )


@dataclass(frozen=True)
class StoreStats:
    tables: list[TableStats]
    memory_bytes: int
    disk_bytes: int
    journal_bytes: int
    syncs: int
    stalls: int
    stall_time: timedelta
    last_snapshot_age: timedelta | None
    write_error: str | None
    background_error: str | None
    find_latency: LatencyHistogram = LatencyHistogram()
    write_latency: LatencyHistogram = LatencyHistogram()
    sync_latency: LatencyHistogram = LatencyHistogram()
    feed_lag: timedelta = timedelta(0)
    feed_bytes_written: int = 0


@dataclass(frozen=True)
class RecoveredTable(_Named):
    source: Source
    rows: int
    as_of: datetime | None
    snapshot: str
    damage: str


@dataclass(frozen=True)
class RecoveryReport:
    needed: bool
    damage: str
    set_aside: str
    tables: list[RecoveredTable]
    skipped_snapshots: list[str]


@dataclass(frozen=True)
class TableDiff(_Named):
    kind: DiffKind
    same: int
    changed: int
    only_left: int
    only_right: int
    # A key of several elements is a flat tuple.
    first_keys: list[tuple[Any, Change]]


@dataclass(frozen=True)
class ImportResult:
    format: str
    table: TableOptions
    rows_read: int
    rows: int


_Report = TypeVar("_Report")
_TIMES = ("time", "last_write", "as_of")
_DURATIONS = (
    "time_to_live",
    "stall_time",
    "last_snapshot_age",
    "expiry_lag",
    "write_miss_time",
    "feed_lag",
    "sum",
)
_TABLES_OF: dict[type, type] = {StoreStats: TableStats, RecoveryReport: RecoveredTable}


def report(kind: type[_Report], fields: dict[str, Any]) -> _Report:
    """Makes a report of the dict that the extension returned."""
    made: dict[str, Any] = {}
    for field, value in fields.items():
        if field == "name":
            made |= TableName(*value)._asdict()
        elif field == "tables":
            made[field] = [report(_TABLES_OF[kind], table) for table in value]
        else:
            made[field] = None if value is None else _field(field, value)
    return kind(**made)


def _field(field: str, value: Any) -> Any:
    if field in _TIMES:
        return EPOCH + timedelta(seconds=value)
    if field in _DURATIONS:
        return timedelta(seconds=value)
    if field.endswith("_latency"):
        return report(LatencyHistogram, value)
    if field == "upper_bounds":
        return tuple(map(duration_of, value))
    if field == "source":
        return get_args(Source)[value]
    if field == "kind":
        return get_args(DiffKind)[value]
    if field == "first_keys":
        return [(_key(dtype, key), get_args(Change)[how]) for dtype, key, how in value]
    return value


def duration_of(seconds: float | None) -> timedelta:
    """The extension gives None for an infinite duration."""
    return timedelta.max if seconds is None else timedelta(seconds=seconds)


def _key(dtype: str, data: Any) -> Any:
    return hashable(from_core(data, dtype, (-1,)).squeeze().tolist())
