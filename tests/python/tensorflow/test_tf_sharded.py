import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import stowtable.tensorflow as stf
import tensorflow as tf
from tf_support import assert_same_bits, command, mutable, stored


def sharded(store, count, key_dtype=tf.int64, **options):
    return stf.ShardedHashTable(
        *(key_dtype, tf.float32, [0.5, 0.5]),
        store=store,
        shared_name="t",
        devices=["/cpu:0"] * count,
        **options,
    )


def rows(count):
    keys = np.arange(count)
    return keys, np.stack([keys, -keys], -1).astype(np.float32)


@pytest.mark.parametrize(("dtype", "first"), [("int64", 0), ("uint64", 2**63 - 50)])
def test_each_key_is_stored_on_its_own_shard(dtype, first, tmp_path):
    table = sharded(tmp_path / "s{shard}", 3, dtype)
    keys, values = rows(100)
    keys = keys.astype(dtype) + first

    @tf.function
    def insert():
        table.insert(keys, values)

    insert()
    owners = table.shard_of(keys).numpy()
    for index in range(3):
        mine = keys[owners == index].tolist()
        assert mine and list(stored(tmp_path / f"s{index}")) == mine
    find = tf.function(lambda keys: table[keys]).get_concrete_function(
        tf.TensorSpec([None, 5], dtype)
    )
    assert find.structured_outputs.shape.as_list() == [None, 5, 2]
    assert_same_bits(find(keys.reshape(-1, 5)), values.reshape(-1, 5, 2))


def test_a_batch_of_the_wrong_shape_reaches_no_shard(tmp_path):
    table = sharded(tmp_path / "s{shard}", 2)
    keys, values = rows(10)
    for wrong in (values[:9], values[:, :1], values[:, 0]):
        with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
            table.insert(keys, wrong)
    assert table.size() == 0


def test_another_index_or_count_is_refused(tmp_path):
    sharded(tmp_path / "s{shard}", 2)
    mutable(tmp_path / "whole0")
    (tmp_path / "swapped0").symlink_to(tmp_path / "s1")
    where = {"store": tmp_path / "s0", "shared_name": "t"}
    for call, cause in (
        (lambda: sharded(tmp_path / "s{shard}", 3), "0 of 2, not shard 0 of 3"),
        (lambda: sharded(tmp_path / "swapped{shard}", 2), "1 of 2, not shard 0 of 2"),
        (lambda: sharded(tmp_path / "s0", 2), "0 of 2, not shard 1 of 2"),
        (
            lambda: stf.MutableHashTable(tf.int64, tf.float32, [0.0, 0.0], **where),
            "0 of 2, not shard 0 of 1",
        ),
    ):
        with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
            call()
    assert not (tmp_path / "s2").exists()
    with pytest.raises(ValueError, match='"ps" job'):
        stf.ShardedHashTable(tf.int64, tf.int64, 0, **where)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_checkpoint_fits_only_the_same_number_of_shards(count, tmp_path):
    table = sharded(tmp_path / "s{shard}", 4)
    keys, values = rows(100)
    table.insert(keys, values)
    prefix = tf.train.Checkpoint(table=table).write(str(tmp_path / "ckpt"))
    same = sharded(tmp_path / "same{shard}", 4)
    tf.train.Checkpoint(table=same).read(prefix).assert_consumed()
    assert_same_bits(same.lookup(keys), values)

    def restore(policy):
        other = sharded(tmp_path / "other{shard}", count, on_import=policy)
        tf.train.Checkpoint(table=other).read(prefix).expect_partial()

    with pytest.raises(tf.errors.InvalidArgumentError, match="reshard"):
        restore("keep")
    other = sharded(tmp_path / "other{shard}", count)
    assert other.size() == 0
    other.insert(*rows(200))
    with pytest.raises(tf.errors.InvalidArgumentError, match="reshard"):
        restore("replace")
    restore("keep")
    assert other.size() == 200


@pytest.mark.parametrize("policy", ["refuse", "keep"])
def test_a_saved_model_holds_every_shard(policy, tmp_path):
    model = tf.Module()
    model.table = table = sharded(tmp_path / "s{shard}", 2, on_import=policy)
    model.find = tf.function(
        lambda keys: table[keys], input_signature=[tf.TensorSpec([None], tf.int64)]
    )
    keys, values = rows(20)
    table.insert(keys, values)
    tf.saved_model.save(model, str(tmp_path / "model"))
    loaded = stf.load_saved_model(tmp_path / "model", store=tmp_path / "m{shard}")
    assert_same_bits(loaded.find(keys), values)


def test_a_shard_refuses_the_rows_of_another(tmp_path):
    table = sharded(tmp_path / "s{shard}", 2)
    with pytest.raises(tf.errors.InvalidArgumentError, match="belongs to shard 1"):
        table.shards[0].insert(*rows(20))
    assert table.size() == 0


def free_addresses(count):
    with contextlib.ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            for _ in range(count)
        ]
        return [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]


@pytest.fixture
def start():
    """Starts a task of one cluster. Tasks die with the test, or if it hangs."""
    *servers, worker = free_addresses(3)
    cluster = json.dumps({"ps": servers, "worker": [worker]})
    script = Path(__file__).with_name("cluster_task.py")
    tasks = []

    def start_task(*words):
        tasks.append(
            subprocess.Popen(
                [sys.executable, script, cluster, *map(str, words)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | {"no_grpc_proxy": "127.0.0.1,localhost"},
            )
        )
        return tasks[-1]

    def kill_all():
        for task in tasks:
            task.kill()

    watchdog = threading.Timer(300, kill_all)
    watchdog.start()
    yield start_task
    watchdog.cancel()
    kill_all()
    for task in tasks:
        task.communicate()


def kill(task):
    task.kill()
    task.wait()


def ask(task, line):
    print(line, file=task.stdin, flush=True)
    return task.stdout.readline().strip()


def test_a_killed_server_comes_back_with_every_acknowledged_row(start, tmp_path):
    store = tmp_path / "s{shard}"
    servers = [start("ps", 0), start("ps", 1)]
    writer = start("write", store)
    lines = [writer.stdout.readline() for _ in range(30)]
    kill(servers[1])
    # TensorFlow asks for a new coordinator when a parameter server is lost.
    kill(writer)
    acknowledged = int([*lines, *writer.stdout][-1])

    servers[1] = start("ps", 1)
    reader = start("read", store)
    assert ask(reader, acknowledged) == str(acknowledged)
    assert ask(reader, tmp_path / "model") == "saved"
    for task in (reader, *servers):
        kill(task)

    old = [tmp_path / f"old{index}.stow" for index in range(2)]
    for index, snapshot in enumerate(old):
        assert command("snapshot", tmp_path / f"s{index}", snapshot).returncode == 0
    result = command("reshard", *old, "--shards", 3, "--into", tmp_path / "new")
    assert result.returncode == 0, result.stderr
    for index in range(3):
        snapshot = tmp_path / "new" / f"shard-{index}.stow"
        assert command("restore", snapshot, tmp_path / f"n{index}").returncode == 0
    table = sharded(tmp_path / "n{shard}", 3)
    keys, values = rows(acknowledged)
    assert_same_bits(table.lookup(keys), values)
    assert table.size() == sum(len(stored(snapshot)) for snapshot in old)

    # The model that the cluster saved loads on one machine.
    stf.load_saved_model(tmp_path / "model", store=tmp_path / "m{shard}")
    assert [stored(tmp_path / f"m{i}") for i in range(2)] == [stored(s) for s in old]
