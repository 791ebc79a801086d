"""Snapshots, views, restoring, comparing and recovering."""

import shutil
import time

import numpy as np
import pytest

import stowtable


def test_snapshots_and_deltas(store, ints, tmp_path):
    folder = tmp_path / "chain"
    folder.mkdir()
    ints.update({1: 10, 2: 20})
    full = store.write_snapshot(folder / "a.stow", label="monday")
    assert (full.label, full.bytes) == ("monday", (folder / "a.stow").stat().st_size)
    view = stowtable.open_snapshot(folder)
    table = view.table("ints")
    del ints[1]
    delta = store.write_snapshot(folder / "b.stow", base=folder / "a.stow")
    assert delta.parent_id == full.id and table == {1: 10, 2: 20}
    assert view.refresh() and table == {2: 20}
    assert [info.id for info in view.snapshots()] == [full.id, delta.id]
    assert view.write_snapshot(tmp_path / "merged.stow").id == delta.id
    view.verify()
    with pytest.raises(stowtable.FailedPreconditionError):
        table[3] = 3
    view.close()
    with pytest.raises(stowtable.FailedPreconditionError, match="closed"):
        view.tables()


def test_restoring(store, ints, tmp_path):
    path = tmp_path / "a.stow"
    other = store.table("other", container="c", value_dtype="int64")
    ints[1] = other[1] = 1
    store.write_snapshot(path)
    ints[1] = other[1] = 2
    store.restore(path, tables=[("c", "other")])
    assert (ints[1], other[1]) == (2, 1)
    with pytest.raises(ValueError, match="empty"):
        store.restore(path, tables=[])
    stowtable.restore(path, tmp_path / "new", tables=["ints"])
    with stowtable.open(tmp_path / "new", mode="must_exist") as new:
        assert [(info.name, info.rows) for info in new.tables()] == [("ints", 1)]


def test_diff(store):
    table = store.table("t", key_dtype=str)
    table.update(a=1, b=2, c=3)
    before = store.view()
    table.replace(["a", "b", "d"], [1.001, 5, 4])
    (found,) = stowtable.diff(before, store.path, tolerance=0.01, max_keys=2)
    assert (found.name, found.kind) == ("t", "rows_differ")
    assert (found.same, found.changed, found.only_left, found.only_right) == (
        1,
        1,
        1,
        1,
    )
    assert found.first_keys == [("b", "changed"), ("c", "only_left")]


def test_resharding(store, ints, tmp_path):
    keys = np.arange(100)
    ints.insert(keys, keys)
    owners = stowtable.shard_of(keys, 3)
    files = stowtable.reshard([store.view()], 3, tmp_path / "shards")
    held = [list(stowtable.open_snapshot(file.path).table("ints")) for file in files]
    assert held == [keys[owners == shard].tolist() for shard in range(3)]
    assert stowtable.shard_of([["a", b"b"]], 3, key_shape=2).shape == (1,)


def test_progress_can_cancel_or_raise(store, ints, tmp_path):
    ints.insert(np.arange(20_000), np.arange(20_000))
    path, calls = tmp_path / "a.stow", []
    with pytest.raises(stowtable.CancelledError):
        store.write_snapshot(path, progress=lambda done, total: False)
    with pytest.raises(ZeroDivisionError):
        store.write_snapshot(path, progress=lambda done, total: 1 / 0)
    assert not path.exists()
    store.write_snapshot(path, progress=lambda *call: calls.append(call))
    assert calls == sorted(calls) and calls[-1][1] == 20_000


def test_a_damaged_snapshot(store, ints, tmp_path):
    ints.insert(np.arange(5000), np.arange(5000))
    path = tmp_path / "a.stow"
    store.write_snapshot(path)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(stowtable.DataLossError):
        stowtable.open_snapshot(path).verify()
    with pytest.raises(stowtable.DataLossError):
        list(stowtable.open_snapshot(path).table("ints"))


def test_recovering_from_an_automatic_snapshot(tmp_path):
    path = tmp_path / "store"
    with stowtable.open(path) as store:
        store.table("t", value_dtype=str)[1] = "one"
    with stowtable.open(
        path, snapshots=stowtable.AutoSnapshots(interval=0.01)
    ) as store:
        deadline = time.monotonic() + 60
        while store.stats().last_snapshot_age is None:
            assert time.monotonic() < deadline
            time.sleep(0.02)
    assert not stowtable.recover(path).needed
    shutil.rmtree(path / "db")
    with pytest.raises(stowtable.DataLossError):
        stowtable.open(path)
    (table,) = stowtable.recover(path).tables
    assert (table.name, table.source, table.rows) == ("t", "snapshot", 1)
    assert stowtable.open(path).table("t") == {1: "one"}
