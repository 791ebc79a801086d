"""Single keys and values as the `stowtable` command reads and writes them."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import DTypeLike

from . import _core
from ._arrays import Array, Column, dtype_name, from_core, natural_dtype
from ._options import Text, shape_of
from ._table import Table

__all__ = ["display", "parse", "row_to_json"]


def row_to_json(table: Table, key: Any, value: Any = None) -> str:
    """One line of jsonl, without its line end. None is for an absent key."""
    values = () if value is None else (table._values.matching(value, ()),)
    return _core.row_to_json(table._core, table._keys.matching(key, ()), values)


def display(item: Any) -> str:
    """A key or value for people, safe to show on a terminal."""
    dtype = natural_dtype(item)
    elements, shape = Column("elements", dtype, ()).convert(item)
    return _core.display_text(elements, dtype, shape)


def parse(
    text: Text, dtype: DTypeLike, shape: int | Iterable[int] = (), *, hex: bool = False
) -> Array:
    """A key or value as typed on a command line, or spelled in hex digits."""
    name, sizes = dtype_name(dtype), shape_of(shape)
    read = _core.parse_hex if hex else _core.parse_text
    return from_core(read(text, name, sizes), name, sizes)
