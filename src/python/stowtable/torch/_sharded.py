"""An embedding that is spread over the ranks of torch.distributed."""

from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InvalidArgumentError
from .._options import Text
from .._shards import shard_of
from .._store import Store
from .._view import View
from ..embedding import Gradient
from ._layers import Embedding, Layer
from ._ranks import Ranks


def _places(keys: Array, ranks: Ranks) -> list[Array]:
    """For each rank, the indices of the keys that it holds."""
    shards = shard_of(keys, ranks.count)
    return [np.flatnonzero(shards == rank) for rank in range(ranks.count)]


class ShardedEmbedding(Embedding):
    """`Embedding` in which each rank holds the keys that `shard_of` gives it.

    `store` is this rank's own. `group` must carry CPU tensors, as gloo does.
    Every rank must make the layer, call it and step its optimizer in the same
    order, from one thread, though with any ids or none. A row's gradient is the
    sum over the ranks, or with `average_gradients` the mean, as in
    DistributedDataParallel.

    A step has been committed by every rank when it returns, and by none if it is
    refused. Making the layer brings the stores of a killed job to one whole
    step, or raises DataLossError if they are more than a step apart.
    """

    ranks: Ranks

    def __init__(
        self,
        store: Store | View,
        name: Text,
        embedding_dim: int | None = None,
        padding_idx: int | Text | None = None,
        *,
        group: Any = None,
        average_gradients: bool = False,
        **options: Any,
    ) -> None:
        self.ranks = Ranks.of(store, group)
        self.average_gradients = average_gradients

        def open_own() -> str:
            Embedding.__init__(self, store, name, embedding_dim, padding_idx, **options)
            table, attributes = self.table, self.table.attributes
            return ", ".join(
                f"{setting} {value!r}"
                for setting, value in {
                    "table": table,
                    "initializer": attributes.get("embedding.initializer"),
                    "seed": attributes.get("embedding.seed"),
                    "padding_idx": padding_idx,
                    "average_gradients": average_gradients,
                }.items()
            )

        settings = self.ranks.gather("making a layer", open_own)
        for rank, theirs in enumerate(settings):
            if theirs != settings[0]:
                raise InvalidArgumentError(
                    f"rank 0 has {settings[0]}, but rank {rank} has {theirs}"
                )
        if self.is_writable:
            self.ranks.settle()

    def _keys(self, ids: Any) -> Array:
        with self.ranks.telling():
            return super()._keys(ids)

    def _lookup(self, keys: Array) -> Array:
        topic = f"a lookup in {self.table.name!r}"
        places: list[Array] = []

        def ask() -> list[Array]:
            places.extend(_places(keys, self.ranks))
            return [keys[each] for each in places]

        asked = self.ranks.exchange(topic, ask)
        answers = self.ranks.exchange(
            topic, lambda: [Embedding._lookup(self, each) for each in asked]
        )
        rows = np.empty((len(keys), self.embedding_dim), np.float32)
        for each, answer in zip(places, answers, strict=True):
            rows[each] = answer
        return rows


def route_gradients(
    ranks: Ranks, gradients: dict[Layer, list[Gradient]]
) -> dict[Layer, list[Gradient]]:
    """For the sharded layers, every rank's gradients of the keys held here.

    A lookup's gradient reaches every rank, if only with no keys, so that all
    count the same steps.
    """
    layers = [layer for layer in gradients if isinstance(layer, ShardedEmbedding)]

    def deal() -> list[list[list[Gradient]]]:
        letters: list[list[list[Gradient]]] = [[] for _ in range(ranks.count)]
        for layer in layers:
            for letter in letters:
                letter.append([])
            for keys, values, _ in gradients[layer]:
                # Here, so that every rank refuses before any has moved on.
                if not np.isfinite(values).all():
                    raise InvalidArgumentError(
                        f"the gradient of {layer.table.name!r} has a NaN or an infinity"
                    )
                if layer.average_gradients:
                    values = values / np.float32(ranks.count)
                for letter, each in zip(letters, _places(keys, ranks), strict=True):
                    letter[-1].append(Gradient(keys[each], values[each]))
        return letters

    received = ranks.exchange(f"a step of {[x.table.name for x in layers]}", deal)
    return {
        layer: [gradient for letter in received for gradient in letter[i]]
        for i, layer in enumerate(layers)
    }
