"""Sharing and closing stores, the GIL, signals, fork() and exit."""

import ctypes
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import stowtable

# Succeeds only if no other process has the store.
OPEN = "stowtable.open('store', mode='must_exist')"


def test_openers_share_a_store_until_the_last_closes(tmp_path, python):
    first = stowtable.open(tmp_path / "store")
    second = stowtable.open(f"{tmp_path}/store/../store/")
    table = first.table("t", value_dtype="int64")
    table[1] = 1
    first.close()
    first.close()
    with pytest.raises(stowtable.FailedPreconditionError, match="closed"):
        table[1]
    assert first.closed and second.table("t") == {1: 1}
    assert "UnavailableError" in python(OPEN).stderr
    second.close()
    assert python(OPEN).returncode == 0


def test_a_table_keeps_its_store_open(tmp_path, python):
    table = stowtable.open(tmp_path / "store").table("t", value_dtype="int64")
    table[1] = 1
    del table
    assert python(OPEN).returncode == 0


def test_native_code_finds_the_same_store(tmp_path):
    library = ctypes.CDLL("libstowtable_c.so.1")
    library.stowtable_store_open.restype = ctypes.c_void_p
    library.stowtable_store_close.restype = ctypes.c_void_p
    handle = ctypes.c_void_p()
    with stowtable.open(tmp_path):
        error = library.stowtable_store_open(
            bytes(tmp_path), None, ctypes.byref(handle)
        )
        assert error is None and library.stowtable_store_close(handle) is None


def test_the_module_exports_only_the_c_interface():
    command = ["nm", "-D", "--defined-only", "-j", stowtable.get_library()]
    names = subprocess.check_output(command, text=True).lower().split()
    others = [name.split("@")[0] for name in names if not name.startswith("stowtable_")]
    assert others == ["pyinit__core"]


def test_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FileNotFoundError):
        stowtable.open("absent", mode="must_exist")
    for path in "", "a\0b":
        with pytest.raises(ValueError):
            stowtable.open(path)
    with stowtable.open(b"\xff") as store:
        monkeypatch.chdir("/")
        store.table("t", value_dtype="int64")[1] = 1
        store.compact()
    assert stowtable.open_snapshot(store.path).table("t") == {1: 1}
    assert [path.name for path in tmp_path.iterdir()] == ["\udcff"]


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("pass", 0),
        ("raise SystemExit(3)", 3),
        ("os._exit(0)", 0),
        ("os.kill(os.getpid(), 9)", -9),
        ("ctypes.pythonapi.Py_IncRef(ctypes.py_object(table))", 0),
    ],
)
def test_exit_without_close_loses_nothing(tmp_path, python, ending, status):
    result = python(f"""
        import ctypes, os
        store = stowtable.open("store", durability="process_crash")
        table = store.table("t", value_dtype="int64")
        table.insert(range(1000), range(1000))
        {ending}
    """)
    assert (result.returncode, result.stderr) == (status, "")
    assert stowtable.open(tmp_path / "store").table("t") == {n: n for n in range(1000)}


def test_exit_while_daemon_threads_work(python):
    result = python("""
        import threading, time
        table = stowtable.open("store").table("t", value_dtype="int64")
        def repeat(work):
            while True:
                work()
        for work in (
            lambda: table.find(range(10000)),
            lambda: table.insert(1, 1),
            lambda: table.transact(lambda t: time.sleep(0.001)),
            lambda: table.transact(lambda t: t.insert(2, t.find(2))),
        ):
            threading.Thread(target=repeat, args=[work], daemon=True).start()
        time.sleep(0.2)
    """)
    assert (result.returncode, result.stderr) == (0, "")


def test_exit_while_a_transaction_is_blocked(python):
    result = python("""
        import sys, threading
        table = stowtable.open("store").table("t", value_dtype="int64")
        inside = threading.Event()
        def edit(_):
            inside.set()
            threading.Event().wait()
        threading.Thread(target=table.transact, args=[edit], daemon=True).start()
        inside.wait()
        sys.exit(3)
    """)
    assert (result.returncode, result.stderr) == (3, "")


def test_a_transaction_drops_a_store_while_its_own_is_closing(python):
    result = python("""
        import threading, time
        store, others = stowtable.open("store"), [stowtable.open("other")]
        closer = threading.Thread(target=store.close)
        def edit(_):
            closer.start()
            time.sleep(0.1)
            others.clear()
        try:
            store.table("t", value_dtype="int64").transact(edit)
        except stowtable.FailedPreconditionError:
            pass
        closer.join()
    """)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_forked_child_reads_snapshots_and_leaves_the_store_alone(python):
    result = python("""
        import os, sys
        store = stowtable.open("store")
        table = store.table("t", value_dtype="int64")
        table[1] = 10
        store.write_snapshot("a.stow")
        frozen = stowtable.open_snapshot("a.stow").table("t")
        if os.fork() == 0:
            for call in lambda: table[1], lambda: stowtable.open("store"):
                try:
                    call()
                except stowtable.Error as error:
                    print(type(error).__name__)
            print(frozen[1])
            sys.exit(3)
        status = os.waitstatus_to_exitcode(os.wait()[1])
        table[2] = 20
        print(status, len(table))
    """)
    expected = "FailedPreconditionError UnavailableError 10 3 2"
    assert result.stdout.split() == expected.split(), result.stderr


def test_find_releases_the_gil(ints):
    keys, out = np.arange(100_000), np.empty(100_000, np.int64)
    go, ran = threading.Event(), []
    thread = threading.Thread(target=lambda: ran.append(go.wait()))
    thread.start()
    interval = sys.getswitchinterval()
    # So that the other thread runs only if this one lets it.
    sys.setswitchinterval(1000)
    try:
        go.set()
        assert any(ints.find(keys, out=out) is out and ran for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_ctrl_c_interrupts_an_import(store):
    # The input never ends, so nothing else can end the import.
    feed = f"""
import itertools, os, signal, sys
for n in itertools.count():
    print(n)
    if n == 100_000:
        os.kill(os.getppid(), {signal.SIGINT.value})
"""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(
        [sys.executable, "-c", feed], stdout=subprocess.PIPE
    ) as feeder:
        try:
            with pytest.raises(KeyboardInterrupt):
                store.import_files(
                    "t", f"/dev/fd/{feeder.stdout.fileno()}", format="vocab"
                )
        finally:
            feeder.kill()
            signal.signal(signal.SIGINT, handler)
    assert store.tables() == []
