"""Events on their way to `logging`, and handlers that misbehave."""

import logging
import textwrap
from datetime import UTC, datetime, timedelta

import numpy as np

import stowtable

# `listen(function)` calls it for each fold, and `fold(store)` causes one.
PRELUDE = """
import gc, logging, os, signal, sys, threading, time, warnings
signal.alarm(60)
# From 3.12 on, Python warns of any fork() beside threads.
warnings.filterwarnings("ignore", "This process .* is multi-threaded")
logger = logging.getLogger("stowtable")
logger.setLevel(logging.DEBUG)
def listen(function):
    handler = logging.Handler()
    handler.emit = lambda record: record.kind == "fold" and function(record)
    logger.addHandler(handler)
    return handler
def fold(store):
    store.table("t", value_dtype="int64")[1] = 1
    store.compact()
"""


def output_of(python, script):
    result = python(PRELUDE + textwrap.dedent(script))
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.split()


def of_kind(caplog, kind, store):
    records = [record for record in caplog.records if record.name == "stowtable"]
    return [r for r in records if (r.kind, r.store) == (kind, store.path)]


def test_routine_work_is_logged_once_however_many_have_the_store(tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "stowtable")
    first, second, third = (stowtable.open(tmp_path / "100%s") for _ in range(3))
    first.close()
    second.table("t", value_dtype="int64")[1] = 1
    second.compact()
    second.write_snapshot(tmp_path / "a.stow")
    second.close()
    third.close()
    (fold,) = of_kind(caplog, "fold", first)
    assert (fold.levelname, fold.error) == ("DEBUG", None)
    assert fold.table == stowtable.TableName("localhost", "t")
    assert fold.bytes > 0 and fold.duration > timedelta(0)
    assert abs(datetime.now(UTC) - fold.time) < timedelta(minutes=5)
    (snapshot,) = of_kind(caplog, "snapshot", first)
    assert (snapshot.levelname, snapshot.table) == ("INFO", None)
    assert snapshot.getMessage().startswith(first.path)
    assert "a.stow" in snapshot.getMessage()


def test_stalls_are_warnings(tmp_path, caplog, eventually):
    def stalled():
        table.insert(np.arange(2000), np.zeros((2000, 64), np.float32))
        return store.stats().stalls

    with stowtable.open(tmp_path, max_journal_bytes=1 << 20) as store:
        table = store.table("t", value_shape=64)
        while not stalled():
            assert table.stats().folds < 1000
        stalls = eventually(lambda: of_kind(caplog, "stall", store))
    assert stalls[0].levelname == "WARNING"


def test_failures_are_errors(tmp_path, caplog, eventually):
    snapshots = stowtable.AutoSnapshots(interval=0.01, folder=tmp_path / "no/folder")
    (tmp_path / "no").mkdir()
    with stowtable.open(tmp_path / "store", snapshots=snapshots) as store:
        (tmp_path / "no").rename(tmp_path / "gone")
        (tmp_path / "no").touch()
        store.table("t", value_dtype="int64")[1] = 1
        record = eventually(lambda: of_kind(caplog, "error", store))[0]
    assert record.levelname == "ERROR" and isinstance(record.error, stowtable.Error)
    assert "folder" in str(record.error)


def test_exit_with_an_open_store_that_outruns_its_handler(python):
    script = """
        entered = threading.Event()
        listen(lambda record: (entered.set(), time.sleep(0.02), print(record.kind)))
        store = stowtable.open("store", feed_interval=0.01)
        fold(store)
        entered.wait()
        def churn():
            while True:
                fold(store)
        threading.Thread(target=churn, daemon=True).start()
        fold(store)
    """
    assert len(output_of(python, script)) >= 1


def test_a_store_is_collected_while_a_handler_waits_for_the_collector(python):
    script = """
        heard = threading.Semaphore(0)
        handler = listen(lambda record: heard.release())
        with handler.lock:
            cycle = [stowtable.open("store")]
            cycle.append(cycle)
            fold(cycle[0])
            del cycle
            gc.collect()
            print(stowtable.recover("store", dry_run=True).needed)
        print(heard.acquire())
    """
    assert output_of(python, script) == ["False", "True"]


