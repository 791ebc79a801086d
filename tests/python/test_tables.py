"""Tables, as batches and as mappings; transactions, commits and loaders."""

import random
from collections.abc import MutableMapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import stowtable
from stowtable import FailedPreconditionError, InvalidArgumentError, NotFoundError


def test_agrees_with_a_dict(ints):
    seed = 7
    print("seed", seed)
    rng, model = random.Random(seed), {}
    for _ in range(600):
        key, value = rng.randrange(-8, 8), rng.randrange(100)
        name, *args = rng.choice(
            [
                ("__setitem__", key, value),
                ("get", key, None),
                ("pop", key, None),
                ("setdefault", key, value),
                ("update", [(key, value), (-key, 1)]),
                ("__contains__", key),
            ]
        )
        assert getattr(ints, name)(*args) == getattr(model, name)(*args)
        assert len(ints) == len(model)
    assert list(ints.items()) == sorted(model.items()) and ints == model
    assert ints != {**model, min(model): -1}
    assert sorted(ints.values()) == sorted(model.values())
    assert ints.popitem() == min(model.items())
    ints.clear()
    assert isinstance(ints, MutableMapping) and not ints


def test_absent_and_impossible_keys(ints):
    ints[1] = 10
    for key in 2, "1", 2**70, [1], None:
        assert key not in ints
        with pytest.raises(KeyError):
            ints[key]
        with pytest.raises(KeyError):
            del ints[key]
    with pytest.raises(InvalidArgumentError, match="one key"):
        ints[[1, 2]] = [1, 2]


def test_a_number_is_no_string_key(store):
    table = store.table("t", key_dtype=str)
    assert 5 not in table and table.get(None) is None


def test_vector_keys_are_tuples(store):
    table = store.table("t", key_dtype=str, key_shape=2, value_shape=2)
    table["a", "b"] = [1, 2]
    assert list(table) == [("a", "b")] and table == {("a", "b"): [1, 2]}
    assert [1, 2] in table.values() and [2, 1] not in table.values()


def test_read_modify_write(store, ints):
    ints.accumulate([1, 1, 2], [5, 6, 7])
    ints.accumulate([[2], [3]], 1)
    got, found = ints.find_or_insert([3, 4, 4], [0, 40, 41], return_found=True)
    assert (got.tolist(), found.tolist()) == ([1, 40, 40], [True, False, True])
    assert ints == {1: 11, 2: 8, 3: 1, 4: 40}
    words = store.table("words", key_dtype=str, value_dtype="int64")
    assert words.assign_ids([["b", "a"], ["b", "c"]]).tolist() == [[0, 1], [0, 2]]


def test_a_cursor_stays_at_its_instant(ints):
    keys = np.arange(300_000)
    ints.replace(keys[::-1], -keys[::-1])
    cursor = ints.batches()
    ints.clear()
    batches = list(cursor)
    assert cursor.rows == len(keys) and len(batches) > 1
    assert np.array_equal(np.concatenate([values for _, values in batches]), -keys)


def test_a_transaction_commits_or_changes_nothing(store, ints):
    other = store.table("other", value_dtype="int64")
    other[5] = 50
    kept = []

    def edit(transaction):
        kept.append(transaction)
        transaction.insert([1, 2], [other[5], 20])
        transaction.remove(2)
        return transaction.find([1, 2], -1).tolist(), 1 in ints

    assert ints.transact(edit) == ([50, -1], False)
    with pytest.raises(FailedPreconditionError):
        kept[0].insert(3, 3)
    with pytest.raises(ZeroDivisionError):
        ints.transact(lambda transaction: (transaction.remove(1), 1 / 0))
    for deadlock in ints.clear, store.close, lambda: other.insert(1, 1):
        with pytest.raises(FailedPreconditionError, match="inside a transaction"):
            ints.transact(lambda _, call=deadlock: call())
    assert ints == {1: 50}
    first, second = (ints.transact(lambda t: t.take_ids(3)) for _ in range(2))
    assert len(first) == 3 and second.start == first.stop


