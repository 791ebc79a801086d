"""Tables and views that are sent to other processes."""

import copy
import multiprocessing
import operator
import pickle
from pathlib import Path

import pytest

import stowtable


def copied(thing):
    return pickle.loads(pickle.dumps(thing))


def mappings_of(path):
    return Path("/proc/self/maps").read_text().count(str(path))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_reads_snapshots_and_followers(
    tmp_path, monkeypatch, eventually, method
):
    def in_worker(table, key):
        return pool.apply_async(operator.getitem, (table, key)).get(60)

    monkeypatch.chdir(tmp_path)
    with stowtable.open("data", feed_interval=0.02) as store:
        live = store.table("t", container="c", value_dtype=str)
        live[1] = "old"
        store.write_snapshot("a.stow")
        store.write_snapshot("b.stow")
        frozen, doomed, followed = (
            view.table("t", container="c")
            for view in (
                stowtable.open_snapshot("a.stow"),
                stowtable.open_snapshot("b.stow"),
                stowtable.follow("data"),
            )
        )
        monkeypatch.chdir("data")
        live[1] = "other"
        store.write_snapshot("a.stow")
        store.write_snapshot("../b.stow")
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert in_worker(frozen, 1) == "old"
            assert in_worker(frozen.as_bytes(), 1) == b"old"
            # The error reaches the caller, and the worker lives on.
            with pytest.raises(stowtable.NotFoundError, match="b.stow.*no longer"):
                in_worker(doomed, 1)
            for value in "abc":
                live[1] = value
                eventually(lambda: followed[1] == live[1])
                assert in_worker(followed, 1) == value


def test_unsigned_keys_reach_a_copy_of_a_follower(tmp_path, eventually):
    with stowtable.open(tmp_path, feed_interval=0.02) as store:
        live = store.table("t", key_dtype="uint64")
        live.insert([2**64 - 1, 0], [1, 2])
        view = stowtable.follow(tmp_path)
        eventually(lambda: view.tables() and len(view.table("t")) == 2)
        followed = copied(view.table("t"))
        live[2**63] = 3
        eventually(lambda: 2**63 in followed)
        assert list(followed.items()) == [(0, 2), (2**63, 3), (2**64 - 1, 1)]


def test_a_forked_child_goes_on_following(python):
    result = python("""
        import os, signal, time
        live = stowtable.open("data", feed_interval=0.02).table("t", value_dtype=str)
        followed = stowtable.follow("data").table("t")
        if os.fork() == 0:
            signal.alarm(60)
            while 1 not in followed:
                time.sleep(0.01)
            os._exit(7)
        live[1] = "new"
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert result.stdout == "7\n", result.stderr


def test_copies_share_one_opening(store, ints, tmp_path, monkeypatch):
    ints[1] = 10
    store.write_backup(tmp_path / "chain")
    tables = [
        opener(tmp_path / "chain").table("ints")
        for opener in (stowtable.open_snapshot, stowtable.follow)
    ]
    opened = []
    for name in "open_view", "follow":
        real = getattr(stowtable._core, name)
        monkeypatch.setattr(
            stowtable._core, name, lambda p, real=real: opened.append(p) or real(p)
        )
    assert all(copied(copied(table))[1] == 10 for table in tables * 50)
    assert len(opened) == 2


def test_a_feed_that_has_moved(tmp_path):
    for name in "ab":
        feed = {"feed_interval": 0.02, "feed_folder": tmp_path / name}
        with stowtable.open(tmp_path / "data", **feed) as store:
            store.table("t", value_dtype=str)[1] = name
        assert copied(stowtable.follow(store.path).table("t")) == {1: name}


def test_a_followed_folder_that_is_rolled_back(store, ints, tmp_path):
    def copy_of_follower():
        return copied(stowtable.follow(link).table("ints"))

    link = tmp_path / "current"
    for number, folder in enumerate("abb"):
        ints[1] = number
        newest = store.write_backup(tmp_path / folder)
    link.symlink_to("b")
    assert copy_of_follower() == {1: 2}
    Path(newest.path).unlink()
    assert copy_of_follower() == {1: 1}
    link.unlink()
    link.symlink_to("a")
    table = copy_of_follower()
    assert table == {1: 0}
    link.unlink()
    with pytest.raises(stowtable.NotFoundError, match="nothing to follow"):
        copied(table)[1]


def test_a_replaced_file_is_not_kept_for_ever(store, ints, tmp_path):
    path = tmp_path / "a.stow"
    for number in range(5):
        ints[1] = number
        store.write_snapshot(path)
        assert copied(stowtable.open_snapshot(path).table("ints")) == {1: number}
    assert mappings_of(path) > 0 and mappings_of(f"{path} (deleted)") == 0


def test_a_folders_view_comes_back_where_it_was(store, ints, tmp_path):
    ints[1] = 1
    store.write_backup(tmp_path / "chain")
    view = stowtable.open_snapshot(tmp_path / "chain")
    table = view.table("ints")
    ints[1] = 2
    store.write_backup(tmp_path / "chain")
    first = copied(view)
    assert view.refresh() and not first.refresh()
    assert first.table("ints") == {1: 1} and copied(table) == {1: 2}
    first.close()
    with pytest.raises(stowtable.FailedPreconditionError, match="closed"):
        pickle.dumps(first)


def test_a_link_that_has_moved_on(store, ints, tmp_path):
    link, tables = tmp_path / "current.stow", []
    for number in range(2):
        ints[1] = number
        store.write_snapshot(tmp_path / f"{number}.stow")
        link.unlink(missing_ok=True)
        link.symlink_to(f"{number}.stow")
        tables.append(stowtable.open_snapshot(link).table("ints"))
    assert [table[1] for table in copied(tables)] == [0, 1]


def test_a_copy_fails_in_use_until_its_file_comes(store, ints, tmp_path):
    ints[1] = 10
    path = tmp_path / "a.stow"
    store.write_snapshot(path)
    view = stowtable.open_snapshot(path)
    path.rename(tmp_path / "away")
    view, table = copied(copied([view, view.table("ints")]))
    for use in view.tables, table.export, lambda: table.name, lambda: 1 in table:
        with pytest.raises(stowtable.NotFoundError, match="a.stow"):
            use()
    (tmp_path / "away").rename(path)
    assert table == view.table("ints") == {1: 10} and type(table) is stowtable.Table


def test_what_cannot_be_pickled_says_what_to_use(store, ints):
    ints[1] = 10
    views = store.view(), stowtable.open_snapshot(store.path)
    for thing in store, ints, *views, *(view.table("ints") for view in views):
        with pytest.raises(TypeError, match=r"store.*stowtable\.follow"):
            pickle.dumps(thing)
    with pytest.raises(TypeError, match="parts="):
        pickle.dumps(ints.batches())
    for owner in store, *views:
        assert copy.copy(copy.copy(owner).table("ints")) == {1: 10}