def test_a_handler_may_use_and_close_the_store(python):
    script = """
        store = stowtable.open("store")
        folded, done = threading.Event(), threading.Event()
        def use(record):
            folded.wait()
            with stowtable.open(record.store) as again:
                again.table(record.table.name)[2] = 2
            print(len(store.table("t")))
            store.close()
            done.set()
        listen(use)
        fold(store)
        folded.set()
        done.wait()
        print(store.closed)
    """
    assert output_of(python, script) == ["2", "True"]


def test_a_handler_that_raises_is_reported_and_gets_later_events(python):
    script = """
        threading.excepthook = lambda failure: print(failure.exc_type.__name__)
        failures = [sys.exit, lambda: 1 / 0, lambda: print("fine")]
        listen(lambda record: failures.pop(0)())
        with stowtable.open("store") as store:
            for _ in range(3):
                fold(store)
    """
    assert output_of(python, script) == ["SystemExit", "ZeroDivisionError", "fine"]


def test_a_forked_child_logs_only_its_own_events(python):
    script = """
        def show(record):
            with lock:
                time.sleep(0.05)
            print(os.path.basename(record.store), os.getpid() == parent, flush=True)
            heard.set()
        listen(show)
        parent, heard, lock = os.getpid(), threading.Event(), threading.Lock()
        store = stowtable.open("parents")
        fold(store)
        fold(store)
        time.sleep(0.01)
        if os.fork() == 0:
            signal.alarm(60)
            assert not lock.locked()
            heard = threading.Event()
            store.close()
            own = stowtable.open("childs")
            fold(own)
            heard.wait()
            sys.exit()
        assert os.wait()[1] == 0
        fold(store)
        store.close()
    """
    words = output_of(python, script)
    lines = sorted(zip(words[::2], words[1::2], strict=True))
    assert lines == [("childs", "False")] + [("parents", "True")] * 3


def test_a_handler_that_falls_behind_is_told_what_it_missed(python):
    script = """
        entered, go, kinds = threading.Event(), threading.Event(), []
        def slow(record):
            entered.set()
            go.wait()
            kinds.append(record.getMessage() if record.error else record.kind)
        logger.addFilter(slow)
        with stowtable.open("store") as store:
            store.write_snapshot("a.stow")
            entered.wait()
            for _ in range(1100):
                store.write_snapshot("a.stow")
            threading.Timer(0.1, go.set).start()
        print(kinds.count("snapshot") < 1101, "dropped" in "".join(kinds))
    """
    assert output_of(python, script) == ["True", "True"]


def test_a_program_can_wait_for_all_its_threads(python):
    script = """
        listen(lambda record: print(record.kind))
        store = stowtable.open("store")
        with stowtable.open("other") as other:
            fold(other)
        for thread in threading.enumerate():
            if thread is not threading.current_thread():
                thread.join(10)
        print(threading.active_count())
    """
    assert output_of(python, script) == ["fold", "1"]


def test_close_waits_for_slow_handlers_and_runs_none_itself(python):
    script = """
        threads = []
        def slow(record):
            time.sleep(0.05)
            threads.append(threading.current_thread().name)
        logger.addFilter(slow)
        with stowtable.open("store") as store:
            for _ in range(30):
                store.write_snapshot("a.stow")
        print(len(threads), *set(threads))
    """
    assert output_of(python, script) == ["30", "stowtable-events"]


def test_a_store_that_a_late_exit_handler_closes_is_heard(python):
    script = """
        import atexit
        from stowtable import _events
        listen(lambda record: print(record.kind))
        store = stowtable.open("store")
        atexit.register(lambda: (fold(store), store.close()))
        # As if the program's handler had been registered before the import.
        atexit.register(_events._relay.stop)
    """
    assert output_of(python, script) == ["fold"]
