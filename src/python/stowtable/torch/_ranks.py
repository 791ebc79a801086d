"""Several processes, each with a store, that take their steps together.

Each rank commits by itself, and then waits to hear that all have. So no rank is
ever more than one step ahead. Its commit includes the rows as they were before,
and a rank that finds itself ahead, after a failure or a restart, puts them back.
"""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
import torch.distributed as dist

from .._arrays import Array
from .._errors import (
    DataLossError,
    FailedPreconditionError,
    InvalidArgumentError,
)
from .._options import utf8
from .._store import Store
from .._table import Table
from .._view import View
from .._writes import Commit
from . import _saved
from ._peers import Peers

_UNDO_TABLE = "stowtable.last_step"
_COMMIT = "a commit"

# Tables, each with keys that a commit writes.
Written = Sequence[tuple[Table, Array]]

_BY_PATH: weakref.WeakValueDictionary[str, "Ranks"] = weakref.WeakValueDictionary()


class Ranks(Peers):
    """The ranks, as seen from the one that has `store`."""

    def __init__(self, store: Store | View, group: Any) -> None:
        super().__init__(group)
        self._store: Any = store
        # The steps that all ranks have, unless a failure has left that in doubt.
        self._whole_steps: int | None = None

    @classmethod
    def of(cls, store: Store | View, group: Any) -> Self:
        """All the layers of a store share one, as they share its commits."""
        ranks = cls(store, group)
        if not isinstance(store, Store):
            return ranks
        known: Any = cls.known(store)
        members = known and known._members()
        if members is None:
            known = _BY_PATH[store.path] = ranks
        elif members != ranks._members():
            raise InvalidArgumentError(
                f"{store!r} belongs to the ranks {members}, not {ranks._members()}"
            )
        return known

    def _members(self) -> list[int] | None:
        """None once the group has been destroyed."""
        try:
            return dist.get_process_group_ranks(self._group)
        except (KeyError, ValueError):
            return None

    @staticmethod
    def known(store: Store) -> "Ranks | None":
        ranks = _BY_PATH.get(store.path)
        return None if ranks is None or ranks._store.closed else ranks

    def _recover(self, topics: set[str]) -> None:
        if _COMMIT in topics:
            self.settle()

    def settle(self) -> None:
        """Brings the stores to the last step that all of them have."""
        self._whole_steps = None
        last: dict[str, Any] = {}

        def read() -> int:
            last.update(_saved.read(self._undo_table()) or {"step": 0})
            return last["step"]

        steps = self.gather("resuming", read)
        if max(steps) > min(steps) + 1:
            raise DataLossError(
                f"the ranks' stores are at the steps {steps}, too far apart to join. "
                "One is missing, or has lost steps that were not synced; restore "
                "them all from snapshots of one step"
            )
        is_ahead = last["step"] > min(steps)
        self.gather("going back", lambda: self._undo(last) if is_ahead else None)
        self._whole_steps = min(steps)

    def apply(self, commit: Commit, finish: Callable[[], Written]) -> None:
        """Applies every rank's commit, or none. `finish` completes it first."""

        def apply_own() -> list[int]:
            if whole_steps is None:
                raise FailedPreconditionError(
                    "an earlier step broke off, so the ranks may be a step apart; "
                    "restore the job"
                )
            before = [_rows_now(table, keys) for table, keys in finish()]
            record = _saved.to_rows({"step": whole_steps + 1, "before": before})
            commit.insert(self._undo_table(), *record).apply()
            return [whole_steps + 1] * self.count

        whole_steps, self._whole_steps = self._whole_steps, None
        # If a rank is gone this raises, and the next start settles the matter.
        self._whole_steps = self.exchange(_COMMIT, apply_own)[0]

    def _undo_table(self) -> Table:
        table = _saved.open_table(self._store, _UNDO_TABLE, "", shard_attributes(self))
        check_shard(table, self)
        return table

    def _undo(self, last: dict[str, Any]) -> None:
        if "before" not in last:
            raise DataLossError(
                "the store has gone back one step already, and another rank's is "
                "further behind; restore them all from snapshots of one step"
            )
        with self._store.commit(durability="power_loss") as commit:
            for container, name, keys, values, found in last["before"]:
                table = self._store.table(name, container=container)
                keys = (
                    np.array(keys, object) if isinstance(keys, list) else keys.numpy()
                )
                commit.insert(table, keys[found.numpy()], values)
                commit.remove(table, keys[~found.numpy()])
            record = _saved.to_rows({"step": last["step"] - 1})
            commit.insert(self._undo_table(), *record)


def _plain_str(key: str | bytes) -> str:
    """torch.load refuses subclasses of str, and some bytes."""
    return utf8(key).decode(errors="surrogateescape")


def _rows_now(table: Table, keys: Array) -> tuple[Any, ...]:
    is_string = table.key_dtype == "string"
    distinct: Any = sorted(set(map(_plain_str, keys))) if is_string else np.unique(keys)
    values, found = table.find(distinct, return_found=True)
    return (
        table.container,
        table.name,
        distinct if is_string else torch.from_numpy(distinct),
        torch.from_numpy(values[found]),
        torch.from_numpy(found),
    )


def shard_attributes(ranks: Ranks | None) -> dict[str, str]:
    """Those of shard.h. A whole table has none."""
    if ranks is None or ranks.count == 1:
        return {}
    return {"shard.index": str(ranks.index), "shard.count": str(ranks.count)}


def check_shard(table: Table, ranks: Ranks | None) -> None:
    stored, wanted = (
        f"{given.get('shard.index', 0)} of {given.get('shard.count', 1)}"
        for given in (table.attributes, shard_attributes(ranks))
    )
    if stored != wanted:
        raise InvalidArgumentError(
            f"{table!r} is shard {stored}, not {wanted}; "
            "`stowtable reshard` changes the count"
        )
