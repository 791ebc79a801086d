"""Tables: batched calls, and a mapping over them."""

from __future__ import annotations

import contextlib
import time
from collections.abc import (
    Callable,
    ItemsView,
    Iterable,
    Iterator,
    KeysView,
    Mapping,
    MutableMapping,
    ValuesView,
)
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack, overload

import numpy as np

from . import _core
from ._arrays import Array, Shape, hashable
from ._cursor import Cursor
from ._errors import (
    DeadlineExceededError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
)
from ._finder import Finder, Transaction
from ._options import (
    Durability,
    Duration,
    Path,
    Progress,
    Selection,
    path_bytes,
    seconds,
    write_options,
)
from ._pickling import Address, Copyable, Origin, refusal, reopen, unpickle
from ._reports import TableInfo, TableOptions, TableStats, report

if TYPE_CHECKING:
    import pyarrow

_Result = TypeVar("_Result")
_ABSENT: Any = object()
# How long Ctrl-C may have to wait for wait_until_warm.
_WAIT_SLICE_SECONDS = 0.1


class Table(Finder, Copyable, MutableMapping[Any, Any]):
    """A table of a store or a view. Safe to use from any threads at once.

    Keys have the shape B + key_shape and values B + value_shape, for any batch
    shape B. Each write is all or nothing, and has the store's durability when
    it returns, or its own `durability`. Its `timeout` limits the wait for room in
    a full journal. The tables of snapshots and followers can be pickled.
    """

    def __init__(
        self, core: _core.Table, as_bytes: bool = False, origin: Origin | None = None
    ) -> None:
        super().__init__(core, as_bytes)
        self._origin = origin

    def __reduce__(self) -> tuple[Any, ...]:
        if self._origin is None:
            raise refusal("a table of a store or of a store's view")
        address = self._origin.address()
        return unpickle, (Table, address, self._fields["name"], self._as_bytes)

    @staticmethod
    def _reopen(address: Address, name: tuple[str, str, bool], as_bytes: bool) -> Table:
        origin = reopen(address)
        return Table(origin.view.get_table(name), as_bytes, origin)

    @property
    def options(self) -> TableOptions:
        """The present definition, or the last one seen if the table is gone."""
        with contextlib.suppress(NotFoundError, FailedPreconditionError):
            info = self._core.info()
            self._fields = {field: info[field] for field in self._fields}
        attributes = dict(self._fields["attributes"])
        return report(TableOptions, self._fields | {"attributes": attributes})

    @property
    def container(self) -> str:
        return self._fields["name"][0]

    @property
    def name(self) -> str:
        return self._fields["name"][1]

    @property
    def attributes(self) -> dict[str, str]:
        """A copy of the present ones. `Store.alter_table` changes them."""
        return self.options.attributes

    @property
    def key_dtype(self) -> str:
        return self._keys.dtype

    @property
    def value_dtype(self) -> str:
        return self._values.dtype

    @property
    def key_shape(self) -> Shape:
        return self._keys.shape

    @property
    def value_shape(self) -> Shape:
        return self._values.shape

    def __repr__(self) -> str:
        keys, values = (
            f"{column.dtype}{list(column.shape) or ''}"
            for column in (self._keys, self._values)
        )
        return (
            f"<stowtable.Table {self.name!r} in {self.container!r}: {keys} -> {values}>"
        )

    def as_bytes(self) -> Table:
        """The same table, giving strings as bytes rather than str."""
        return Table(self._core, as_bytes=True, origin=self._origin)

    def info(self) -> TableInfo:
        return report(TableInfo, self._core.info())

    def stats(self) -> TableStats:
        return report(TableStats, self._core.stats())

    def wait_until_warm(self, timeout: Duration | None = None) -> None:
        """Waits for the cache to fill after opening."""
        deadline = time.monotonic() + seconds(timeout)
        while deadline - time.monotonic() > _WAIT_SLICE_SECONDS:
            try:
                return self._core.wait_until_warm(_WAIT_SLICE_SECONDS)
            except DeadlineExceededError:
                continue
        self._core.wait_until_warm(max(deadline - time.monotonic(), 0))

    def contains(self, keys: Any) -> Array:
        """A mask of the keys that are present."""
        keys, batch = self._keys.batch(keys)
        found = np.empty(batch, np.bool_)
        self._core.contains(keys, found)
        return found

    def insert(
        self,
        keys: Any,
        values: Any,
        *,
        timeout: Duration | None = None,
        durability: Durability | None = None,
    ) -> None:
        """Adds or overwrites. Of equal keys the last wins."""
        self._core.insert(*self._rows(keys, values), write_options(timeout, durability))

    def remove(
        self,
        keys: Any,
        *,
        timeout: Duration | None = None,
        durability: Durability | None = None,
    ) -> None:
        """Absent and repeated keys are fine."""
        self._core.remove(self._keys.batch(keys)[0], write_options(timeout, durability))

    def replace(self, keys: Any, values: Any) -> None:
        """Makes these rows the whole content, synced."""
        self._core.replace(*self._rows(keys, values))

    def accumulate(
        self,
        keys: Any,
        deltas: Any,
        *,
        timeout: Duration | None = None,
        durability: Durability | None = None,
    ) -> None:
        """Adds `deltas`, or one number to every element.

        Absent keys start from zero, repeated keys add up, and integers wrap.
        """
        self._core.accumulate(
            *self._deltas(keys, deltas), write_options(timeout, durability)
        )

    def _deltas(self, keys: Any, deltas: Any) -> tuple[Any, Any]:
        keys, batch = self._keys.batch(keys)
        if self.value_dtype != "string" and np.isscalar(deltas):
            one = self._values.convert(deltas)[0]
            deltas = np.broadcast_to(one, batch + self.value_shape)
        return keys, self._values.matching(deltas, batch)

    @overload
    def find_or_insert(
        self,
        keys: Any,
        default: Any = ...,
        *,
        return_found: Literal[False] = ...,
        timeout: Duration | None = ...,
        durability: Durability | None = ...,
    ) -> Array: ...
    @overload
    def find_or_insert(
        self,
        keys: Any,
        default: Any = ...,
        *,
        return_found: Literal[True],
        timeout: Duration | None = ...,
        durability: Durability | None = ...,
    ) -> tuple[Array, Array]: ...
    def find_or_insert(
        self,
        keys: Any,
        default: Any = None,
        *,
        return_found: bool = False,
        timeout: Duration | None = None,
        durability: Durability | None = None,
    ) -> Array | tuple[Array, Array]:
        """`find` that also stores the default for each absent key.

        Racing threads all get the value that was stored.
        """
        call = self._core.find_or_insert
        return self._lookup(
            call, keys, default, None, return_found, write_options(timeout, durability)
        )

    def assign_ids(
        self,
        keys: Any,
        *,
        timeout: Duration | None = None,
        durability: Durability | None = None,
    ) -> Array:
        """For scalar int64 values: each key's id, giving new keys the next ones."""
        keys, batch = self._keys.batch(keys)
        ids = np.empty(batch, np.int64)
        self._core.assign_ids(keys, ids, write_options(timeout, durability))
        return ids

    def transact(
        self,
        edit: Callable[[Transaction], _Result],
        *,
        timeout: Duration | None = None,
        durability: Durability | None = None,
    ) -> _Result:
        """Runs `edit` once, with other writers held off, and returns its result.

        What it wrote is committed as one batch, unless it raises.
        """
        results = []
        self._core.update(
            lambda cores: results.append(edit(Transaction(self, cores[0]))),
            write_options(timeout, durability),
        )
        return results[0]

    def batches(
        self, *, keys_only: bool = False, **selection: Unpack[Selection]
    ) -> Cursor:
        """The rows as they are now, in bounded memory.

        They begin at the key `start`, or at the next that the table has. `part`,
        counted from 0, chooses one of `parts` parts. A key's part depends on that
        key alone, so jobs never share a key or leave one out. With `keys_only`,
        each value has no elements.
        """
        return Cursor(self, keys_only, selection)

    def export(
        self, *, keys_only: bool = False, **selection: Unpack[Selection]
    ) -> tuple[Array, Array]:
        """What `batches` gives, as one array of keys and one of values."""
        return self.batches(keys_only=keys_only, **selection)._gather()

    def export_file(
        self,
        path: Path,
        *,
        format: str | None = None,
        keys_file: Path | None = None,
        tensor: str = "",
        progress: Progress | None = None,
    ) -> int:
        """Does what `stowtable export` does, and returns the number of rows."""
        fields = {
            "format": format,
            "keys_file": path_bytes(keys_file),
            "tensor": tensor,
            "progress": progress,
        }
        return _core.export_file(self._core, path_bytes(path), fields)

    def to_arrow(
        self, *, keys_only: bool = False, **selection: Unpack[Selection]
    ) -> pyarrow.RecordBatchReader:
        """`batches` as record batches of the columns "key" and "value"."""
        from . import _arrow

        columns = {"key": self._keys} | ({} if keys_only else {"value": self._values})
        cursor = self.batches(keys_only=keys_only, **selection)
        return _arrow.reader(columns, self._as_bytes, cursor)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def insert_arrow(
        self,
        data: Any,
        *,
        key_column: str = "key",
        value_column: str = "value",
        timeout: Duration | None = None,
        durability: Durability | None = None,
    ) -> None:
        """`insert` of a record batch or an Arrow table, as one write."""
        from . import _arrow

        columns = self._keys, self._values
        rows = _arrow.rows(columns, data, key_column, value_column)
        self.insert(*rows, timeout=timeout, durability=durability)

    def export_parquet(
        self, path: Path, *, keys_only: bool = False, **selection: Unpack[Selection]
    ) -> int:
        """Writes `to_arrow`. The file appears whole and synced, or not at all."""
        from . import _parquet

        return _parquet.write(self.to_arrow(keys_only=keys_only, **selection), path)

    # The mapping. Each call below is one lookup, one write or one cursor.

    def __len__(self) -> int:
        return self._core.size()

    def _is_key(self, key: Any) -> bool:
        try:
            elements, batch = self._keys.batch(key)
        except (TypeError, ValueError):
            return False
        return batch == () and (
            self.key_dtype != "string"
            or all(isinstance(element, str | bytes) for element in elements)
        )

    def __contains__(self, key: object) -> bool:
        return self._is_key(key) and bool(self.contains(key))

    def __getitem__(self, key: Any) -> Any:
        if self._is_key(key):
            value, found = self.find(key, return_found=True)
            if found:
                return value[()]
        raise KeyError(key)

    def _need_key(self, key: Any) -> None:
        if self._keys.batch(key)[1] != ():
            raise InvalidArgumentError("expected one key, not a batch")

    def __setitem__(self, key: Any, value: Any) -> None:
        self._need_key(key)
        self.insert(key, value)

    def __delitem__(self, key: Any) -> None:
        self.pop(key)

    def pop(self, key: Any, default: Any = _ABSENT) -> Any:
        def take(transaction: Transaction) -> Any:
            value, found = transaction.find(key, return_found=True)
            if not found:
                return default
            transaction.remove(key)
            return value[()]

        value = self.transact(take) if self._is_key(key) else default
        if value is _ABSENT:
            raise KeyError(key)
        return value

    def setdefault(self, key: Any, default: Any = None) -> Any:
        self._need_key(key)
        return self.find_or_insert(key, default)[()]

    def update(self, other: Any = (), /, **more: Any) -> None:
        rows = dict(other.items() if isinstance(other, Mapping) else other, **more)
        self.insert(list(rows), list(rows.values()))

    def clear(self) -> None:
        self.replace([], [])

    def __iter__(self) -> Iterator[Any]:
        return self.keys(start=None)

    def _pairs(self, **selection: Unpack[Selection]) -> Iterator[tuple[Any, Any]]:
        return (
            pair
            for keys, values in self.batches(**selection)
            for pair in zip(map(hashable, keys.tolist()), values, strict=True)
        )

    @overload
    def keys(self) -> KeysView[Any]: ...
    @overload
    def keys(self, **selection: Unpack[Selection]) -> Iterator[Any]: ...
    def keys(self, **selection: Unpack[Selection]) -> Iterable[Any]:
        """With `start`, `part` or `parts`, as for `batches`, an iterator."""
        if not selection:
            return KeysView(self)
        cursor = self.batches(keys_only=True, **selection)
        return (hashable(key) for keys, _ in cursor for key in keys.tolist())

    @overload
    def items(self) -> ItemsView[Any, Any]: ...
    @overload
    def items(self, **selection: Unpack[Selection]) -> Iterator[tuple[Any, Any]]: ...
    def items(self, **selection: Unpack[Selection]) -> Iterable[tuple[Any, Any]]:
        """With `start`, `part` or `parts`, as for `batches`, an iterator."""
        return self._pairs(**selection) if selection else _Items(self)

    @overload
    def values(self) -> ValuesView[Any]: ...
    @overload
    def values(self, **selection: Unpack[Selection]) -> Iterator[Any]: ...
    def values(self, **selection: Unpack[Selection]) -> Iterable[Any]:
        """With `start`, `part` or `parts`, as for `batches`, an iterator."""
        if not selection:
            return _Values(self)
        return (value for _, value in self._pairs(**selection))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mapping):
            return NotImplemented
        return self is other or (
            len(self) == len(other)
            and all(item in self.items() for item in other.items())
        )


class _Items(ItemsView[Any, Any]):
    _mapping: Table

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return self._mapping._pairs()

    def __contains__(self, item: Any) -> bool:
        stored = self._mapping.get(item[0], _ABSENT)
        return stored is not _ABSENT and np.array_equal(stored, item[1])


class _Values(ValuesView[Any]):
    _mapping: Table

    def __iter__(self) -> Iterator[Any]:
        return (value for _, value in self._mapping._pairs())

    def __contains__(self, value: Any) -> bool:
        return any(np.array_equal(stored, value) for stored in self)
