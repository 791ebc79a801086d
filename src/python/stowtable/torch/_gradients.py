"""How a layer's gradients get from autograd to an optimizer.

The rows are no tensor, so they have no `.grad`. Each layer has an empty
parameter instead, its anchor. That makes autograd come to the layer, and tells
the layer when a model's gradients are zeroed.
"""

import warnings
from collections.abc import Callable
from typing import Any

import torch

from .._arrays import Array
from ..embedding import Gradient


class Pending:
    """What `.grad` would hold: the gradients since the last `zero_grad`."""

    def __init__(self, label: str) -> None:
        self.has_optimizer = False
        self._label = label
        self._gradients: list[Gradient] = []
        # The version of the anchor's gradient when a step last took these.
        self._taken_at: int | None = None
        self._lost_some = False

    def clear(self) -> None:
        self._gradients, self._taken_at, self._lost_some = [], None, False

    def add(self, anchor: torch.Tensor, gradient: Gradient) -> None:
        self._follow(anchor)
        # Autograd sets it only after the layer's last use in the graph.
        if anchor.grad is None:
            anchor.grad = torch.zeros_like(anchor)
        self._gradients.append(gradient)
        self._taken_at, self._lost_some = None, False

    def take(self, anchor: torch.Tensor) -> list[Gradient]:
        """For a step. As in PyTorch, they stay until they are zeroed."""
        self._follow(anchor)
        if self._lost_some:
            self._lost_some = False
            warnings.warn(
                f"the gradients of {self._label} were zeroed before this step; call "
                "zero_grad() only once every optimizer has stepped",
                RuntimeWarning,
                stacklevel=2,
            )
        if self._gradients:
            self._taken_at = anchor.grad._version
        return self._gradients

    def warn_if_unclaimed(self) -> None:
        if self._gradients and not self.has_optimizer:
            warnings.warn(
                f"{self._label} gets gradients but is not being trained. Give it to "
                "an optimizer of stowtable.torch, since torch.optim's cannot reach "
                "its rows, or freeze it with requires_grad_(False)",
                RuntimeWarning,
                stacklevel=2,
            )

    def _follow(self, anchor: torch.Tensor) -> None:
        if anchor.grad is None:
            lost = self._lost_some or bool(self._gradients and self._taken_at is None)
            self.clear()
            self._lost_some = lost
        # Before a step, a change in place may as well be clipping as zeroing.
        elif self._taken_at not in (None, anchor.grad._version):
            self.clear()


class Tracked(torch.autograd.Function):
    """Makes a tensor of looked-up rows, and passes its gradient to `receive`.

    `weights` is None or a tensor that the rows depend on. `receive` gets a copy
    of the gradient, and returns that of the weights if they need one.
    """

    @staticmethod
    def forward(
        ctx: Any,
        anchor: torch.Tensor,
        weights: torch.Tensor | None,
        rows: Array,
        receive: Callable[[Array], torch.Tensor | None],
    ) -> torch.Tensor:
        ctx.anchor, ctx.receive = anchor, receive
        return torch.from_numpy(rows)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
        # Autograd may give the same memory to a parameter, which changes it.
        copy = gradient.clone(memory_format=torch.contiguous_format)
        return torch.zeros_like(ctx.anchor), ctx.receive(copy.numpy()), None, None
