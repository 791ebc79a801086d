"""Looking after a store: its tables' names and definitions, backups and figures."""

import os
import signal
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

import stowtable


def test_renaming(store, ints):
    ints[1] = 10
    other = store.table("other", container="c", value_dtype="int64")
    store.rename_table("ints", "new")
    with pytest.raises(stowtable.NotFoundError):
        ints.find(1)
    assert ints.name == ints.options.name == "ints"
    with pytest.raises(stowtable.NotFoundError):
        store.rename_table("ints", "newer")
    with pytest.raises(FileExistsError):
        store.rename_table("new", "other", new_container="c")
    store.rename_table("new", "other", new_container="c", replace=True)
    assert other == {1: 10}
    store.rename_table("other", "last", container="c")
    assert [(table.container, table.name) for table in store.tables()] == [
        ("c", "last")
    ]


def test_copying(store):
    table = store.table("t", value_dtype="int64", attributes={"a": "b"})
    table.insert(np.arange(1000), np.arange(1000))
    with pytest.raises(stowtable.CancelledError):
        store.copy_table("t", "copy", progress=lambda done, total: False)
    calls = []
    store.copy_table("t", "copy", progress=lambda *call: calls.append(call))
    table[0] = -1
    copy = store.table("copy")
    assert (len(copy), copy[0], copy.attributes) == (1000, 0, {"a": "b"})
    assert calls[-1][1] == 1000
    with pytest.raises(FileExistsError):
        store.copy_table("t", "copy")
    store.copy_table("t", "copy", replace=True)
    assert copy[0] == -1


def test_altering_shows_in_every_handle(tmp_path):
    clock = stowtable.ManualClock()
    with stowtable.open(tmp_path, clock=clock) as store:
        table = store.table("t", time_to_live=100, attributes={"a": "1", "b": "2"})
        table[1] = 1
        clock.advance(50)
        table[2] = 2
        again = store.table("t", attributes={"a": "ignored"})
        assert again.attributes == {"a": "1", "b": "2"}

        store.alter_table("t", attributes={"a": None, "c": b"\xff"})
        assert table.attributes == again.attributes == {"b": "2", "c": "\udcff"}
        assert table.options.time_to_live == timedelta(seconds=100)
        assert table.transact(lambda _: table.attributes) == table.attributes
        store.alter_table("t", time_to_live=timedelta(seconds=20))
        assert table.options.time_to_live == timedelta(seconds=20)
        store.compact()
        assert table == {2: 2}
        store.alter_table("t", time_to_live=None)
        clock.advance(1000)
        store.compact()
        assert table == {2: 2} and table.options.time_to_live is None

        with pytest.raises(ValueError, match="time_to_live"):
            store.alter_table("t", time_to_live=-1)
        with pytest.raises(TypeError, match="int"):
            store.alter_table("t", attributes={"a": 1})
        with pytest.raises(stowtable.NotFoundError):
            store.alter_table("absent", attributes={"a": "b"})
    assert table.attributes == {"b": "2", "c": "\udcff"}


def test_backups(store, ints, tmp_path):
    folder, files = tmp_path / "backups", []
    for number in range(5):
        ints[1] = number
        source = store if number % 2 else stowtable.open_snapshot(store.path)
        files.append(source.write_backup(folder, chains_kept=2, deltas_per_chain=1))
    assert [bool(file.parent_id) for file in files] == [0, 1, 0, 1, 0]
    assert [os.path.exists(file.path) for file in files] == [0, 0, 1, 1, 1]
    assert stowtable.open_snapshot(folder).table("ints") == {1: 4}

    store.table("other", value_dtype=str)
    file = store.write_backup(tmp_path / "some", tables=["ints"], label="one")
    assert (file.label, file.whole_store) == ("one", False)
    with pytest.raises(stowtable.CancelledError):
        store.write_backup(folder, progress=lambda done, total: False)
    with pytest.raises(ValueError, match="chains_kept"):
        store.write_backup(folder, chains_kept=-1)


def test_compact_reports_and_can_be_stopped(store, ints):
    ints.insert(np.arange(20_000), np.arange(20_000))
    with pytest.raises(stowtable.CancelledError):
        store.compact(progress=lambda done, total: False)
    with pytest.raises(ZeroDivisionError):
        store.compact(progress=lambda done, total: 1 / 0)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            store.compact(progress=lambda *_: os.kill(os.getpid(), signal.SIGINT))
    finally:
        signal.signal(signal.SIGINT, handler)
    calls = []
    store.compact(progress=lambda *call: calls.append(call))
    assert calls == sorted(calls) and calls[-1][0] == calls[-1][1] >= 20_000
    assert len(ints) == 20_000 and ints.stats().journal_bytes == 0


WRITES = {
    "insert": lambda s, t, key, **how: t.insert(key, 1, **how),
    "remove": lambda s, t, key, **how: t.remove(-key, **how),
    "accumulate": lambda s, t, key, **how: t.accumulate(key, 1, **how),
    "find_or_insert": lambda s, t, key, **how: t.find_or_insert(key, **how),
    "transact": lambda s, t, key, **how: t.transact(lambda r: r.insert(key, 1), **how),
    "commit": lambda s, t, key, **how: s.commit(**how).insert(t, key, 1).apply(),
    "insert_arrow": lambda s, t, key, **how: t.insert_arrow(
        pa.table({"key": [key], "value": [1]}), **how
    ),
}


@pytest.mark.parametrize("usual", ["power_loss", "process_crash"])
def test_durability_for_one_write(tmp_path, usual):
    with stowtable.open(tmp_path, durability=usual) as store:
        table = store.table("t", value_dtype="int64")
        table.insert(np.arange(-100, 0), np.arange(100))
        keys = iter(range(1, 100))
        for name, write in WRITES.items():
            for durability in None, "power_loss", "process_crash":
                before = store.stats().syncs
                write(store, table, next(keys), durability=durability)
                synced = store.stats().syncs > before
                assert synced == ((durability or usual) == "power_loss"), name
            with pytest.raises(ValueError, match="durability"):
                write(store, table, 1, durability="safe")
        before = store.stats().syncs
        table.assign_ids(1000, durability="process_crash")
        assert store.stats().syncs > before


def test_latency_histograms(store, ints):
    assert store.stats().find_latency.quantile(0.99) == timedelta(0)
    for key in range(10):
        ints.insert(key, key, durability="power_loss")
        ints.find([key, key])
    stats = store.stats()
    assert stats.find_latency.count == stats.write_latency.count == 10
    assert stats.sync_latency.count >= 10
    assert (stats.feed_lag, stats.feed_bytes_written) == (timedelta(0), 0)
    writes = stats.write_latency
    assert writes.upper_bounds[0] == timedelta(microseconds=1)
    assert writes.upper_bounds[-1] == timedelta.max
    assert timedelta(0) < writes.sum <= 10 * writes.quantile(1)


def test_quantiles():
    histogram = stowtable.LatencyHistogram((1, 2, 4, 8), (0, 98, 1, 1))
    shares = 0, 0.5, 0.98, 0.99, 1
    assert [histogram.quantile(share) for share in shares] == [2, 2, 2, 4, 8]
    with pytest.raises(ValueError, match="share"):
        histogram.quantile(99)
