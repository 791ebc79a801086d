"""Passing the events of stores to `logging`.

The library's threads only queue events. A thread of Python's logs them, so a
handler may use or close any store, and no store waits for a handler.
"""

import atexit
import contextlib
import functools
import logging
import os
import select
import sys
import threading
import time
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


def _log_event(store: str, event: dict[str, Any], dropped_after: int) -> None:
    fields = {
        "store": store,
        "kind": list(_LEVELS)[event["kind"]],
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
    """One process's queue of events, and the thread that empties it."""

    def __init__(self) -> None:
        # Held while logging, which keeps the events in order.
        self._logging = threading.RLock()
        self._in_handler = False
        self._starting = threading.RLock()
        self._events: _core.Events | None = None
        self._bell = -1
        self._thread = threading.Thread(
            target=self._run, name="stowtable-events", daemon=True
        )
        self._stopped = False

    def start(self) -> None:
        with self._starting:
            if self._events is not None:
                return
            self._bell = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
            self._events = _core.watch_events(self._bell)
            # Python starts no thread during exit. `flush` still logs then.
            with contextlib.suppress(RuntimeError):
                if not self._stopped:
                    self._thread.start()

    def _run(self) -> None:
        while self._events and not self._stopped:
            if _forks:
                time.sleep(0.001)
            elif self._events.waiting():
                with self._logging:
                    self._log_up_to(0 if _forks else 1)
            else:
                # Unlike a wait in the extension, this lets gevent's greenlets run.
                poller = select.poll()
                poller.register(self._bell, select.POLLIN)
                poller.poll()
                os.eventfd_read(self._bell)

    def _log_up_to(self, count: int) -> None:
        # A handler that closes a store comes here again.
        if self._in_handler:
            return
        self._in_handler = True
        try:
            for _ in range(count):
                if self._events and (item := self._events.take()):
                    _log_event(*item)
        finally:
            self._in_handler = False

    def wait_for_handler(self, then_log: int = 0) -> None:
        if self._logging.acquire(timeout=_PATIENCE_SECONDS):
            try:
                self._log_up_to(then_log)
            finally:
                self._logging.release()

    def flush(self) -> None:
        # No later events, or a busy store could keep the caller for ever.
        if self._events:
            self.wait_for_handler(then_log=self._events.waiting())

    def stop(self) -> None:
        self._stopped = True
        if self._thread.is_alive():
            os.eventfd_write(self._bell, 1)
            self._thread.join(_PATIENCE_SECONDS)
        self.flush()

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
