"""Arguments that many calls share, checked and put in the extension's form."""

import math
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict, get_args

from numpy.typing import DTypeLike

from . import _core
from ._arrays import Column, Shape, dtype_name
from ._errors import InvalidArgumentError

Text: TypeAlias = str | bytes
Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Duration: TypeAlias = float | timedelta
# Called with (done, total); returning False cancels the work.
Progress: TypeAlias = Callable[[int, int], bool | None]

# Each lists its choices in the order of the C++ enumeration.
OpenMode = Literal["create_if_missing", "must_exist", "must_be_new"]
Durability = Literal["power_loss", "process_crash"]
LoadMode = Literal["create", "replace", "merge"]
OnDuplicate = Literal["error", "first", "last"]
TokenNumbers = Literal["ids", "counts", "text"]

EPOCH = datetime.fromtimestamp(0, UTC)


class TableName(NamedTuple):
    container: str
    name: str
    sparse_map: bool = False


# A name in the default container, or (container, name), or a TableName.
Tables: TypeAlias = Iterable[Text | tuple[Text, Text] | TableName]


class Definition(TypedDict, total=False):
    """The keyword arguments that define a table. See `Store.table`."""

    key_dtype: DTypeLike
    value_dtype: DTypeLike
    key_shape: int | Iterable[int]
    value_shape: int | Iterable[int]
    initial_num_buckets: int
    max_load_factor: float
    time_to_live: Duration | None
    attributes: Mapping[str, Text]


class Selection(TypedDict, total=False):
    """The keyword arguments that choose rows. See `Table.batches`."""

    start: Any
    part: int
    parts: int


@dataclass(frozen=True, kw_only=True)
class AutoSnapshots:
    """Snapshots in the background, once either threshold is passed."""

    interval: Duration | None = None
    changed_bytes: int = 0
    # None means snapshots/ in the store.
    folder: Path | None = None
    deltas_per_chain: int = 7
    chains_kept: int = 2


class ManualClock:
    """A store's time, for tests of expiry and of automatic snapshots."""

    def __init__(self, start: datetime | None = None) -> None:
        self._core = _core.Clock()
        self.advance((start or datetime.now(UTC)).astimezone(UTC) - EPOCH)

    def now(self) -> datetime:
        return EPOCH + timedelta(microseconds=self._core.micros())

    def advance(self, duration: Duration) -> None:
        self._core.advance(round(seconds(duration) * 1e6))


def choice(option: str, value: str, choices: Any) -> int:
    """The place of `value` in a Literal."""
    names = get_args(choices)
    if value not in names:
        raise InvalidArgumentError(f"{option} must be one of {names}, not {value!r}")
    return names.index(value)


def count(option: str, value: int, bits: int = 63) -> int:
    if not 0 <= operator.index(value) < 2**bits:
        raise InvalidArgumentError(f"{option} cannot be {value}")
    return value


def seconds(duration: Duration | None) -> float:
    if duration is None:
        return math.inf
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    if math.isnan(duration):
        raise InvalidArgumentError("a duration cannot be NaN")
    return float(duration)


def write_options(
    timeout: Duration | None, durability: Durability | None
) -> tuple[float, int | None]:
    if durability is None:
        return seconds(timeout), None
    return seconds(timeout), choice("durability", durability, Durability)


def utf8(text: Text) -> bytes:
    return text.encode(errors="surrogateescape") if isinstance(text, str) else text


def path_bytes(path: Path | None) -> bytes:
    encoded = b"" if path is None else os.fsencode(path)
    if b"\0" in encoded:
        raise InvalidArgumentError(f"the path {path!r} holds a NUL")
    return encoded


def absolute(path: Path | None) -> bytes:
    """For a path that is used later, whatever the working directory is then."""
    encoded = path_bytes(path)
    if not encoded or os.path.isabs(encoded):
        return encoded
    # Not abspath, which takes a link and the ".." after it for nothing.
    return os.path.join(os.getcwdb(), encoded)


def shape_of(sizes: int | Iterable[int]) -> Shape:
    return tuple(map(operator.index, sizes if isinstance(sizes, Iterable) else [sizes]))


def table_names(tables: Tables | None, option: str = "tables") -> list[tuple[Any, ...]]:
    if tables is None:
        return []
    if isinstance(tables, str | bytes | TableName):
        tables = [tables]
    names = [
        ("", table, False) if isinstance(table, str | bytes) else (*table, False)[:3]
        for table in tables
    ]
    # The library would take an empty list for all tables, and restore them.
    if not names:
        raise InvalidArgumentError(f"{option} is empty; leave it out for every table")
    return names


def check_keywords(given: Mapping[str, Any], known: Any) -> None:
    """`known` is a TypedDict."""
    if unknown := given.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")


def definition_fields(name: tuple[Text, Text, bool], given: Definition) -> Any:
    check_keywords(given, Definition)
    return {
        "name": name,
        "key_dtype": dtype_name(given.get("key_dtype", "int64")),
        "value_dtype": dtype_name(given.get("value_dtype", "float32")),
        "key_shape": shape_of(given.get("key_shape", ())),
        "value_shape": shape_of(given.get("value_shape", ())),
        "initial_num_buckets": given.get("initial_num_buckets", 0),
        "max_load_factor": given.get("max_load_factor", 0.8),
        "time_to_live": seconds(given.get("time_to_live")),
        "attributes": dict(given.get("attributes", {})),
    }


def columns_of(fields: Mapping[str, Any]) -> tuple[Column, Column]:
    return (
        Column("keys", fields["key_dtype"], fields["key_shape"]),
        Column("values", fields["value_dtype"], fields["value_shape"]),
    )


def load_fields(mode: LoadMode, on_duplicate: OnDuplicate) -> dict[str, Any]:
    return {
        "mode": choice("mode", mode, LoadMode),
        "on_duplicate": choice("on_duplicate", on_duplicate, OnDuplicate),
    }
