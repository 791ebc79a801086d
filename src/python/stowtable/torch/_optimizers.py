"""Optimizers whose step is one commit. The arithmetic is in C++."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NoReturn, TypeAlias

import torch

from .. import embedding
from .._errors import FailedPreconditionError, InvalidArgumentError
from ._layers import LAYERS, Layer, refuse_options
from ._peers import telling
from ._sharded import route_gradients
from ._step import Step

# Layers, modules that hold some, their parameters, or groups of these in dicts.
Params: TypeAlias = torch.nn.Module | Iterable[Any]


def _layers_in(params: Any) -> list[Layer]:
    if isinstance(params, torch.nn.Module):
        return [module for module in params.modules() if isinstance(module, Layer)]
    if isinstance(params, torch.Tensor):
        if layers := [layer for layer in LAYERS if layer.anchor is params]:
            return layers
        raise InvalidArgumentError(
            f"a parameter of shape {tuple(params.shape)} is not of a stowtable "
            "layer; give it to one of torch.optim's optimizers"
        )
    if isinstance(params, tuple) and len(params) == 2 and isinstance(params[0], str):
        return _layers_in(params[1])  # from named_parameters()
    if isinstance(params, str | bytes) or not isinstance(params, Iterable):
        raise TypeError(f"expected stowtable's layers, not {type(params).__name__}")
    return [layer for each in params for layer in _layers_in(each)]


class _Optimizer(torch.optim.Optimizer):
    """`params` are layers of one store, or modules that hold them.

    The state of each row is in the store, where a new optimizer finds it; one of
    another kind is an InvalidArgumentError. `state_dict` has only the settings.
    `foreach` and `fused` have no effect. One thread at a time, though several
    optimizers may train one table at once.
    """

    _kind: ClassVar[embedding.OptimizerKind]
    # GradScaler then leaves the unscaling to `step`, which can refuse it.
    _step_supports_amp_scaling = True

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        self._trained: dict[torch.Tensor, tuple[Layer, embedding.Optimizer]] = {}
        if isinstance(params, torch.nn.Module):
            params = [params]
        super().__init__(params, defaults)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        layers = list(dict.fromkeys(_layers_in(param_group["params"])))
        if not layers:
            raise InvalidArgumentError("there is no stowtable layer to train")
        self._check(self.defaults | param_group)
        everyone = [layer for layer, _ in self._trained.values()] + layers
        for layer in everyone:
            if not layer.is_writable:
                raise FailedPreconditionError(
                    f"{layer} is over a view or a follower, and cannot be trained"
                )
        if len({layer.store.path for layer in everyone}) > 1:
            raise InvalidArgumentError(
                "a step is one commit, so its layers must be in one store"
            )
        if len({(x.table.container, x.table.name) for x in everyone}) < len(everyone):
            raise InvalidArgumentError(
                "a table comes twice; use one layer wherever its rows are needed"
            )
        opened = [embedding.Optimizer(x.store, x._rows, self._kind) for x in layers]
        super().add_param_group(param_group | {"params": [x.anchor for x in layers]})
        for layer, optimizer in zip(layers, opened, strict=True):
            self._trained[layer.anchor] = layer, optimizer
            layer._pending.has_optimizer = True

    def __getstate__(self) -> NoReturn:
        raise TypeError(
            "cannot copy or pickle this optimizer, whose state is in its store; "
            "state_dict() has its settings"
        )

    def zero_grad(self, set_to_none: bool = True) -> None:
        for layer, _ in self._trained.values():
            layer._pending.clear()
            layer.anchor.grad = None

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Trains every layer that has gradients, as one commit.

        That has the store's durability on return, or within `Job.step` is part of
        the job's. InvalidArgumentError, changing nothing, if a gradient or a
        resulting row has a NaN or an infinity.
        """
        return self._take_step(closure)

    # Some releases of torch.compile drop this mark from the method they are given.
    @torch.compiler.disable
    def _take_step(self, closure: Callable[[], Any] | None) -> Any:
        layers = [layer for layer, _ in self._trained.values()]
        store = layers[0].store
        ranks = next((layer.ranks for layer in layers if layer.ranks), None)
        job_step = Step.open()
        step = job_step or Step(store, ranks)
        with telling(ranks), step.joined(store):
            with torch.enable_grad():
                loss = None if closure is None else closure()
            if self.__dict__.pop("found_inf", None) is not None:
                raise InvalidArgumentError(
                    "GradScaler cannot see the gradients of stored rows; "
                    "use bfloat16, which needs no scaling"
                )
            # DistributedDataParallel hides a zeroing, by giving an idle rank's anchor
            # the others' gradient. So a sharded layer's are not taken twice.
            gradients = {
                layer: layer._pending.take(layer.anchor, again=layer.ranks is None)
                for layer in layers
            }
            if ranks is not None:
                gradients |= route_gradients(ranks, gradients)
            for group in self.param_groups:
                options = self._check(group)
                for layer, optimizer in map(self._trained.__getitem__, group["params"]):
                    if gradients[layer]:
                        step.train(optimizer, gradients[layer], options)
        if job_step is None:
            step.apply()
        return loss

    def _check(self, group: dict[str, Any]) -> dict[str, Any]:
        """The group's settings as the core takes them."""
        refuse_options(
            type(self).__name__,
            "it would change rows that have no gradient",
            momentum=group.get("momentum"),
            nesterov=group.get("nesterov"),
            weight_decay=group.get("weight_decay"),
        )
        for name in "lr", "eps", "lr_decay", "initial_accumulator_value":
            if not group.get(name, 0) >= 0:
                raise InvalidArgumentError(f"{name} cannot be {group[name]}")
        betas = tuple(map(float, group.get("betas", (0, 0))))
        if not all(0 <= beta < 1 for beta in betas):
            raise InvalidArgumentError(f"betas cannot be {betas}")
        return {
            "learning_rate": float(group["lr"]),
            "maximize": group["maximize"],
            "epsilon": group.get("eps"),
            "learning_rate_decay": group.get("lr_decay", 0),
            "initial_accumulator": group.get("initial_accumulator_value", 0),
            "betas": betas,
        }


class SGD(_Optimizer):
    """`torch.optim.SGD`, without momentum or weight decay."""

    _kind = "sgd"

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        defaults = {"lr": lr, "maximize": maximize}
        # They stay out of the defaults, where a scheduler would think them usable.
        unusable = {
            "momentum": momentum,
            "weight_decay": weight_decay,
            "nesterov": nesterov,
        }
        self._check(defaults | unusable)
        super().__init__(params, defaults)


class Adagrad(_Optimizer):
    """`torch.optim.Adagrad`, without weight decay, as for sparse gradients."""

    _kind: ClassVar[embedding.OptimizerKind] = "adagrad"

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        fused: bool | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "lr_decay": lr_decay,
            "weight_decay": weight_decay,
            "initial_accumulator_value": initial_accumulator_value,
            "eps": eps,
            "maximize": maximize,
        }
        super().__init__(params, defaults)


class RowwiseAdagrad(Adagrad):
    """Adagrad with one sum for a row, of the means of its squared gradients."""

    _kind = "rowwise_adagrad"


class SparseAdam(_Optimizer):
    """`torch.optim.SparseAdam`."""

    _kind = "sparse_adam"

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        defaults = {"lr": lr, "betas": betas, "eps": eps, "maximize": maximize}
        super().__init__(params, defaults)
