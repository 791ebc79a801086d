"""Passing the events of stores to `logging`.

The library's threads only queue events. Threads of Python's log them, so a
handler may use or close any store, and no store waits for a handler.
"""

import _thread
import atexit
import contextlib
import functools
import logging
import os
import select
import sys
import threading
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

from . import _core
from ._errors import ResourceExhaustedError, error_of
from ._options import EPOCH, TableName

# In the order of the C++ enumeration.
_LEVELS = {
    "fold": logging.DEBUG,
    "merge": logging.DEBUG,
    "stall": logging.WARNING,
    "snapshot": logging.INFO,
    "migration": logging.INFO,
    "error": logging.ERROR,
}
# A handler may be waiting for a lock that the thread which closes, forks or
# exits holds, so that thread waits no longer than this for the handler.
_PATIENCE_SECONDS = 1
_POLL_SECONDS = 0.001

# A store's path, its event, and how many were dropped after that.
_Item = tuple[str, dict[str, Any], int]

# One item for each fork() in progress. No handler is started meanwhile.
_forks: list[None] = []

_logger = logging.getLogger("stowtable")
# A program that has not set up logging prints nothing.
_logger.addHandler(logging.NullHandler())


def _log(message: str, fields: dict[str, Any]) -> None:
    level = _LEVELS[fields["kind"]]
    if not _logger.isEnabledFor(level):
        return
    try:
        record = _logger.makeRecord(
            _logger.name, level, __file__, 0, "%s: %s", (fields["store"], message), None
        )
        # As `extra`, they would clash with what a program's record factory sets.
        vars(record).update(fields)
        _logger.handle(record)
    except (Exception, SystemExit):
        # The handler has no caller to raise to, and later events must not be lost.
        failure = (*sys.exc_info(), threading.current_thread())
        threading.excepthook(threading.ExceptHookArgs(failure))


def _kind_of(event: dict[str, Any]) -> str:
    kind: str = list(_LEVELS)[event["kind"]]
    return kind


def _log_event(store: str, event: dict[str, Any], dropped_after: int) -> None:
    fields = {
        "store": store,
        "kind": _kind_of(event),
        "table": event["table"] and TableName(*event["table"]),
        "duration": timedelta(seconds=event["duration"]),
        "bytes": event["bytes"],
        "error": error_of(event["code"], event["error"]) if event["code"] else None,
        "time": EPOCH + timedelta(seconds=event["time"]),
    }
    _log(event["message"], fields)
    if dropped_after:
        message = f"logging fell behind, and {dropped_after} events were dropped"
        fields |= {"kind": "error", "error": ResourceExhaustedError(message)}
        _log(message, fields | {"table": None, "duration": timedelta(0), "bytes": 0})


class _Relay:
    """One process's queue of events, and the watcher that empties it.

    Those who wait for the watcher poll, so a signal's exception leaves no lock held.
    """

    def __init__(self) -> None:
        self._starting = threading.RLock()
        self._events: _core.Events | None = None
        self._bell = -1
        self._watched = False
        self._stopped = False
        # From before an event is taken until it has been logged.
        self._busy = False
        self._logged = 0
        self._handlers_thread: int | None = None

    def start(self) -> None:
        with self._starting:
            if self._events is not None:
                return
            self._bell = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
            self._events = _core.watch_events(self._bell)
            # Python starts no thread during exit. `flush` still logs then.
            with contextlib.suppress(RuntimeError):
                if not self._stopped:
                    # The watcher never ends, so `threading` must not list it:
                    # programs join every thread there, or wait for their count.
                    _thread.start_new_thread(self._watch, ())
                    self._watched = True

    def _watch(self) -> None:
        while self._events and not self._stopped:
            if _forks:
                time.sleep(_POLL_SECONDS)
            elif self._events.waiting():
                with self._turn():
                    # Again, now that whoever forks or exits would wait for us.
                    if not (_forks or self._stopped):
                        self._log_next(self._log_on_a_new_thread)
            else:
                # Unlike a wait in the extension, this lets gevent's greenlets run.
                poller = select.poll()
                poller.register(self._bell, select.POLLIN)
                poller.poll()
                os.eventfd_read(self._bell)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        try:
            self._busy = True
            yield
        finally:
            self._busy = False

    def _log_next(self, log: Callable[[_Item], None]) -> None:
        if self._events and (item := self._events.take()):
            _, event, dropped_after = item
            if dropped_after or _logger.isEnabledFor(_LEVELS[_kind_of(event)]):
                log(item)
            self._logged += 1

    def _log_here(self, item: _Item) -> None:
        try:
            self._handlers_thread = threading.get_ident()
            _log_event(*item)
        finally:
            self._handlers_thread = None

    def _log_on_a_new_thread(self, item: _Item) -> None:
        """Making a record, or joining a thread, would have the watcher listed."""
        done = threading.Event()

        def log() -> None:
            try:
                self._log_here(item)
            finally:
                done.set()

        try:
            threading.Thread(target=log, name="stowtable-events", daemon=True).start()
        except RuntimeError:
            log()
        done.wait()

    def _wait_while(self, condition: Callable[[], object]) -> None:
        """Gives up if a handler is stuck, or is the caller."""
        logged, since = self._logged, time.monotonic()
        while self._handlers_thread != threading.get_ident() and condition():
            if logged != self._logged:
                logged, since = self._logged, time.monotonic()
            elif time.monotonic() - since > _PATIENCE_SECONDS:
                return
            time.sleep(_POLL_SECONDS)

    def wait_for_handler(self) -> None:
        self._wait_while(lambda: self._busy)

    def flush(self) -> None:
        if not (events := self._events):
            return
        # No later events, or a busy store could keep the caller for ever.
        count = events.waiting()
        if self._watched and not self._stopped:
            # The caller runs no handler, which might want a lock that it holds, or
            # swallow what a signal raises. One more event may be under way.
            goal = self._logged + count + 1
            self._wait_while(
                lambda: self._logged < goal and (events.waiting() or self._busy)
            )
        elif not self._busy:
            with self._turn():
                for _ in range(count):
                    self._log_next(self._log_here)

    def stop(self) -> None:
        try:
            self.flush()
        finally:
            self._stopped = True
        self.wait_for_handler()

    def disown(self) -> None:
        """In a child of fork(), whose copy of the queue is the parent's to log."""
        self._events = None
        if self._bell >= 0:
            os.close(self._bell)


_relay = _Relay()


def start() -> None:
    """Call it before a store opens."""
    _relay.start()


def flush() -> None:
    """Logs the events that are waiting, unless a handler is stuck."""
    _relay.flush()


def _start_afresh() -> None:
    global _relay
    parents, _relay = _relay, _Relay()
    parents.disown()
    _forks.clear()


# This runs before the exit handler of `logging`, which was registered earlier.
atexit.register(lambda: _relay.stop())
# A child must not inherit a lock, such as a stream's, from a running handler.
# The last "before" runs first. The two that count forks run no Python code, so a
# signal cannot leave the count wrong.
os.register_at_fork(
    before=lambda: _relay.wait_for_handler(), after_in_child=_start_afresh
)
os.register_at_fork(
    before=functools.partial(_forks.append, None), after_in_parent=_forks.pop
)
