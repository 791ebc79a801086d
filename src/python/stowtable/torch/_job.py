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
from ._layers import STEPS_ENTRY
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
        self,
        store: Store | View,
        name: str = "job",
        container: str = "",
        /,
        **parts: Any,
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

    def restore(self, default: Any = None, *, strict: bool = True) -> Any:
        """Loads the parts as the last step left them, and returns its position.

        If there has been no step, it loads nothing and returns `default`. It is an
        error if a model's embeddings have taken steps outside the job since, or a
        part was not saved, unless `strict` is False.
        """
        saved = self._read()
        if saved is not None:
            missing = self._parts.keys() - saved["parts"].keys()
            if missing and strict:
                raise InvalidArgumentError(
                    f"the job {self._name!r} has the parts {sorted(saved['parts'])}, "
                    f"and not {min(missing)!r}"
                )
            for key, part in self._parts.items():
                if key not in missing:
                    _load(part, saved["parts"][key], strict)
            if isinstance(self._store, Store):
                _set_random_states(saved["random"])
        self._may_save = True
        return default if saved is None else saved["position"]

    @contextlib.contextmanager
    def step(self, position: Any = None) -> Iterator[None]:
        """Makes one commit of the steps that stowtable's optimizers take within.

        It also holds the parts as they are at the end, and `position`, which may be
        tensors and plain Python values. It has the store's durability when the
        block has been left. After an exception nothing is stored, and `restore`
        takes the parts back to where the embeddings are.
        """
        store = self._store
        if not isinstance(store, Store):
            raise FailedPreconditionError("a job over a view cannot take steps")
        if not self._may_save and self._read() is not None:
            raise FailedPreconditionError(
                f"the job {self._name!r} has been saved before, and this step would "
                "overwrite that; call restore() first, or drop its table"
            )
        step = Step(store, Ranks.known(store))
        with step.opened():
            yield
            step.apply(lambda: self._save(step, position))
        self._may_save = True

    def _read(self) -> Any:
        try:
            table = self._store.table(self._name, container=self._container)
        except NotFoundError:
            return None
        return _saved.read(_saved.check(table))

    def _save(self, step: Step, position: Any) -> None:
        parts = {key: part.state_dict() for key, part in self._parts.items()}
        keys, rows = _saved.to_rows(
            {"parts": parts, "position": position, "random": _random_states()}
        )
        # What cannot be loaded is better found now than after a crash.
        if self._table is None:
            _check_loads(rows)
            self._table = _saved.open_table(
                step.store, self._name, self._container, shard_attributes(step.ranks)
            )
        elif type(position) is not int:
            _check_loads(_saved.to_rows(position)[1])
        step.insert(self._table, keys, rows)


def _check_loads(rows: Any) -> None:
    try:
        _saved.from_rows(rows)
    except pickle.UnpicklingError as error:
        raise InvalidArgumentError(
            "a job saves only tensors and plain Python values, and the classes given "
            "to torch.serialization.add_safe_globals"
        ) from error


def _load(part: Any, state: Any, strict: bool) -> None:
    if strict or not isinstance(part, torch.nn.Module):
        part.load_state_dict(state)
        return
    for key in [key for key in state if key.endswith(STEPS_ENTRY)]:
        del state[key]
    part.load_state_dict(state, strict=False)
