"""Lookups, as tables and transactions both make them."""

import functools
import math
from collections.abc import Callable
from typing import Any, Literal, overload

import numpy as np

from . import _core
from ._arrays import Array, Column, Shape, from_core, numpy_dtype
from ._errors import InvalidArgumentError
from ._options import columns_of

_NO_MASK = bytearray()


class Finder:
    def __init__(self, core: _core.Table, as_bytes: bool = False) -> None:
        self._core = core
        self._as_bytes = as_bytes
        self._fields = core.options()
        self._keys, self._values = columns_of(self._fields)
        self._find: Callable[..., Any] = core.find

    @overload
    def find(
        self,
        keys: Any,
        default: Any = ...,
        *,
        out: Any = ...,
        return_found: Literal[False] = ...,
    ) -> Array: ...
    @overload
    def find(
        self,
        keys: Any,
        default: Any = ...,
        *,
        out: Any = ...,
        return_found: Literal[True],
    ) -> tuple[Array, Array]: ...
    def find(
        self,
        keys: Any,
        default: Any = None,
        *,
        out: Any = None,
        return_found: bool = False,
    ) -> Array | tuple[Array, Array]:
        """The value of each key, and on request a mask of those found.

        An absent key gets `default`: one element, one value, or one value for
        each key. None means zeros or empty strings. Numbers go to `out`, if
        given: a contiguous array or CPU tensor of the result's dtype and shape.
        """
        return self._lookup(self._find, keys, default, out, return_found)

    def _lookup(
        self,
        call: Callable[..., Any],
        keys: Any,
        default: Any,
        out: Any,
        return_found: bool,
        *more: object,
    ) -> Any:
        keys, batch = self._keys.batch(keys)
        default = self._default(default, batch)
        shape = batch + self._values.shape
        found = np.empty(batch, np.bool_) if return_found else _NO_MASK
        if self._values.dtype == "string" and out is None:
            room = math.prod(shape), self._as_bytes
            out = from_core(call(keys, default, room, found, *more), "string", shape)
        else:
            if out is None:
                out = array = np.empty(shape, numpy_dtype(self._values.dtype))
            else:
                array = self._values.room(out, shape, keys, default)
            call(keys, default, array, found, *more)
        return (out, found) if return_found else out

    def _default(self, default: Any, batch: Shape) -> Any:
        if default is None:
            default = "" if self._values.dtype == "string" else 0
        # Converting a scalar costs as much as finding hundreds of keys. The
        # cache would confuse the two zeros, which compare equal.
        if type(default) is int or type(default) is float:
            return _scalar(self._values, default, math.copysign(1, default))
        default, shape = self._values.convert(default)
        if shape not in ((), self._values.shape, batch + self._values.shape):
            raise InvalidArgumentError(
                f"the default must be a scalar, or have the shape {self._values.shape} "
                f"or {batch + self._values.shape}, not {shape}"
            )
        return default

    def _rows(self, keys: Any, values: Any) -> tuple[Any, Any]:
        keys, batch = self._keys.batch(keys)
        return keys, self._values.matching(values, batch)


@functools.lru_cache(maxsize=256, typed=True)
def _scalar(column: Column, number: float, sign: float) -> Any:
    return column.convert(number)[0]


class Transaction(Finder):
    """What the function given to `transact` reads and writes a table through.

    Reads see its earlier writes. Valid only during that call.
    """

    def __init__(self, table: Finder, core: _core.Transaction) -> None:
        vars(self).update(vars(table))
        self._transaction = core
        self._find = functools.partial(core.find, self._core)

    def insert(self, keys: Any, values: Any) -> None:
        self._transaction.insert(self._core, *self._rows(keys, values))

    def remove(self, keys: Any) -> None:
        self._transaction.remove(self._core, self._keys.batch(keys)[0])

    def take_ids(self, count: int) -> range:
        """Consecutive numbers that the table has never issued."""
        first = self._transaction.take_ids(count)
        return range(first, first + count)
