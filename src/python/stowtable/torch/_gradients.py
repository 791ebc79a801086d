"""How a layer's gradients get from autograd to an optimizer.

The rows are no tensor, so they have no `.grad`. Each layer has a parameter of one
element instead, its anchor, and keeps its gradients for as long as the anchor
keeps its own: they count once autograd accumulates into the anchor, and go once
anything zeroes it. So that this shows, autograd is given a marker to accumulate.
"""

import threading
import warnings
import weakref
from collections.abc import Callable
from typing import Any

import torch

from .._arrays import Array
from ..embedding import Gradient

# The smallest normal float16, which is next to nothing in a norm.
_MARKER = 2.0**-14


class _Arrivals(list[Gradient]):
    """Those of one backward pass. Its graph keeps them alive."""


class Pending:
    """What `.grad` would hold: the gradients since the last `zero_grad`.

    Any threads may run backward passes at once.
    """

    def __init__(self, label: str) -> None:
        self.has_optimizer = False
        self._label = label
        self._lock = threading.Lock()
        self._gradients: list[Gradient] = []
        self._are_taken = False
        self._lost_some = False
        # A backward pass has had gradients that it has not accumulated.
        self._was_bypassed = False
        self._watched: weakref.ref[torch.Tensor] | None = None
        self._arrivals = weakref.WeakValueDictionary[int, _Arrivals]()

    def __reduce__(self) -> tuple[Any, ...]:
        # Only layers that serve are copied, and they have no gradients.
        return Pending, (self._label,)

    def watch(self, anchor: torch.Tensor) -> None:
        """For each lookup that will have a gradient."""
        if self._gradients and not self.has_optimizer:
            self._warn(
                "gets gradients but is not being trained. Give it to an optimizer of "
                "stowtable.torch, since torch.optim's cannot reach its rows, or "
                "freeze it with requires_grad_(False)"
            )
        # A dense optimizer follows the marker, which would add to a penalty.
        anchor.data.zero_()
        with self._lock:
            # Moving a model may replace its parameters.
            if self._watched is None or self._watched() is not anchor:
                self._watched = weakref.ref(anchor)
                anchor.register_hook(self._before_accumulating)
                anchor.register_post_accumulate_grad_hook(self._after_accumulating)

    def arrivals(self) -> _Arrivals:
        """Where the gradients of the backward pass that is running wait."""
        self._was_bypassed = True
        task = torch._C._current_graph_task_id()
        return self._arrivals.setdefault(task, _Arrivals())

    def clear(self) -> None:
        with self._lock:
            self._gradients, self._lost_some = [], False

    def take(self, anchor: torch.Tensor, again: bool) -> list[Gradient]:
        """For a step. Until they are zeroed, the next may take them `again`."""
        with self._lock:
            marker = self._forget_if_zeroed(anchor)
            is_fresh = again or not self._are_taken
            gradients = self._gradients.copy() if is_fresh else []
            lost_some, self._lost_some = self._lost_some, False
            was_bypassed, self._was_bypassed = self._was_bypassed, False
            self._are_taken = True
        if lost_some:
            self._warn(
                "had gradients zeroed before any step had taken them. If that was "
                "meant, use its own optimizer's zero_grad()"
            )
        elif was_bypassed and marker != 0 and not gradients:
            self._warn("is trained by backward(), and not by assigning to .grad")
        return gradients

    def _warn(self, what: str) -> None:
        warnings.warn(f"{self._label} {what}", RuntimeWarning, stacklevel=3)

    def _before_accumulating(self, gradient: torch.Tensor) -> torch.Tensor:
        with self._lock:
            marker = self._forget_if_zeroed(self._watched and self._watched())
        # Clipping wears the marker down, and many of them would add up.
        return torch.full_like(gradient, _MARKER if marker < _MARKER / 2 else 0)

    def _after_accumulating(self, anchor: torch.Tensor) -> None:
        arrivals = self.arrivals()
        with self._lock:
            self._gradients += arrivals
            self._are_taken &= not arrivals
            self._was_bypassed = False
        arrivals.clear()

    def _forget_if_zeroed(self, anchor: Any) -> float:
        """Returns what is left of the marker."""
        gradient = None if anchor is None else anchor.grad
        marker = 0 if gradient is None else gradient.item()
        if self._gradients and marker == 0:
            self._lost_some |= self.has_optimizer and not self._are_taken
            self._gradients = []
        return marker


# From the gradient of a lookup's result, it gives that of the rows if they are
# being trained, and that of the weights if they need one.
Split = Callable[[Array], tuple[Gradient | None, torch.Tensor | None]]


class Tracked(torch.autograd.Function):
    """Makes a tensor of looked-up rows, which may also depend on `weights`."""

    @staticmethod
    def forward(
        ctx: Any,
        anchor: torch.Tensor,
        weights: torch.Tensor | None,
        rows: Array,
        pending: Pending,
        split: Split,
    ) -> torch.Tensor:
        ctx.anchor, ctx.pending, ctx.split = anchor, pending, split
        ctx.arrivals = []
        return torch.from_numpy(rows)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
        # Autograd may give the same memory to a parameter, which changes it.
        # NumPy copies it without waiting for PyTorch's pool of threads.
        of_rows, of_weights = ctx.split(gradient.numpy(force=True).copy())
        if of_rows is not None:
            arrivals = ctx.pending.arrivals()
            arrivals.append(of_rows)
            ctx.arrivals.append(arrivals)
        return torch.zeros_like(ctx.anchor), of_weights, None, None, None
