"""Reading a table's rows in key order."""

from collections.abc import Iterator
from typing import NoReturn

import numpy as np

from ._arrays import Array, from_core, numpy_dtype
from ._finder import Finder
from ._options import Selection, check_keywords, count


class Cursor(Iterator[tuple[Array, Array]]):
    """(keys, values) in key order, about 1 MiB at a time, as of one instant."""

    def __init__(
        self, table: Finder, keys_only: bool = False, selection: Selection | None = None
    ) -> None:
        selection = selection or {}
        check_keywords(selection, Selection)
        start = selection.get("start")
        fields = {
            "start": None if start is None else table._keys.matching(start, ()),
            "keys_only": keys_only,
            "part": count("part", selection.get("part", 0)),
            "parts": count("parts", selection.get("parts", 1)),
        }
        self._table = table
        self._value_shape = (0,) if keys_only else table._values.shape
        self._whole = start is None and fields["parts"] == 1
        self._core = table._core.export(fields)
        # How many rows the table had, of which a selection gives only some.
        self.rows: int = self._core.rows()

    def __next__(self) -> tuple[Array, Array]:
        table = self._table
        rows, keys, values = self._core.next(table._as_bytes)
        if rows == 0:
            raise StopIteration
        return (
            from_core(keys, table._keys.dtype, (rows, *table._keys.shape)),
            from_core(values, table._values.dtype, (rows, *self._value_shape)),
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "cannot pickle a cursor, since its instant is this process's. Give each "
            "worker the table, and have it call batches(part=i, parts=n)"
        )

    def _room(self, rows: int) -> tuple[Array, Array]:
        keys, values = self._table._keys, self._table._values
        return (
            np.empty((rows, *keys.shape), numpy_dtype(keys.dtype)),
            np.empty((rows, *self._value_shape), numpy_dtype(values.dtype)),
        )

    def _gather(self) -> tuple[Array, Array]:
        """All the rows of a new cursor."""
        if not self._whole:
            some_keys, some_values = zip(self._room(0), *self, strict=True)
            return np.concatenate(some_keys), np.concatenate(some_values)
        # With the count known, the rows need not be held twice.
        keys, values = self._room(self.rows)
        done = 0
        for batch in self:
            rows = slice(done, done + len(batch[0]))
            keys[rows], values[rows] = batch
            done = rows.stop
        return keys, values
