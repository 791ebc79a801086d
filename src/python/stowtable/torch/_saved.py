"""Tensors and plain Python values, kept in a table so that a commit can hold them."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from .._arrays import Array
from .._errors import InvalidArgumentError
from .._store import Store
from .._table import Table

# A table has the length of what torch.save wrote, and then that, in such pieces.
_PIECE_BYTES = 4096
_LENGTH_BYTES = 8
_FORMAT = {"torch.saved": "1"}


def open_table(
    store: Store, name: str, container: str, attributes: Mapping[str, str]
) -> Table:
    # When shards are dealt anew, each gets what the first had.
    attributes = {**attributes, **_FORMAT, "shard.copy": "first"}
    return check(
        store.table(
            name,
            container=container,
            value_dtype="uint8",
            value_shape=_PIECE_BYTES,
            attributes=attributes,
        )
    )


def check(table: Table) -> Table:
    if not _FORMAT.items() <= table.attributes.items():
        raise InvalidArgumentError(f"{table!r} does not hold a job's state")
    return table


def to_rows(state: Any) -> tuple[Array, Array]:
    """Keys and values. Rows left over from a longer state do no harm."""
    body = io.BytesIO()
    torch.save(state, body)
    size = body.tell()
    rows = np.zeros((-(-(_LENGTH_BYTES + size) // _PIECE_BYTES), _PIECE_BYTES), "u1")
    flat = rows.reshape(-1).data
    flat[:_LENGTH_BYTES] = size.to_bytes(_LENGTH_BYTES, "little")
    flat[_LENGTH_BYTES : _LENGTH_BYTES + size] = body.getbuffer()
    return np.arange(len(rows)), rows


def from_rows(rows: Array) -> Any:
    flat = rows.reshape(-1).data
    size = int.from_bytes(flat[:_LENGTH_BYTES], "little")
    body = io.BytesIO(flat[_LENGTH_BYTES : _LENGTH_BYTES + size])
    # This runs no code that a store might hold.
    return torch.load(body, map_location="cpu", weights_only=True)


def read(table: Table) -> Any:
    """The state at one instant, or None if there is none."""
    _, rows = table.export()
    return from_rows(rows) if len(rows) else None
