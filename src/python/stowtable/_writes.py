"""Writes that are gathered first and then published as one."""

from typing import Any, Self

from . import _core
from ._arrays import Column
from ._options import Durability, Duration, columns_of, write_options
from ._table import Table

_PLACES = Column("places", "int64", ())


class Commit:
    """Writes to several tables of one store, made in order and as one.

    Leaving a `with` block applies them, unless by an exception. Arguments are
    as for `Table`, and are copied. One thread at a time.
    """

    def __init__(
        self,
        store: _core.Store,
        timeout: Duration | None,
        durability: Durability | None = None,
    ) -> None:
        self._store = store
        self._write = write_options(timeout, durability)
        self._core = _core.new_commit()

    def insert(self, table: Table, keys: Any, values: Any) -> Self:
        self._core.insert(table._core, *table._rows(keys, values))
        return self

    def accumulate(self, table: Table, keys: Any, deltas: Any) -> Self:
        self._core.accumulate(table._core, *table._deltas(keys, deltas))
        return self

    def remove(self, table: Table, keys: Any) -> Self:
        self._core.remove(table._core, table._keys.batch(keys)[0])
        return self

    def apply(self) -> None:
        """Makes the writes gathered so far. If that succeeds, forgets them."""
        self._core.apply(self._store, self._write)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self.apply()


class Loader:
    """Fills a table with any number of rows, in any order, in bounded memory.

    Nothing shows until `finish`. Leaving a `with` block finishes the load, or
    abandons it if by an exception. One thread at a time.
    """

    def __init__(self, store: _core.Store, table: Any, options: Any) -> None:
        self._table = table
        # The extension only borrows the progress function.
        self._options = options
        self._keys, self._values = columns_of(table)
        self._core = store.load(table, options)
        self._ended = False
        # The number of distinct keys, once finished.
        self.rows: int | None = None

    def add(self, keys: Any, values: Any, places: Any = ()) -> None:
        """`places` numbers the rows, ascending, for a message about a repeat."""
        keys, batch = self._keys.batch(keys)
        values = self._values.matching(values, batch)
        self._core.add(self._table, keys, values, _PLACES.convert(places)[0])

    def finish(self) -> int:
        """Publishes all the rows at once, synced, and returns `rows`."""
        try:
            self.rows = self._core.finish()
        finally:
            self.abandon()
        return self.rows

    def abandon(self) -> None:
        """Frees what the load holds. Does nothing after `finish`."""
        self._ended = True
        self._core.abandon()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None and not self._ended:
            self.finish()
        self.abandon()
