"""Finding and loading the compiled op."""

import functools
from pathlib import Path
from typing import Any

import stowtable
import tensorflow as tf
from stowtable import _events

# An op built for other releases may crash this one, so it is never picked up.
PATH = Path(__file__).with_name(
    f"op-{stowtable.__version__}-tensorflow-{tf.__version__}.so"
)


@functools.cache
def ops() -> Any:
    """Registers the ops with TensorFlow and returns their Python wrappers."""
    if not PATH.exists():
        raise ImportError(
            f"stowtable's op is not built for TensorFlow {tf.__version__}; "
            "run: python -m stowtable.tensorflow.build"
        )
    # The ops open stores without passing through stowtable.open.
    _events.start()
    return tf.load_op_library(str(PATH))
