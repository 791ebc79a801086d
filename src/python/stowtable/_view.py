"""Reading tables as they were at one instant, and comparing them."""

from typing import Any, Self

from . import _core
from ._errors import FailedPreconditionError
from ._options import Path, Progress, Tables, Text, count, path_bytes, table_names
from ._reports import SnapshotInfo, TableDiff, TableInfo, report
from ._table import Table


class TableSet:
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

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class View(TableSet):
    """Read-only tables at one instant. Safe to use from any threads at once."""

    def __init__(self, core: _core.View) -> None:
        self._core: _core.View | None = core

    @property
    def _source(self) -> _core.View:
        if (core := self._core) is None:
            raise FailedPreconditionError("the view is closed")
        return core

    def close(self) -> None:
        """Lets go of the files. Tables taken from the view still hold them."""
        self._core = None

    def table(
        self, name: Text, *, container: Text = "", sparse_map: bool = False
    ) -> Table:
        return Table(self._source.get_table((container, name, sparse_map)))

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
    A store must not be open in another process. If this one has it open, the
    view lasts only as long as it stays open.
    """
    return View(_core.open_view(path_bytes(path)))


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
