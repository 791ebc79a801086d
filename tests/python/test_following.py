"""Reading a running store from outside: views, feeds and the pre-fork example."""

import http.client
import json
import os
import signal
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

import stowtable

EXAMPLE = Path(__file__).parents[2] / "examples/python/prefork_server.py"


def test_a_view_beside_a_writer(store, ints, python):
    ints[1] = 10
    result = python("print(stowtable.open_snapshot('store').table('ints')[1])")
    assert (result.stdout, result.stderr) == ("10\n", "")
    view = stowtable.open_snapshot(store.path)
    ints[1] = 11
    store.compact()
    store.close()
    assert view.table("ints") == {1: 10}
    assert timedelta(0) < view.age() < view.age() < timedelta(minutes=5)


def test_a_follower_outlasts_the_writer(tmp_path, monkeypatch, eventually):
    monkeypatch.chdir(tmp_path)
    with stowtable.open("data", feed_interval=0.02) as store:
        users = store.table("users", value_dtype="int64")
        view = stowtable.follow("data")
        followed = view.table("users")
        monkeypatch.chdir("/")
        users[1] = 10
        eventually(lambda: followed == {1: 10})
        store.alter_table("users", attributes={"model": "b"})
        eventually(lambda: followed.attributes == {"model": "b"})
        stats = store.stats()
        assert stats.feed_bytes_written > 0 and stats.feed_lag > timedelta(0)
        with pytest.raises(stowtable.FailedPreconditionError):
            followed[2] = 20
    eventually(lambda: view.age() > timedelta(seconds=0.2))
    with stowtable.open(store.path, feed_interval=timedelta(seconds=0.02)) as store:
        store.table("users")[1] = 11
        eventually(lambda: followed[1] == 11 and view.age() < timedelta(seconds=0.2))


def test_the_feeds_folder_and_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    feed = {"feed_folder": "out", "feed_tables": ["a", ("c", "b")]}
    with stowtable.open("data", feed_interval=0.02, **feed) as store:
        monkeypatch.chdir("data")
        for container, name in ("", "a"), ("c", "b"), ("", "secret"):
            store.table(name, container=container, value_dtype="int64")[1] = 1
    tables = stowtable.follow(tmp_path / "out").tables()
    assert sorted((table.name, table.rows) for table in tables) == [("a", 1), ("b", 1)]


def test_what_cannot_be_followed_or_fed(store, tmp_path):
    with pytest.raises(stowtable.FailedPreconditionError, match="feed_interval"):
        stowtable.follow(store.path)
    with pytest.raises(FileNotFoundError):
        stowtable.follow(tmp_path / "absent")
    with pytest.raises(ValueError, match="empty"):
        stowtable.follow("")
    with pytest.raises(ValueError, match="feed_interval"):
        stowtable.open(tmp_path / "other", feed_interval=-1)
    with pytest.raises(ValueError, match="feed_tables is empty"):
        stowtable.open(tmp_path / "other", feed_interval=1, feed_tables=[])


def test_a_second_opener_gets_the_feed_that_it_asks_for(tmp_path):
    path = tmp_path / "data"
    feed = {"feed_interval": 0.2, "feed_tables": ["a", "b"]}
    with stowtable.open(path, **feed):
        respelled = {
            "feed_folder": path / "feed",
            "feed_tables": ["b", ("localhost", "a")],
        }
        for same in {}, feed, feed | respelled:
            stowtable.open(path, **same).close()
        other = {"feed_interval": 1, "feed_folder": tmp_path, "feed_tables": None}
        for option, value in other.items():
            with pytest.raises(stowtable.FailedPreconditionError, match=option):
                stowtable.open(path, **feed | {option: value})
    with stowtable.open(path):
        with pytest.raises(stowtable.FailedPreconditionError, match="feed_interval"):
            stowtable.open(path, feed_interval=0.2)


def has_ended(pid):
    """conda-forge's Python has no os.pidfd_open."""
    try:
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_prefork_example(tmp_path, eventually, ending):
    def ask(method, key, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request(method, f"/{key}", body)
        with connection.getresponse() as response:
            return response.status, json.load(response)

    def a_new_worker_has_the_row():
        answer = ask("GET", 7)[1]
        is_new = answer["worker"] not in workers
        return answer["value"] == [0.5, 1, 2, 3] and is_new and answer["worker"]

    command = [sys.executable, EXAMPLE, tmp_path / "data", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        try:
            url = next(line for line in server.stdout if line.startswith("http"))
            port = int(url.rpartition(":")[2])
            assert ask("GET", 7)[0] == 404
            assert ask("GET", "x")[0] == ask("GET", 2**64)[0] == 400
            assert ask("PUT", 7, "[1]")[0] == ask("PUT", 7, "{")[0] == 400
            assert ask("PUT", 7, "9" * 400)[0] == ask("PUT", 7, "[" * 4000)[0] == 400
            assert ask("PUT", 7, "[0.5, 1, 2, 3]")[0] == 200
            # The third can only be one that has replaced another.
            workers = []
            for _ in range(3):
                workers.append(eventually(a_new_worker_has_the_row))
                os.kill(workers[-1], signal.SIGKILL)
                eventually(lambda: has_ended(workers[-1]))
            server.send_signal(ending)
            # The pipe ends only once every worker has.
            output = server.communicate(timeout=60)[0]
        finally:
            server.kill()
    assert "Traceback" not in output
    assert server.returncode == (0 if ending == signal.SIGTERM else -ending)
    assert stowtable.open(tmp_path / "data").table("users")[7][0] == 0.5
