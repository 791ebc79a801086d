"""Tables and views in other processes.

A pickle holds no rows, only an address at which the receiver opens the same
snapshot or follows the same feed.
"""

import contextlib
import os
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

from . import _core
from ._errors import Error, NotFoundError
from ._options import path_bytes

_VIEWS_KEPT = 64


class Address(NamedTuple):
    # Absolute. The first that leads to the snapshot serves.
    paths: tuple[bytes, ...]
    # None for a follower.
    snapshot_id: str | None
    # A store's feed may move, and then a follower that was kept must not serve.
    feed_folder: str | None = None


@dataclass(frozen=True)
class Origin:
    """A follower or a view of snapshots, and how it was opened."""

    view: _core.View
    path: bytes
    # Where the links in `path` led then. They may lead elsewhere by now.
    resolved: bytes
    follows: bool

    def address(self) -> Address:
        last = self.view.snapshots()[-1]
        if self.follows:
            return Address((self.path,), None, os.path.dirname(last["path"]))
        given, resolved = path_bytes(last["path"]), self.resolved
        if given != self.path:
            resolved = os.path.join(resolved, os.path.basename(given))
        return Address(tuple(dict.fromkeys([given, resolved])), last["id"])


def refusal(what: str) -> TypeError:
    return TypeError(
        f"cannot pickle {what}, since only the process that opened it can use it. "
        "Give workers a table or view from stowtable.follow(), or from "
        "stowtable.open_snapshot() of a snapshot file"
    )


def _identity(path: bytes) -> tuple[int, int] | None:
    try:
        facts = os.stat(path)
    except OSError:
        return None
    return facts.st_dev, facts.st_ino


def _open(address: Address) -> Origin:
    errors: list[Error] = []
    for path in address.paths:
        if address.snapshot_id is None:
            return Origin(_core.follow(path), path, path, follows=True)
        try:
            view = _core.open_view(path)
        except Error as error:
            errors.append(error)
            continue
        if os.path.isfile(path) and view.snapshots()[-1]["id"] == address.snapshot_id:
            return Origin(view, path, os.path.realpath(path), follows=False)
        errors.append(
            NotFoundError(
                f"{os.fsdecode(path)!r} is no longer the snapshot that was pickled, "
                f"{address.snapshot_id}: another has taken its name"
            )
        )
    raise errors[0]


# A pool's worker drops each task's copy before the next comes, so weak
# references would not do. The least recently used is first. There is no lock for
# fork() to catch: a race costs only a second opening.
_kept: dict[Address, tuple[Origin, object]] = {}


def _catches_up(follower: Origin, identity: object) -> bool:
    """Refreshes it, since a copy must not lag behind what its sender has seen.

    A follower never goes back. So after a folder has been rolled back, or a link
    turned to an older one, it has rows that a new follower has not.
    """
    with contextlib.suppress(Error):
        follower.view.refresh()
    last = follower.view.snapshots()[-1]["path"]
    return _identity(follower.path) == identity and os.path.exists(last)


def reopen(address: Address) -> Origin:
    """The view at `address`, which the copies in a process share."""
    kept = _kept.pop(address, None)
    if kept and (not kept[0].follows or _catches_up(*kept)):
        _kept[address] = kept
        return kept[0]
    origin = _open(address)
    # A view would keep a file that has been deleted or replaced on the disk.
    for age, (key, (other, identity)) in enumerate(reversed(_kept.copy().items()), 1):
        if age >= _VIEWS_KEPT or _identity(other.path) != identity:
            _kept.pop(key, None)
    _kept[address] = origin, _identity(origin.path)
    return origin


class Copyable:
    """Keeps `copy.copy` apart from pickling: it gives another handle."""

    def __copy__(self) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy


_Handle = TypeVar("_Handle")


def unpickle(kind: type[_Handle], *arguments: Any) -> _Handle:
    """Calls `kind._reopen`. If that fails, each use of the result tries again.

    An exception here would end a worker of `multiprocessing.Pool`, and leave its
    caller waiting for ever. Raised by the task, it reaches the caller.
    """
    make = kind._reopen  # type: ignore[attr-defined]
    with contextlib.suppress(Error):
        return make(*arguments)

    def look_up(self: Any, name: str) -> Any:
        if not name.startswith("_") or name.startswith("__"):
            raise AttributeError(name)
        vars(self).update(vars(make(*arguments)))
        self.__class__ = kind
        return getattr(self, name)

    members = {
        "__getattr__": look_up,
        "__reduce__": lambda _: (unpickle, (kind, *arguments)),
        "__repr__": lambda _: f"<stowtable.{kind.__name__} that could not be opened>",
    }
    return object.__new__(type(kind.__name__, (kind,), members))
