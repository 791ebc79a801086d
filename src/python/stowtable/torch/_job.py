"""The rest of a training job, saved in the commit of each step."""

import contextlib
import pickle
from collections.abc import Iterator
from typing import Any

import torch

from .._errors import FailedPreconditionError, InvalidArgumentError, NotFoundError
from .._store import Store
from .._table import Table
from .._view import View
from . import _saved
from ._layers import STEPS_ENTRY, Layer
from ._peers import telling
from ._ranks import Ranks, shard_attributes
from ._step import Step


def _random_states() -> dict[str, Any]:
    states = {"cpu": torch.get_rng_state()}
    if torch.cuda.is_initialized():
        states["cuda"] = torch.cuda.get_rng_state()
    return states


def _set_random_states(states: dict[str, Any]) -> None:
    torch.set_rng_state(states["cpu"])
    if "cuda" in states and torch.cuda.is_available():
        torch.cuda.set_rng_state(states["cuda"])


class Job:
    """Keeps a model's dense weights, and all else, in step with its embeddings.

        job = st.Job(store, model=model, dense=dense, sparse=sparse)
        for position in range(job.restore(0), len(batches)):
            loss(model(batches[position])).backward()
            with job.step(position + 1):
                sparse.step()
                dense.step()
            model.zero_grad()

    `parts` are any objects with `state_dict` and `load_state_dict`. They are kept
    in the table `name`, with the state of PyTorch's random numbers. Over a view or
    a follower, a job can only be restored. One thread at a time.
    """

    def __init__(
        self, store: Store | View, name: str = "job", container: str = "", **parts: Any
    ) -> None:
        for key, part in parts.items():
            if not (hasattr(part, "state_dict") and hasattr(part, "load_state_dict")):
                raise TypeError(f"{key} lacks state_dict or load_state_dict")
        self._store = store
        self._name = name
        self._container = container
        self._parts = parts
        self._table: Table | None = None
        self._may_save = False
        self._loadable: set[object] = set()

    def restore(self, default: Any = None, *, strict: bool = True) -> Any:
        """Loads the parts as the last step left them, and returns its position.

        It also zeroes their gradients. Before the first step it returns `default`,
        and the first time it saves the parts as they are. It is an error if a
        model's embeddings have taken steps outside the job since, or a part was not
        saved, unless `strict` is False. With several ranks, all must call it.
        """
        store = self._store
        ranks = Ranks.known(store) if isinstance(store, Store) else None
        if ranks is not None:
            ranks.settle()
        saved = self._read()
        if saved is not None:
            self._load(saved, strict)
        elif isinstance(store, Store):
            step = Step(store, ranks)
            step.apply(lambda: self._save(step, {}))
        self._may_save = True
        return default if saved is None else saved.get("position", default)

    @contextlib.contextmanager
    def step(self, position: Any = None) -> Iterator[None]:
        """Makes one commit of the steps that stowtable's optimizers take within.

        It also holds the parts as they are at the end, and `position`, which may be
        tensors and plain Python values. It has the store's durability when the
        block has been left; until then, a layer that has stepped refuses lookups.
        After an exception nothing is stored, and `restore` takes the parts back to
        where the embeddings are.
        """
        store = self._store
        if not isinstance(store, Store):
            raise FailedPreconditionError("a job over a view cannot take steps")
        step = Step(store, Ranks.known(store))
        with telling(step.ranks), step.opened():
            if not self._may_save and self._read() is not None:
                raise FailedPreconditionError(
                    f"the job {self._name!r} has been saved before, and this step "
                    "would overwrite that; call restore() first, or drop its table"
                )
            yield
            step.apply(lambda: self._save(step, {"position": position}))
        self._may_save = True

    def _read(self) -> Any:
        try:
            table = self._store.table(self._name, container=self._container)
        except NotFoundError:
            return None
        return _saved.read(_saved.check(table))

    def _load(self, saved: dict[str, Any], strict: bool) -> None:
        missing = self._parts.keys() - saved["parts"].keys()
        if missing and strict:
            raise InvalidArgumentError(
                f"the job {self._name!r} has the parts {sorted(saved['parts'])}, "
                f"and not {min(missing)!r}"
            )
        for key, part in self._parts.items():
            if key not in missing:
                _load_part(part, saved["parts"][key], strict)
            _zero_gradients(part)
        if isinstance(self._store, Store):
            _set_random_states(saved["random"])

    def _save(self, step: Step, position: dict[str, Any]) -> None:
        parts = {key: part.state_dict() for key, part in self._parts.items()}
        state = {"parts": parts, "random": _random_states(), **position}
        keys, rows = _saved.to_rows(state)
        # What cannot be loaded is better found now than after a crash.
        if not (types := set(_types_in(state))) <= self._loadable:
            _check_loads(rows)
            self._loadable |= types
        if self._table is None:
            self._table = _saved.open_table(
                step.store, self._name, self._container, shard_attributes(step.ranks)
            )
        step.insert(self._table, keys, rows)


def _types_in(state: Any) -> Iterator[object]:
    # Empty bytes are pickled in a way of their own.
    yield b"" if isinstance(state, bytes) and not state else type(state)
    if isinstance(state, dict):
        state = [*state, *state.values()]
    if isinstance(state, list | tuple | set):
        for item in state:
            yield from _types_in(item)


def _zero_gradients(part: Any) -> None:
    if isinstance(part, torch.nn.Module | torch.optim.Optimizer):
        part.zero_grad()
    # Asked directly, a layer does not warn of the gradients that it loses.
    for module in part.modules() if isinstance(part, torch.nn.Module) else ():
        if isinstance(module, Layer):
            module.zero_grad()


def _check_loads(rows: Any) -> None:
    try:
        _saved.from_rows(rows)
    except pickle.UnpicklingError as error:
        raise InvalidArgumentError(
            "a job saves only tensors and plain Python values, and the classes given "
            "to torch.serialization.add_safe_globals"
        ) from error


def _load_part(part: Any, state: Any, strict: bool) -> None:
    if strict or not isinstance(part, torch.nn.Module):
        part.load_state_dict(state)
        return
    for key in [key for key in state if key.endswith(STEPS_ENTRY)]:
        del state[key]
    part.load_state_dict(state, strict=False)
