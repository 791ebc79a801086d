"""Reading tables from outside their store, and comparing them."""

import os
from datetime import timedelta
from typing import Any, Self

from . import _core
from ._errors import FailedPreconditionError, InvalidArgumentError
from ._options import (
    Path,
    Progress,
    Tables,
    Text,
    absolute,
    count,
    path_bytes,
    table_names,
)
from ._pickling import Address, Copyable, Origin, refusal, reopen, unpickle
from ._reports import SnapshotInfo, TableDiff, TableInfo, duration_of, report
from ._table import Table


class TableSet(Copyable):
    """What stores and views share."""

    @property
    def _source(self) -> _core.Store | _core.View:
        raise NotImplementedError

    def tables(self) -> list[TableInfo]:
        """In name order, sparse maps included."""
        return [report(TableInfo, fields) for fields in self._source.list_tables()]

    def write_snapshot(
        self,
        path: Path,
        *,
        tables: Tables | None = None,
        base: Path | None = None,
        label: Text = "",
        progress: Progress | None = None,
    ) -> SnapshotInfo:
        """Writes the tables as they are at one instant, while writes go on.

        With `base`, an earlier file in the same folder, it holds only what has
        changed since. The file appears whole and synced, or not at all.
        """
        fields = {
            "tables": table_names(tables),
            "base": path_bytes(base),
            "label": label,
            "progress": progress,
        }
        return report(
            SnapshotInfo, self._source.write_snapshot(path_bytes(path), fields)
        )

    def write_backup(
        self,
        folder: Path,
        *,
        chains_kept: int = 0,
        deltas_per_chain: int = 7,
        tables: Tables | None = None,
        label: Text = "",
        progress: Progress | None = None,
    ) -> SnapshotInfo:
        """Adds the next snapshot, full or delta, to a folder, made if missing.

        The file appears whole and synced, or not at all. An older chain is then
        deleted once `chains_kept` newer ones have verified; 0 keeps them all.
        UnavailableError while another backup is writing there, and DataLossError
        if a chain that was to be kept does not verify.
        """
        fields = {
            "chains_kept": count("chains_kept", chains_kept, bits=31),
            "deltas_per_chain": count("deltas_per_chain", deltas_per_chain, bits=31),
            "tables": table_names(tables),
            "label": label,
            "progress": progress,
        }
        return report(
            SnapshotInfo, self._source.write_backup(path_bytes(folder), fields)
        )

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class View(TableSet):
    """Read-only tables at one instant. Safe to use from any threads at once.

    A follower or a view of snapshots can be pickled, as can its tables.
    """

    def __init__(self, core: _core.View, origin: Origin | None = None) -> None:
        self._core: _core.View | None = core
        self._origin = origin

    def __reduce__(self) -> tuple[Any, ...]:
        if self._source and self._origin:
            return unpickle, (View, self._origin.address())
        raise refusal("a view of a store")

    @staticmethod
    def _reopen(address: Address) -> "View":
        origin = reopen(address)
        return View(origin.view, origin)

    @property
    def _source(self) -> _core.View:
        if (core := self._core) is None:
            raise FailedPreconditionError("the view is closed")
        return core

    def close(self) -> None:
        """Lets go of the files. Tables taken from the view still hold them."""
        self._core = self._origin = None

    def table(
        self, name: Text, *, container: Text = "", sparse_map: bool = False
    ) -> Table:
        origin = self._origin
        core = self._source.get_table((container, name, sparse_map))
        return Table(core, origin=origin)

    def age(self) -> timedelta:
        """How long ago the rows are last known to have been their store's.

        A feed vouches for its rows while its store is open, even if none change.
        """
        return duration_of(self._source.age())

    def snapshots(self) -> list[SnapshotInfo]:
        """The files in use, the full snapshot first. Empty for a store."""
        return [report(SnapshotInfo, fields) for fields in self._source.snapshots()]

    def refresh(self) -> bool:
        """Moves a view of a folder, and its tables, to a newer chain, if any."""
        return self._source.refresh()

    def verify(self, *, progress: Progress | None = None) -> None:
        """Reads everything. DataLossError names the first fault."""
        self._source.verify({"progress": progress})


def open_snapshot(path: Path) -> View:
    """Opens a snapshot, a delta, a folder of them, or a store, to read.

    Snapshots are mapped rather than loaded, take no lock, and survive fork().
    A store may have a writer, in any process. The view holds every write that
    had returned before the call, and never changes. It does not survive fork().
    """
    path = absolute(path)
    core = _core.open_view(path)
    if not core.snapshots():
        return View(core)
    return View(core, Origin(core, path, os.path.realpath(path), follows=False))


def follow(path: Path) -> View:
    """A view that keeps itself fresh, of a store's feed or a folder of snapshots.

    Each call answers from one instant, and never from an earlier one than the
    last. It has no thread, and survives fork(). FailedPreconditionError if the
    store has no feed, and UnavailableError if a new feed's first file is late.
    """
    if not (path := absolute(path)):
        raise InvalidArgumentError("the path is empty")
    core = _core.follow(path)
    return View(core, Origin(core, path, path, follows=True))


def diff(
    left: View | Path,
    right: View | Path,
    *,
    tolerance: float = 0,
    max_keys: int = 10,
    progress: Progress | None = None,
) -> list[TableDiff]:
    """One entry for each table of either side, in name order.

    Floats within `tolerance` are equal; at 0, bits are compared.
    """
    fields: dict[str, Any] = {
        "tolerance": tolerance,
        "max_keys": count("max_keys", max_keys),
        "progress": progress,
    }
    tables = _core.diff(view_of(left), view_of(right), fields)
    return [report(TableDiff, table) for table in tables]


def view_of(source: View | Path) -> _core.View:
    return (source if isinstance(source, View) else open_snapshot(source))._source
