"""Stores: opening, restoring and recovering them, and what they hold."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import EllipsisType
from typing import Any, NoReturn, TypeVar, Unpack

from numpy.typing import DTypeLike

from . import _core, _events
from ._arrays import dtype_name
from ._errors import NotFoundError
from ._finder import Transaction
from ._options import (
    AutoSnapshots,
    Definition,
    Durability,
    Duration,
    LoadMode,
    ManualClock,
    OnDuplicate,
    OpenMode,
    Path,
    Progress,
    Tables,
    Text,
    TokenNumbers,
    absolute,
    choice,
    columns_of,
    count,
    definition_fields,
    load_fields,
    path_bytes,
    seconds,
    shape_of,
    table_names,
    utf8,
    write_options,
)
from ._pickling import refusal
from ._reports import ImportResult, RecoveryReport, StoreStats, TableOptions, report
from ._table import Table
from ._view import TableSet, View
from ._writes import Commit, Loader

_Result = TypeVar("_Result")


def _type_of(definition: Definition) -> object:
    return columns_of(definition_fields(("", "", False), definition))


class Store(TableSet):
    """One directory of tables. Safe to use from any threads at once.

    It stays open until `close`, until neither it nor any of its tables is
    referred to, or until exit.
    """

    def __init__(self, core: _core.Store) -> None:
        self._core = core

    @property
    def _source(self) -> _core.Store:
        return self._core

    @property
    def path(self) -> str:
        """Absolute, and without links."""
        return self._core.path()

    @property
    def closed(self) -> bool:
        return self._core.closed()

    def __repr__(self) -> str:
        return f"<stowtable.Store {self.path!r}{' (closed)' * self.closed}>"

    def __reduce__(self) -> NoReturn:
        raise refusal("a store")

    def close(self) -> None:
        """Syncs, and frees the directory unless this process has it open twice.

        Raises why writes had stopped, if they had. Closing again does nothing.
        """
        try:
            self._core.close()
        finally:
            _events.flush()

    def sync(self) -> None:
        """Makes every write that has returned survive a power cut."""
        self._core.sync()

    def compact(self, *, progress: Progress | None = None) -> None:
        """Removes expired rows, folds the journals and gives back disk space.

        `progress` counts rows. What was done before it cancelled stays done.
        """
        self._core.compact({"progress": progress})

    def stats(self) -> StoreStats:
        return report(StoreStats, self._core.stats())

    def prometheus_text(self) -> str:
        """`stats` in the Prometheus text format."""
        return self._core.prometheus_text()

    def table(
        self,
        name: Text,
        *,
        container: Text = "",
        mode: OpenMode = "create_if_missing",
        sparse_map: bool = False,
        **definition: Unpack[Definition],
    ) -> Table:
        """Opens or creates a table; with no definition, opens an existing one.

        A definition's dtypes (by default int64 and float32), its shapes (by
        default scalars) and any time_to_live must be those of a table that
        exists. The rest, attributes too, counts only when the table is created,
        and is ignored later: `alter_table` changes a table.
        """
        number = choice("mode", mode, OpenMode)
        if not definition and mode != "must_be_new":
            try:
                return Table(self._core.get_table((container, name, sparse_map)))
            except NotFoundError as error:
                if mode == "create_if_missing":
                    error.add_note("To create it, give its dtypes or shapes.")
                raise
        fields = definition_fields((container, name, sparse_map), definition)
        return Table(self._core.open_table(fields, number, False))

    def private_table(self, **definition: Unpack[Definition]) -> Table:
        """A new table with no name, which goes with its last reference."""
        fields = definition_fields(("", "", False), definition)
        return Table(self._core.open_table(fields, 0, True))

    def drop_table(
        self, name: Text, *, container: Text = "", sparse_map: bool = False
    ) -> None:
        self._core.drop_table((container, name, sparse_map))

    def rename_table(
        self,
        name: Text,
        new_name: Text,
        *,
        container: Text = "",
        new_container: Text | None = None,
        sparse_map: bool = False,
        replace: bool = False,
    ) -> None:
        """Moves no rows. Synced, and all or nothing. Handles of the old name fail.

        The table stays in its container unless `new_container` is given.
        AlreadyExistsError if the new name is taken, unless `replace` lets that
        table give way. Its handles then follow, if the type is the same.
        """
        to = container if new_container is None else new_container, new_name, sparse_map
        fields = {"replace": replace, "progress": None}
        self._core.rename_table((container, name, sparse_map), to, fields)

    def copy_table(
        self,
        name: Text,
        new_name: Text,
        *,
        container: Text = "",
        new_container: Text | None = None,
        sparse_map: bool = False,
        replace: bool = False,
        progress: Progress | None = None,
    ) -> None:
        """Copies a table as it is now, with its definition and its rows' ages.

        Writes to it go on. The rest is as for `rename_table`.
        """
        to = container if new_container is None else new_container, new_name, sparse_map
        fields = {"replace": replace, "progress": progress}
        self._core.copy_table((container, name, sparse_map), to, fields)

    def alter_table(
        self,
        name: Text,
        *,
        container: Text = "",
        sparse_map: bool = False,
        time_to_live: Duration | None | EllipsisType = ...,
        attributes: Mapping[str, Text | None] | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Changes what is given, synced and all or nothing. Handles go on.

        None turns expiry off, or as an attribute's value removes it. Rows keep
        their ages. Turning expiry on or off rewrites them, with the table's
        writers held off, and they count from now.
        """
        changes = {
            "time_to_live": None if time_to_live is ... else seconds(time_to_live),
            "attributes": dict(attributes or {}),
            "progress": progress,
        }
        self._core.alter_table((container, name, sparse_map), changes)

    def reset_container(self, container: Text) -> None:
        """Drops every table and sparse map in exactly this container."""
        self._core.reset_container(container)

    def commit(
        self, *, timeout: Duration | None = None, durability: Durability | None = None
    ) -> Commit:
        """Starts gathering writes to several tables."""
        return Commit(self._core, timeout, durability)

    def transact(
        self,
        tables: Iterable[Table],
        edit: Callable[..., _Result],
        *,
        timeout: Duration | None = None,
        durability: Durability | None = None,
    ) -> _Result:
        """`Table.transact` of several tables, as one commit.

        `edit` gets a `Transaction` for each table, as its arguments.
        """
        if isinstance(tables, Table):
            raise TypeError("expected a list of tables, not one table")
        tables = list(tables)
        results = []
        _core.update_tables(
            self._core,
            [table._core for table in tables],
            lambda cores: results.append(edit(*map(Transaction, tables, cores))),
            write_options(timeout, durability),
        )
        return results[0]

    def view(self) -> View:
        """Every table as it is now. Holds disk space until it is gone."""
        return View(self._core.view())

    def restore(
        self,
        snapshot: Path,
        *,
        tables: Tables | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Makes these tables, or the whole store, what the snapshot holds.

        Without `tables`, those that the snapshot lacks are dropped.
        """
        fields = {"tables": table_names(tables), "progress": progress}
        self._core.restore(path_bytes(snapshot), fields)

    def load(
        self,
        name: Text,
        *,
        container: Text = "",
        mode: LoadMode = "create",
        on_duplicate: OnDuplicate = "error",
        place_name: str = "row",
        dry_run: bool = False,
        progress: Progress | None = None,
        **definition: Unpack[Definition],
    ) -> Loader:
        """Starts filling a table. With no definition, an existing one keeps its own."""
        if not definition and mode != "create":
            definition = self._definition_of(name, container)
        options = load_fields(mode, on_duplicate) | {
            "place_name": place_name,
            "dry_run": dry_run,
            "progress": progress,
        }
        table = definition_fields((container, name, False), definition)
        return Loader(self._core, table, options)

    def _definition_of(self, name: Text, container: Text) -> Any:
        # From the list, as opening the table would start loading it into memory.
        wanted = (utf8(container or "localhost"), utf8(name), False)
        for fields in self._core.list_tables():
            *names, sparse_map = fields["name"]
            if (*map(utf8, names), sparse_map) == wanted:
                break
        else:
            fields = self._core.get_table((container, name, False)).options()
        return {field: fields[field] for field in Definition.__optional_keys__}

    def import_files(
        self,
        name: Text,
        paths: Path | Iterable[Path],
        *,
        container: Text = "",
        format: str | None = None,
        mode: LoadMode = "create",
        on_duplicate: OnDuplicate = "error",
        dry_run: bool = False,
        key_dtype: DTypeLike | None = None,
        value_dtype: DTypeLike | None = None,
        value_shape: int | Iterable[int] | None = None,
        allow_nan: bool = False,
        key_column: Text = "",
        value_columns: Sequence[Text] = (),
        skip_lines: int = 0,
        decimal_mark: str | None = None,
        keys_file: Path | None = None,
        tensor: str = "",
        read_progress: Progress | None = None,
        store_progress: Progress | None = None,
        no_header: bool = False,
        allow_extra_rows: bool = False,
        token_numbers: TokenNumbers | None = None,
    ) -> ImportResult:
        """Does what `stowtable import` does: all or nothing, in bounded memory."""
        if isinstance(paths, str | bytes | os.PathLike):
            paths = [paths]
        if isinstance(value_columns, str | bytes):
            value_columns = [value_columns]
        fields = load_fields(mode, on_duplicate) | {
            "format": format,
            "dry_run": dry_run,
            "key_dtype": None if key_dtype is None else dtype_name(key_dtype),
            "value_dtype": None if value_dtype is None else dtype_name(value_dtype),
            "value_shape": None if value_shape is None else shape_of(value_shape),
            "allow_nan": allow_nan,
            "key_column": key_column,
            "value_columns": list(value_columns),
            "skip_lines": skip_lines,
            "decimal_mark": decimal_mark,
            "keys_file": path_bytes(keys_file),
            "tensor": tensor,
            "read_progress": read_progress,
            "store_progress": store_progress,
            "no_header": no_header,
            "allow_extra_rows": allow_extra_rows,
            "token_numbers": None
            if token_numbers is None
            else choice("token_numbers", token_numbers, TokenNumbers),
        }
        files = [path_bytes(path) for path in paths]
        used, table, rows_read, rows = _core.import_files(
            self._core, (container, name, False), files, fields
        )
        return ImportResult(used, report(TableOptions, table), rows_read, rows)

    def import_arrow(
        self,
        name: Text,
        data: Any,
        *,
        container: Text = "",
        key_column: str = "key",
        value_column: str = "value",
        mode: LoadMode = "create",
        on_duplicate: OnDuplicate = "error",
        **definition: Unpack[Definition],
    ) -> int:
        """Loads an Arrow table, batch or stream, and returns how many rows it has.

        What the definition leaves out comes from the table merged into, or else
        from the columns. A table that is replaced keeps its expiry and other
        settings. All or nothing, in bounded memory.
        """
        from . import _arrow

        schema, batches = _arrow.stream(data, key_column, value_column)
        given: Any = schema
        if mode != "create":
            with contextlib.suppress(NotFoundError):
                given = self._definition_of(name, container)
        if mode == "replace":
            old_type = _type_of(given)
            given = given | schema
            # Attributes, such as TensorFlow's reserved keys, speak of the old type.
            if _type_of(given | definition) != old_type:
                given.pop("attributes", None)
        with self.load(
            name,
            container=container,
            mode=mode,
            on_duplicate=on_duplicate,
            **(given | definition),
        ) as loader:
            columns = loader._keys, loader._values
            for batch in batches:
                loader.add(*_arrow.rows(columns, batch, key_column, value_column))
            return loader.finish()

    def import_parquet(
        self,
        name: Text,
        path: Path,
        *,
        key_column: str = "key",
        value_column: str = "value",
        **options: Any,
    ) -> int:
        """`import_arrow`, with its options, of a Parquet file or a folder of parts."""
        from . import _parquet

        with _parquet.read(path, key_column, value_column) as data:
            return self.import_arrow(
                name, data, key_column=key_column, value_column=value_column, **options
            )


def open(
    path: Path,
    *,
    mode: OpenMode = "create_if_missing",
    durability: Durability = "power_loss",
    memory_budget: int | None = None,
    max_journal_bytes: int | None = None,
    snapshots: AutoSnapshots | None = None,
    clock: ManualClock | None = None,
    feed_interval: Duration | None = None,
    feed_folder: Path | None = None,
    feed_tables: Tables | None = None,
) -> Store:
    """Opens a store, creating its directory but not the parents.

    With `feed_interval` it publishes changes that often, for `follow`: those of
    `feed_tables` or of all, in `feed_folder` or in feed/ in the store.

    If this process has it open already, here or through TensorFlow, the two
    share it. Asking for a stronger durability than it has, for other limits,
    snapshots or feed, or for a clock, is then a FailedPreconditionError.
    """
    snapshots = snapshots or AutoSnapshots()
    # The background writes there later, whatever the working directory is then.
    folder = path_bytes(snapshots.folder)
    fields = {
        "mode": choice("mode", mode, OpenMode),
        "durability": choice("durability", durability, Durability),
        "memory_budget": count("memory_budget", memory_budget or 0),
        "max_journal_bytes": count("max_journal_bytes", max_journal_bytes or 0),
        "snapshots": {
            "interval": seconds(snapshots.interval),
            "changed_bytes": count("changed_bytes", snapshots.changed_bytes),
            "folder": folder and os.path.abspath(folder),
            "deltas_per_chain": count(
                "deltas_per_chain", snapshots.deltas_per_chain, bits=31
            ),
            "chains_kept": count("chains_kept", snapshots.chains_kept, bits=31),
        },
        "clock": clock and clock._core,
        "feed_interval": seconds(feed_interval),
        "feed_folder": absolute(feed_folder),
        "feed_tables": table_names(feed_tables, "feed_tables"),
    }
    _events.start()
    return Store(_core.open_store(path_bytes(path), fields))


def restore(
    snapshot: Path,
    path: Path,
    *,
    tables: Tables | None = None,
    progress: Progress | None = None,
) -> None:
    """Makes a new store from a snapshot. After a failure there is no store."""
    fields = {"tables": table_names(tables), "progress": progress}
    _core.restore_new(path_bytes(snapshot), path_bytes(path), fields)


def recover(
    path: Path,
    *,
    dry_run: bool = False,
    snapshot_folder: Path | None = None,
    snapshot_only: bool = False,
    progress: Progress | None = None,
) -> RecoveryReport:
    """Does what `stowtable recover` does to a damaged store, which must be closed."""
    fields = {
        "dry_run": dry_run,
        "snapshot_folder": path_bytes(snapshot_folder),
        "snapshot_only": snapshot_only,
        "progress": progress,
    }
    return report(RecoveryReport, _core.recover(path_bytes(path), fields))
