"""nn.Embedding and nn.EmbeddingBag, with their rows in a store."""

import copy
import weakref
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import DTypeLike

from .. import embedding
from .._arrays import Array, dtype_name
from .._errors import FailedPreconditionError, InvalidArgumentError, NotFoundError
from .._options import Duration, Text, utf8
from .._store import Store
from .._view import View
from ..embedding import Bags, Gradient, Initializer
from ._gradients import Pending, Tracked
from ._ranks import Ranks, check_shard, shard_attributes
from ._step import COUNT_KEY, Step, steps_name

# A layer's entry in a state_dict.
STEPS_ENTRY = "stowtable_steps"

# So that an optimizer can be given anchors, as in `layer.parameters()`.
LAYERS: weakref.WeakSet["Layer"] = weakref.WeakSet()


def refuse_options(owner: str, cause: str, **options: object) -> None:
    """For PyTorch's arguments that cannot be honoured, unless they are off."""
    for name, value in options.items():
        if value:
            raise InvalidArgumentError(f"{owner} does not support {name}: {cause}")


class Layer(torch.nn.Module):
    """What the layers share. `Embedding` describes the arguments."""

    ranks: Ranks | None = None

    def __init__(
        self,
        store: Store | View,
        name: Text,
        embedding_dim: int | None = None,
        padding_idx: int | Text | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = True,
        *,
        container: Text = "",
        key_dtype: DTypeLike | None = None,
        initializer: Initializer | None = None,
        seed: int | None = None,
        time_to_live: Duration | None = None,
        device: Any = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        kind = type(self).__name__
        refuse_options(kind, "a lookup writes nothing", max_norm=max_norm is not None)
        refuse_options(
            kind, "its gradients are sparse", scale_grad_by_freq=scale_grad_by_freq
        )
        try:
            stored = store.table(name, container=container)
        except NotFoundError as error:
            if embedding_dim is None or not isinstance(store, Store):
                error.add_note("To create it, give a store and embedding_dim.")
                raise
        else:
            # This refuses a table that is no embedding.
            embedding.Embedding(stored)
            key_dtype = stored.key_dtype if key_dtype is None else key_dtype
            if embedding_dim is None:
                embedding_dim = stored.value_shape[0]

        key_dtype = dtype_name("int64" if key_dtype is None else key_dtype)
        if isinstance(store, Store):
            self._rows = embedding.Embedding.open(
                store,
                name,
                embedding_dim,
                container=container,
                key_dtype=key_dtype,
                initializer=initializer,
                seed=seed,
                time_to_live=time_to_live,
                attributes=shard_attributes(self.ranks),
            )
        else:
            if (stored.key_dtype, stored.value_shape) != (key_dtype, (embedding_dim,)):
                raise InvalidArgumentError(
                    f"{stored!r} is not {key_dtype} -> float32[{embedding_dim}]"
                )
            check_shard(stored, self.ranks)
            self._rows = embedding.Embedding(stored)

        self.store: Any = store
        self.table = self._rows.table
        self.embedding_dim = self._rows.width
        self.padding_idx = padding_idx
        if padding_idx is not None:
            self.table._keys.matching(padding_idx, ())
        self.anchor = torch.nn.Parameter(
            torch.zeros(1, device=device, dtype=dtype), requires_grad=self.is_writable
        )
        self._pending = Pending(f"the embedding {self.table.name!r}")
        LAYERS.add(self)

    @property
    def is_writable(self) -> bool:
        """False over a view or a follower."""
        return isinstance(self.store, Store)

    @property
    def steps(self) -> int:
        """How many steps its optimizer has committed."""
        name, container = steps_name(self.table), self.table.container
        try:
            return int(self.store.table(name, container=container).find(COUNT_KEY)[0])
        except NotFoundError:
            return 0

    def extra_repr(self) -> str:
        text = f"{self.table.name!r}, {self.embedding_dim}"
        if self.padding_idx is None:
            return text
        return f"{text}, padding_idx={self.padding_idx!r}"

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        self._pending.clear()

    def __getstate__(self) -> dict[str, Any]:
        if self.is_writable:
            raise TypeError(
                f"cannot copy or pickle the embedding {self.table.name!r}, since the "
                "copy would train the same rows. Make a layer over store.view() for "
                "the rows as they are now, or over store.copy_table() to train apart"
            )
        return super().__getstate__()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Handles that only read are shared, as those of a store's view must be.
        memo.update({id(each): each for each in (self.store, self.table, self._rows)})
        memo[id(self.ranks)] = self.ranks
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        # Within a job's step, this is the count that its commit will leave.
        destination[prefix + STEPS_ENTRY] = torch.tensor(self.steps + self._coming())

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        label = f"the embedding {self.table.name!r}"
        saved = state_dict.get(prefix + STEPS_ENTRY)
        if prefix + "anchor" in state_dict:
            self.anchor.data.copy_(state_dict[prefix + "anchor"])
        if prefix + "weight" in state_dict:
            error_msgs.append(
                f"{label} does not load {prefix}weight; put the rows in its table "
                "with layer.table.insert(ids, weight)"
            )
        elif saved is None:
            missing_keys.append(prefix + STEPS_ENTRY)
        elif self.is_writable and int(saved) != self.steps:
            error_msgs.append(
                f"the state is of step {int(saved)}, but {label} is at step "
                f"{self.steps}, and a state_dict holds none of its rows. Restore the "
                f"store from a snapshot of that step, or leave out {prefix}"
                f"{STEPS_ENTRY} and pass strict=False"
            )

    def _coming(self) -> int:
        """Its steps in the job's step that this thread is in."""
        step = Step.open()
        if step is None or not self.is_writable:
            return 0
        return step.counts[self.table.container, self.table.name]

    def _keys(self, ids: Any) -> Array:
        """A copy of the ids as the table's keys, which outlasts their buffer."""
        if torch.jit.is_tracing():
            raise RuntimeError("a trace would keep the rows of one batch for ever")
        if self._coming() > 0:
            raise FailedPreconditionError(
                f"the embedding {self.table.name!r} has a step that is not committed "
                "yet, which a lookup would miss; end the block of job.step first"
            )
        if isinstance(ids, torch.Tensor):
            ids = ids.numpy(force=True)
            # Little of PyTorch takes uint64, so hashes travel in int64 tensors.
            if ids.dtype == np.int64 and self.table.key_dtype == "uint64":
                ids = ids.view(np.uint64)
        keys, shape = self.table._keys.convert(ids)
        is_string = self.table.key_dtype == "string"
        return np.array(keys, object if is_string else None).reshape(shape)

    def _is_padding(self, keys: Array) -> Array:
        padding = self.padding_idx
        if not isinstance(padding, str | bytes):
            return keys == padding
        # A str and its bytes are one key.
        encoded = utf8(padding)
        spellings = encoded, encoded.decode(errors="surrogateescape")
        return np.reshape([key in spellings for key in keys.flat], keys.shape) != 0

    def _wants_gradient(self) -> bool:
        wants = (
            self.is_writable and self.anchor.requires_grad and torch.is_grad_enabled()
        )
        if wants:
            self._pending.watch(self.anchor)
        return wants

    def _deliver(self, rows: torch.Tensor, ids: Any) -> torch.Tensor:
        device = ids.device if isinstance(ids, torch.Tensor) else self.anchor.device
        return rows.to(device, self.anchor.dtype)


class Embedding(Layer):
    """`nn.Embedding(sparse=True)` over the table `name`, for any ids at all.

    `store` is a store, or a view or follower, over which the layer only serves.
    The table is created if need be. What an existing one says need not be given
    again: `embedding_dim`, `key_dtype` (at first int64, or else uint64, int32 or
    string), `initializer`, `seed` and `time_to_live`. If given they must agree, or
    InvalidArgumentError says what is stored. A view ignores the last three.

    Where the keys are uint64, an int64 tensor stands for its bits, so its -1 is
    the key 2**64 - 1. All other ids, and `padding_idx`, count by their values.

    A lookup writes nothing, and any threads may make one at once. `padding_idx`
    is a key, which gets no gradient and gives zeros unless it has a row. `dtype`
    is that of the results; the rows are float32.
    """

    @torch.compiler.disable
    def forward(self, input: Any) -> torch.Tensor:
        keys = self._keys(input)
        rows = self._lookup(keys.reshape(-1)).reshape(*keys.shape, self.embedding_dim)
        if not self._wants_gradient():
            return self._deliver(torch.from_numpy(rows), input)

        def split(gradient: Array) -> tuple[Gradient, None]:
            ids, values = keys.reshape(-1), gradient.reshape(-1, self.embedding_dim)
            if self.padding_idx is not None:
                counts = ~self._is_padding(ids)
                ids, values = ids[counts], values[counts]
            return Gradient(ids, values), None

        tracked = Tracked.apply(self.anchor, None, rows, self._pending, split)
        return self._deliver(tracked, input)

    def _lookup(self, keys: Array) -> Array:
        rows = self._rows.lookup(keys)
        if self.padding_idx is not None:
            rows[self._is_padding(keys)] = self.table.find(self.padding_idx)
        return rows


class EmbeddingBag(Layer):
    """`nn.EmbeddingBag(sparse=True)`: the "sum" or the "mean" of each bag of ids.

    The other arguments are those of `Embedding`.
    """

    def __init__(
        self,
        store: Store | View,
        name: Text,
        embedding_dim: int | None = None,
        *,
        mode: embedding.Pooling = "mean",
        include_last_offset: bool = False,
        **options: Any,
    ) -> None:
        if mode not in ("sum", "mean"):
            raise InvalidArgumentError(f"mode must be 'sum' or 'mean', not {mode!r}")
        super().__init__(store, name, embedding_dim, **options)
        self.mode = mode
        self.include_last_offset = include_last_offset

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, mode={self.mode!r}"

    @torch.compiler.disable
    def forward(
        self,
        input: Any,
        offsets: Any = None,
        per_sample_weights: torch.Tensor | None = None,
    ) -> torch.Tensor:
        keys = self._keys(input)
        weights = self._weights(per_sample_weights, keys)
        starts = self._starts(keys, offsets)
        keys = keys.reshape(-1)
        if self.padding_idx is not None:
            counts = ~self._is_padding(keys)
            keys = keys[counts]
            starts = np.concatenate([[0], np.cumsum(counts)])[starts]
            weights = None if weights is None else weights[torch.from_numpy(counts)]
        factors = None if weights is None else weights.numpy(force=True).copy()
        bags = Bags(starts, self.mode, factors)
        rows = self._rows.lookup(keys, bags)

        trains_rows = self._wants_gradient()
        members = None
        if weights is not None and weights.requires_grad:
            # Now, since a step may change them before the gradient comes.
            members = self._rows.lookup(keys)
        elif not trains_rows:
            return self._deliver(torch.from_numpy(rows), input)

        def split(gradient: Array) -> tuple[Gradient | None, torch.Tensor | None]:
            of_rows = Gradient(keys, gradient, bags) if trains_rows else None
            if members is None:
                return of_rows, None
            each = np.repeat(gradient, np.diff(starts, append=len(keys)), axis=0)
            return of_rows, torch.from_numpy(np.einsum("ij,ij->i", each, members))

        tracked = Tracked.apply(self.anchor, weights, rows, self._pending, split)
        return self._deliver(tracked, input)

    def _weights(self, weights: torch.Tensor | None, keys: Array) -> Any:
        if weights is None:
            return None
        if self.mode != "sum":
            raise InvalidArgumentError("per_sample_weights needs mode='sum'")
        if weights.shape != keys.shape:
            raise InvalidArgumentError(
                f"per_sample_weights must have the shape {keys.shape} of the input, "
                f"not {tuple(weights.shape)}"
            )
        return weights.to("cpu", torch.float32).reshape(-1)

    def _starts(self, keys: Array, offsets: Any) -> Array:
        """Where each bag starts among the flattened keys."""
        if keys.ndim == 2 and offsets is None:
            return np.arange(len(keys)) * keys.shape[1]
        if isinstance(offsets, torch.Tensor):
            offsets = offsets.numpy(force=True)
        starts = np.array(offsets)
        if keys.ndim != 1 or starts.ndim != 1:
            raise InvalidArgumentError(
                "the input must have two dimensions and no offsets, or one and "
                f"flat offsets; its shape is {keys.shape}"
            )
        starts = starts.astype(np.int64, casting="safe" if len(starts) else "unsafe")
        if self.include_last_offset:
            if starts[-1:].tolist() != [len(keys)]:
                raise InvalidArgumentError(f"the last offset must be {len(keys)}")
            starts = starts[:-1]
        # Leaving out the padding could otherwise hide a wrong offset.
        if starts[:1].any() or (np.diff(starts, append=len(keys)) < 0).any():
            raise InvalidArgumentError(
                f"offsets must go up from 0 to at most {len(keys)}, the number of ids"
            )
        return starts
