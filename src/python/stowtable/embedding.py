"""Embeddings that are trained where they are stored, on NumPy arrays.

    items = Embedding.open(store, "items", 64)
    adagrad = Optimizer(store, items, "adagrad")
    with store.commit() as step:
        adagrad.step(step, [Gradient(ids, gradients)], learning_rate=0.05)

stowtable.torch is built on this. docs/training.md is the manual.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, Unpack

import numpy as np

from . import _core
from ._arrays import Array, Column, Shape
from ._errors import InvalidArgumentError
from ._options import Definition, OpenMode, Text, choice, count, definition_fields
from ._store import Store
from ._table import Table
from ._writes import Commit

__all__ = ["Bags", "Embedding", "Gradient", "Initializer", "Optimizer"]

# Each lists its choices in the order of the C++ enumeration.
InitializerKind = Literal["constant", "uniform", "normal"]
Pooling = Literal["sum", "mean"]
OptimizerKind = Literal["sgd", "adagrad", "rowwise_adagrad", "sparse_adam"]

_OFFSETS = Column("offsets", "int64", ())
_WEIGHTS = Column("weights", "float32", ())
_NO_WEIGHTS = np.empty(0, np.float32)


@dataclass(frozen=True)
class Initializer:
    """The values of a key that has no row, given the embedding's seed."""

    kind: InitializerKind
    first: float = 0
    second: float = 0

    @classmethod
    def zeros(cls) -> Self:
        return cls("constant")

    @classmethod
    def constant(cls, value: float) -> Self:
        return cls("constant", value)

    @classmethod
    def uniform(cls, low: float, high: float) -> Self:
        return cls("uniform", low, high)

    @classmethod
    def normal(cls, mean: float = 0, deviation: float = 1) -> Self:
        return cls("normal", mean, deviation)

    def _fields(self) -> tuple[int, float, float]:
        return choice("kind", self.kind, InitializerKind), self.first, self.second


class Bags(NamedTuple):
    """Cuts a flat batch of keys into bags, each of which gives one vector."""

    # Where each bag starts. The last runs to the end.
    offsets: Any
    pooling: Pooling = "sum"
    # A factor for each key. A mean divides by their sum.
    weights: Any = None


class Gradient(NamedTuple):
    """The arguments of a lookup, and the gradient of what it gave."""

    keys: Any
    values: Any
    bags: Bags | None = None


class Embedding:
    """A table of float32 vectors in which every key has a value.

    Given the table of a store, a view or a follower, it writes nothing. Safe to
    use from any threads at once, and can be pickled if its table can.
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        self._core = _core.embedding_from(table._core)

    @classmethod
    def open(
        cls,
        store: Store,
        name: Text,
        width: int,
        *,
        container: Text = "",
        mode: OpenMode = "create_if_missing",
        initializer: Initializer | None = None,
        seed: int | None = None,
        **definition: Unpack[Definition],
    ) -> Self:
        """Opens or creates it, as `Store.table` does.

        The initializer and the seed are kept with the table, and if given again
        must agree. At first they are `normal()` and a hash of the name.
        """
        if "value_shape" in definition:
            raise TypeError("an embedding has a width in place of a value_shape")
        if initializer is not None and not isinstance(initializer, Initializer):
            raise TypeError(f"expected an Initializer, not {initializer!r}")
        table = definition_fields(
            (container, name, False), definition | {"value_shape": width}
        )
        fields = {
            "mode": choice("mode", mode, OpenMode),
            "initializer": initializer and initializer._fields(),
            "seed": None if seed is None else int(count("seed", seed, bits=64)),
        }
        return cls(Table(_core.open_embedding(store._core, table, fields).table()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.table,)

    @property
    def width(self) -> int:
        return self.table.value_shape[0]

    def lookup(self, keys: Any, bags: Bags | None = None, *, out: Any = None) -> Array:
        """A vector for each key, or for each bag. `out` is as for `Table.find`."""
        keys, pooled, batch = self._request(keys, bags)
        shape = (*batch, self.width)
        if out is None:
            out = array = np.empty(shape, np.float32)
        else:
            array = self.table._values.room(out, shape, keys, *pooled)
        self._core.lookup(keys, pooled, array)
        return out

    def _request(self, keys: Any, bags: Bags | None) -> tuple[Any, Any, Shape]:
        """Both for the extension, and the shape of the batch of vectors."""
        keys, batch = self.table._keys.batch(keys)
        if bags is None:
            return keys, (), batch
        offsets, shape = _OFFSETS.convert(bags.offsets)
        if len(batch) != 1 or len(shape) != 1:
            raise InvalidArgumentError(
                f"bags need flat keys and offsets, not the shapes {batch} and {shape}"
            )
        weights = _NO_WEIGHTS
        if bags.weights is not None:
            weights = _WEIGHTS.matching(bags.weights, batch)
        return keys, (offsets, choice("pooling", bags.pooling, Pooling), weights), shape


class Optimizer:
    """Trains one embedding. Safe to use from any threads at once.

    Its state and its count are in the tables NAME.optimizer and NAME.steps.
    InvalidArgumentError if those are another kind's.
    """

    def __init__(self, store: Store, embedding: Embedding, kind: OptimizerKind) -> None:
        self.embedding = embedding
        self._gradient = Column("gradient", "float32", (embedding.width,))
        self._core = _core.open_optimizer(
            store._core, embedding._core, choice("kind", kind, OptimizerKind)
        )

    @property
    def steps(self) -> int:
        """How many have been applied."""
        return self._core.steps()

    def step(
        self,
        commit: Commit,
        gradients: Iterable[Gradient],
        *,
        learning_rate: float = 0.01,
        maximize: bool = False,
        epsilon: float | None = None,
        learning_rate_decay: float = 0,
        initial_accumulator: float = 0,
        betas: tuple[float, float] = (0.9, 0.999),
    ) -> None:
        """Adds one step to `commit`. The gradients are summed by key and copied.

        InvalidArgumentError, leaving `commit` as it was, for a wrong shape, a NaN
        or an infinity. Applying it says the same if a row would not be finite.
        """
        embedding = self.embedding
        terms = []
        for keys, values, bags in gradients:
            keys, pooled, batch = embedding._request(keys, bags)
            terms.append((keys, pooled, self._gradient.matching(values, batch)))
        beta1, beta2 = betas
        options = (
            *(learning_rate, maximize, epsilon),
            *(learning_rate_decay, initial_accumulator, beta1, beta2),
        )
        self._core.step(embedding._core, terms, options, commit._core)