def test_threads_lose_no_update(ints):
    def work(_):
        for _ in range(50):
            ints.transact(lambda t: t.insert(0, t.find(0) + 1))
            ints.accumulate(0, 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert ints[0] == 400


def test_a_commit_is_all_or_nothing(store, ints):
    words = store.table("words", key_dtype=str, value_dtype=str)
    keys = np.array([1, 2])
    with store.commit() as commit:
        commit.insert(ints, keys, [10, 20]).remove(ints, 2).accumulate(ints, 1, 1)
        commit.insert(words, "a", "b")
        keys[:] = 0
        assert not ints
    with pytest.raises(ZeroDivisionError), store.commit() as commit:
        commit.insert(ints, 5, 5).remove(words, str(1 / 0))
    with pytest.raises(InvalidArgumentError), store.commit() as commit:
        commit.remove(ints, 1).accumulate(words, "a", "c")
    assert ints == {1: 11} and words == {"a": "b"}


def test_a_load_shows_only_when_finished(store):
    with store.load("t", value_dtype="int8", attributes={"a": "b"}) as loader:
        loader.add([2, 1], [20, 10])
        assert store.tables() == []
    table = store.table("t")
    assert loader.rows == 2 and table == {1: 10, 2: 20}
    with pytest.raises(FailedPreconditionError):
        loader.add(3, 3)
    with pytest.raises(ZeroDivisionError), store.load("t", mode="replace") as loader:
        loader.add(3, 3)
        loader.add(4, 1 / 0)
    with pytest.raises(InvalidArgumentError, match="line 40"):
        with store.load("t", mode="merge", place_name="line") as loader:
            loader.add([5, 5], [1, 2], places=[30, 40])
    with store.load("t", mode="replace", dry_run=True) as loader:
        loader.add(6, 6)
    with store.load("t", mode="merge", on_duplicate="last") as loader:
        loader.add([2, 2], [21, 22])
    assert table == {1: 10, 2: 22} and store.table("t").attributes == {"a": "b"}


def test_definitions(store):
    name = b"\xff/\0"
    table = store.table(
        name,
        container="c",
        key_dtype=np.int32,
        value_shape=[2, 1],
        time_to_live=timedelta(days=1),
        attributes={"a": b"\xff"},
    )
    (info,) = store.tables()
    assert info == table.info() and (info.rows, info.last_write) == (0, None)
    assert (info.key_dtype, info.value_shape) == ("int32", (2, 1))
    assert (info.time_to_live.days, info.attributes) == (1, {"a": "\udcff"})
    assert store.table(info.name, container="c").options == table.options
    assert repr(table).endswith("in 'c': int32 -> float32[2, 1]>")

    with pytest.raises(ValueError, match="int32"):
        store.table(name, container="c", key_dtype="int64")
    with pytest.raises(FileExistsError):
        store.table(name, container="c", mode="must_be_new")
    with pytest.raises(LookupError):
        store.table(name)
    with pytest.raises(TypeError, match="value_dtpye"):
        store.table("u", value_dtpye="int8")
    with pytest.raises(ValueError, match="must_exist"):
        store.table("u", mode="exists")


def test_a_dropped_table_is_not_an_empty_one(store, ints):
    other = store.table("other", container="c", value_dtype=bool)
    private = store.private_table(value_dtype=str)
    store.drop_table("ints")
    store.reset_container("c")
    for table in ints, other:
        with pytest.raises(NotFoundError):
            table.get(1)
    private[1] = "one"
    assert private == {1: "one"} and store.tables() == []


def test_rows_expire_by_the_clock(tmp_path):
    clock = stowtable.ManualClock(datetime(2030, 1, 1, tzinfo=UTC))
    with stowtable.open(tmp_path, clock=clock) as store:
        table = store.table("t", time_to_live=60)
        table[1] = 1
        clock.advance(50)
        table[2] = 2
        assert table.info().last_write == clock.now()
        clock.advance(timedelta(seconds=20))
        store.compact()
        assert list(table) == [2]


def test_stats(store, ints):
    ints.insert([1, 2], [1, 2])
    ints.wait_until_warm()
    hits = ints.stats().hits
    ints.find([1, 2, 3])
    stats = store.stats()
    (table,) = stats.tables
    assert (table.name, table.rows, table.hits - hits, table.warm) == (
        "ints",
        2,
        3,
        True,
    )
    assert stats.write_error is None and stats.last_snapshot_age is None
    assert table.write_misses == 0 and table.write_miss_time.total_seconds() == 0
    assert 'table="ints"' in store.prometheus_text()
