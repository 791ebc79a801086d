"""Signals that arrive during a long call."""

import textwrap

import pytest

# A transaction that never ends holds the table, in which a row has expired.
STUCK = """
import os, signal, threading, time
clock = stowtable.ManualClock()
store = stowtable.open("store", durability="process_crash", clock=clock)
table = store.table("t", value_dtype="int64", time_to_live=1)
other = store.table("other", value_dtype="int64")
table[1] = 1
holding, release = threading.Event(), threading.Event()
def hold(_):
    holding.set()
    release.wait()
threading.Thread(target=table.transact, args=[hold]).start()
holding.wait()
clock.advance(10)
signal.signal(signal.SIGINT, signal.default_int_handler)
def send(number):
    threading.Timer(0.3, os.kill, [os.getpid(), number]).start()
"""


@pytest.mark.parametrize(
    "call",
    [
        "table.insert(2, 2)",
        "table.accumulate(2, 2)",
        "table.replace([2], [2])",
        "store.drop_table('t')",
        "store.compact()",
    ],
)
def test_ctrl_c_ends_a_wait_and_changes_nothing(python, call):
    script = f"""
        send(signal.SIGINT)
        try:
            {call}
        except KeyboardInterrupt:
            print(table == {{1: 1}})
        finally:
            release.set()
    """
    result = python(STUCK + textwrap.dedent(script))
    assert (result.stdout, result.stderr) == ("True\n", "")


def test_a_handler_may_write_during_a_call_that_holds_nothing(python):
    script = """
        def handler(*_):
            other[1] = 5
            release.set()
        signal.signal(signal.SIGTERM, handler)
        send(signal.SIGTERM)
        store.compact()
        print(len(table), other[1])
    """
    result = python(STUCK + textwrap.dedent(script))
    assert (result.stdout, result.stderr) == ("0 5\n", "")


def test_a_handler_runs_after_a_write_rather_than_inside_it(python):
    script = """
        signal.signal(signal.SIGTERM, lambda *_: store.close())
        send(signal.SIGTERM)
        threading.Timer(1, release.set).start()
        table.insert(2, 2)
        print(store.closed)
    """
    result = python(STUCK + textwrap.dedent(script))
    assert (result.stdout, result.stderr) == ("True\n", "")


def test_ctrl_c_ends_a_wait_in_a_compact_that_reports_progress(python):
    script = """
        send(signal.SIGINT)
        try:
            store.compact(progress=lambda done, total: None)
        except KeyboardInterrupt:
            print(table == {1: 1})
        finally:
            release.set()
    """
    result = python(STUCK + textwrap.dedent(script))
    assert (result.stdout, result.stderr) == ("True\n", "")
