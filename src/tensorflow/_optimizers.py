"""Keras's optimizers, extended to the rows of stored embeddings."""

import inspect
from collections.abc import Sequence
from typing import Any

import keras
from stowtable.tensorflow import _library
from stowtable.tensorflow._anchor import Anchor

import tensorflow as tf

# The library's rules have no counterpart to these.
_REFUSED_SETTINGS = (
    *("momentum", "amsgrad", "weight_decay", "use_ema"),
    *("clipnorm", "clipvalue", "global_clipnorm", "gradient_accumulation_steps"),
)


def _called_by_loss_scaling() -> bool:
    # A LossScaleOptimizer leaves no mark on the optimizer that it wraps.
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == "build" and isinstance(
            frame.f_locals.get("self"), keras.optimizers.LossScaleOptimizer
        ):
            return True
    return False


class _TrainsRows(keras.optimizers.Optimizer):
    """Sends the anchors' gradients to one op, and leaves the rest to Keras."""

    # One of the choices of the step op's attribute "optimizer".
    _rule: str

    def build(self, variables: Sequence[Any]) -> None:
        if any(isinstance(variable, Anchor) for variable in variables):
            self._check_settings()
            # It tests gradients by making them dense, which keys do not allow.
            if _called_by_loss_scaling():
                raise ValueError(
                    "a stored embedding cannot be trained by a LossScaleOptimizer: "
                    "use mixed_bfloat16, or compile with auto_scale_loss=False and "
                    "give the optimizer a fixed loss_scale_factor"
                )
        super().build(variables)

    def _check_settings(self) -> None:
        if tf.distribute.has_strategy():
            raise ValueError(
                "a stored embedding cannot be trained under a distribution strategy, "
                f"here {type(tf.distribute.get_strategy()).__name__}"
            )
        for name in _REFUSED_SETTINGS:
            if getattr(self, name, None):
                raise ValueError(
                    f"a stored embedding cannot be trained with {name}; for the other "
                    "weights to have it, give them their own optimizer"
                )

    @tf.autograph.experimental.do_not_convert
    def apply(self, grads: Any, trainable_variables: Any = None) -> None:
        """Steps all stored embeddings in one commit, and then the other weights.

        The commit is as durable as the store's other writes. Steps from several
        threads lose no update to a row.

        Raises:
          ValueError: for a setting that rows cannot be trained with, or for a
            gradient of theirs that is no longer an IndexedSlices.
          InvalidArgumentError: for embeddings of different stores, rows that another
            kind of optimizer trains, or a NaN or an infinity in their gradients or
            results. No weight changes, stored or not.
          UnknownError: the disk failed. After reopening, the whole step is there or
            none of it.
        """
        grads = list(grads)
        if trainable_variables is not None:
            variables = trainable_variables = list(trainable_variables)
        else:
            variables = self._trainable_variables
        stored = []
        for i, (gradient, variable) in enumerate(zip(grads, variables, strict=False)):
            if isinstance(variable, Anchor) and gradient is not None:
                stored.append((variable, gradient))
                # Keras assigns this to the anchor, which does nothing.
                grads[i] = variable
        if stored and len(grads) != len(variables):
            raise ValueError(f"{len(grads)} gradients for {len(variables)} variables")
        if stored and self.built:
            # Keras would find this out only after the rows had been committed.
            self._check_variables_are_known(variables)
        # In a graph the other weights must wait, in case the step is refused.
        with tf.control_dependencies([self._step(stored)] if stored else []):
            super().apply(grads, trainable_variables)

    def _step(self, stored: list[tuple[Anchor, Any]]) -> Any:
        self._check_settings()
        for anchor, gradient in stored:
            if not isinstance(gradient, tf.IndexedSlices):
                raise ValueError(
                    f"the gradient of {anchor.path} has been made dense, which loses "
                    "its keys; keep this weight out of penalties and recompute_grad, "
                    "and change only the `values` of its tf.IndexedSlices"
                )
        values = [gradient.values for _, gradient in stored]
        if self.loss_scale_factor is not None:
            values = [scaled / self.loss_scale_factor for scaled in values]
        # Each rule has only some of these, and ignores the rest.
        settings = [
            tf.cast(tf.convert_to_tensor(value, dtype_hint=tf.float64), tf.float64)
            for value in (
                self.learning_rate,
                getattr(self, "epsilon", 0.0),
                getattr(self, "initial_accumulator_value", 0.0),
                getattr(self, "beta_1", 0.0),
                getattr(self, "beta_2", 0.0),
            )
        ]
        return _library.ops().stowtable_embedding_step(
            [anchor.table.resource_handle for anchor, _ in stored],
            [anchor.keys_of(gradient) for anchor, gradient in stored],
            values,
            *settings,
            optimizer=self._rule,
        )


@keras.saving.register_keras_serializable("stowtable")
class SGD(_TrainsRows, keras.optimizers.SGD):
    """Keras's SGD, which also trains stored embeddings. See `apply`."""

    _rule = "sgd"


@keras.saving.register_keras_serializable("stowtable")
class Adagrad(_TrainsRows, keras.optimizers.Adagrad):
    """Keras's Adagrad, which also trains stored embeddings. See `apply`.

    For their rows, epsilon is added after the square root and not before it.
    """

    _rule = "adagrad"


@keras.saving.register_keras_serializable("stowtable")
class RowwiseAdagrad(_TrainsRows, keras.optimizers.Adagrad):
    """This package's Adagrad, with one accumulator for each stored row."""

    _rule = "rowwise_adagrad"


@keras.saving.register_keras_serializable("stowtable")
class SparseAdam(_TrainsRows, keras.optimizers.Adam):
    """Keras's Adam, which also trains stored embeddings. See `apply`.

    A stored row and its moments change only in the steps that have its key.
    """

    _rule = "sparse_adam"
