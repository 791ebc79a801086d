"""Messages between the ranks of torch.distributed, and errors that all raise."""

import contextlib
import functools
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import torch
import torch.distributed as dist

from .._arrays import Array
from .._errors import Error, InvalidArgumentError

# Marks an exception that the other ranks have heard of, or cannot hear of.
_TOLD = "_stowtable_told"


class Peers:
    """One rank's part. Every rank must make the same calls, in the same order."""

    def __init__(self, group: Any) -> None:
        self.index: int = dist.get_rank(group)
        self.count: int = dist.get_world_size(group)
        self._group = dist.group.WORLD if group is None else group

    def exchange(self, topic: str, make: Callable[[], Sequence[Any]]) -> list[Any]:
        """Sends each rank its item of what `make` returns, and lists what came.

        If `make` raises on any rank then all do, so that none is left waiting. So
        they do if their topics differ.
        """
        failure: Exception | None = None
        try:
            letters = [pickle.dumps((topic, None, item), 5) for item in make()]
        except Exception as error:
            failure = error
            kind = type(error) if isinstance(error, Error) else RuntimeError
            letters = [pickle.dumps((topic, kind, str(error)))] * self.count
        try:
            replies = [pickle.loads(x.data) for x in self._all_to_all(letters)]
            if failure := failure or self._failure_in(replies):
                self._recover({their_topic for their_topic, _, _ in replies})
                raise failure
        except Exception as error:
            setattr(error, _TOLD, True)
            raise
        return [item for _, _, item in replies]

    def _recover(self, topics: set[str]) -> None:
        """Runs on every rank after a failed exchange, before that is raised."""

    @staticmethod
    def _failure_in(replies: list[Any]) -> Exception | None:
        for rank, (_, kind, message) in enumerate(replies):
            if kind is not None:
                return kind(f"rank {rank}: {message}")
        for rank, (topic, _, _) in enumerate(replies):
            if topic != replies[0][0]:
                return InvalidArgumentError(
                    f"rank 0 is at {replies[0][0]}, but rank {rank} at {topic}; "
                    "every rank must make the same calls"
                )
        return None

    @contextlib.contextmanager
    def telling(self) -> Iterator[None]:
        """An exception within is raised on the others too, by their next exchange."""
        try:
            yield
        except Exception as error:
            if hasattr(error, _TOLD):
                raise
            self.exchange("an error", functools.partial(_raise, error))

    def gather(self, topic: str, make: Callable[[], Any]) -> list[Any]:
        """`exchange` of one item with all."""
        return self.exchange(topic, lambda: [make()] * self.count)

    def _all_to_all(self, letters: list[bytes]) -> list[Array]:
        sizes = torch.tensor([len(letter) for letter in letters], device="cpu")
        coming = torch.empty_like(sizes)
        dist.all_to_all_single(coming, sizes, group=self._group)
        sent = torch.frombuffer(bytearray().join(letters), dtype=torch.uint8)
        received = sent.new_empty(int(coming.sum()))
        dist.all_to_all_single(
            received, sent, coming.tolist(), sizes.tolist(), group=self._group
        )
        return [part.numpy() for part in received.split(coming.tolist())]


def telling(peers: Peers | None) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext() if peers is None else peers.telling()


def _raise(error: Exception) -> NoReturn:
    raise error
