"""How an embedding's gradient travels from its lookups to an optimizer.

A tape computes gradients only for variables, so each layer has one, its anchor,
which has no elements. The anchor's gradient is an IndexedSlices whose indices are
the keys. TensorFlow joins those of several lookups end to end, through functions
and branches, so nothing is kept on the side between a lookup and a step.
"""

import warnings
from typing import Any

import keras
from stowtable.tensorflow import _library
from stowtable.tensorflow._tables import MutableHashTable

import tensorflow as tf


class Anchor(keras.Variable):
    """The trainable weight that stands for the rows of `table`."""

    def __init__(self, table: MutableHashTable, width: int) -> None:
        super().__init__(
            "zeros", (0, width), "float32", autocast=False, name="stowtable_rows"
        )
        self.table = table
        # A Keras optimizer then gives it no state, and hands its gradient to
        # `assign` before changing any weight.
        self.overwrite_with_gradient = True

    def lookup(self, keys: tf.Tensor) -> tf.Tensor:
        rows = _library.ops().stowtable_embedding_lookup(
            self.table.resource_handle, keys, self.value
        )
        # A loop differentiates every variable that it reads, wanted or not.
        return rows if self.trainable else tf.stop_gradient(rows)

    def keys_of(self, gradient: tf.IndexedSlices) -> tf.Tensor:
        return tf.cast(gradient.indices, self.table.key_dtype)

    def assign(self, value: Any) -> Any:
        """Changes nothing, and says so to whoever expects it to."""
        if value is self:
            return self
        if isinstance(value, tf.IndexedSlices | tf.Tensor):
            raise TypeError(
                f"{self.path} stands for rows in a store, which only the optimizers "
                "of stowtable.tensorflow can train: use its SGD, Adagrad, "
                "RowwiseAdagrad or SparseAdam, or set the layer's trainable to False"
            )
        warnings.warn(
            f"{self.path} stands for rows in a store, which setting or restoring "
            "weights does not change",
            stacklevel=2,
        )
        return self


def _differentiating(kind: str) -> bool:
    """Whether the gradient being built is inside that of a "While" or a "Cond"."""
    graph = None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()
    while graph is not None:
        # TensorFlow does not export the classes of these graphs.
        name = type(graph).__name__
        if kind in name and "Grad" in name:
            return True
        graph = getattr(graph, "outer_graph", None)
    return False


@tf.RegisterGradient("StowtableEmbeddingLookup")
def _lookup_gradient(op: tf.Operation, gradient: Any) -> list[Any]:
    _, keys, anchor = op.inputs
    # A loop makes the gradient dense, and a branch takes only integer indices.
    strings = keys.dtype == tf.string
    if _differentiating("While") or (strings and _differentiating("Cond")):
        raise ValueError(
            "a stored embedding cannot be trained through a tf.while_loop, nor with "
            "string keys through a tf.cond; look the keys up before it"
        )
    if keys.dtype == tf.uint64:
        # A branch takes only signed ones. Anchor.keys_of gets the bits back.
        keys = tf.cast(keys, tf.int64)
    shape = tf.shape(anchor)
    rows = tf.reshape(gradient, [-1, anchor.shape[1]])
    return [None, None, tf.IndexedSlices(rows, tf.reshape(keys, [-1]), shape)]
