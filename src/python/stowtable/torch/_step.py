"""One commit in the making, which optimizers and a job add to."""

import contextlib
import contextvars
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import FailedPreconditionError, InvalidArgumentError
from .._store import Store
from .._table import Table
from ..embedding import Gradient, Optimizer
from ._ranks import Ranks, Written

# The tables of an optimizer, as in embedding.h.
COUNT_KEY = np.array(["steps"], object)


def steps_name(rows: Table) -> str:
    return rows.name + ".steps"


def state_name(rows: Table) -> str:
    return rows.name + ".optimizer"


_open: contextvars.ContextVar["Step | None"] = contextvars.ContextVar(
    "step", default=None
)


class Step:
    def __init__(self, store: Store, ranks: Ranks | None) -> None:
        self.store = store
        self.ranks = ranks
        # How many steps it holds of each embedding, by container and name.
        self.counts: Counter[tuple[str, str]] = Counter()
        self._commit = store.commit()
        self._written: list[tuple[Table, Array]] = []
        self._failure: BaseException | None = None

    @staticmethod
    def open() -> "Step | None":
        """That of the job's step which this thread is in."""
        return _open.get()

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        if _open.get() is not None:
            raise FailedPreconditionError("a job's step is open already")
        token = _open.set(self)
        try:
            yield
        finally:
            _open.reset(token)

    @contextlib.contextmanager
    def joined(self, store: Store) -> Iterator[None]:
        """For an optimizer. If it fails, the rest of the step must not land."""
        try:
            if store is not self.store and store.path != self.store.path:
                raise InvalidArgumentError(
                    f"the job's step is in {self.store!r}, not in {store!r}"
                )
            yield
        except BaseException as error:
            self._failure = self._failure or error
            raise

    def train(
        self, optimizer: Optimizer, gradients: list[Gradient], options: dict[str, Any]
    ) -> None:
        rows = optimizer.embedding.table
        self.counts[rows.container, rows.name] += 1
        if self.ranks is None:
            return optimizer.step(self._commit, gradients, **options)
        try:
            optimizer.step(self._commit, gradients, **options)
            keys = np.concatenate([gradient.keys for gradient in gradients])
            state, count = (
                self.store.table(name, container=rows.container)
                for name in (state_name(rows), steps_name(rows))
            )
            self._written += [(rows, keys), (state, keys), (count, COUNT_KEY)]
        except Exception as error:
            # The other ranks hear of it when they commit.
            self._failure = self._failure or error

    def insert(self, table: Table, keys: Array, values: Array) -> None:
        self._commit.insert(table, keys, values)
        self._written.append((table, keys))

    def apply(self, add_last: Callable[[], None] = lambda: None) -> None:
        def finish() -> Written:
            if self._failure is not None:
                raise self._failure
            add_last()
            return self._written

        if self.ranks is not None:
            return self.ranks.apply(self._commit, finish)
        finish()
        self._commit.apply()
