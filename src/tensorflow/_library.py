"""Finding and loading the compiled op."""

import functools
import os
import shlex
import shutil
from pathlib import Path
from typing import Any

import stowtable
import tensorflow as tf
from stowtable import _events

# An op built for other releases may crash this one, so it is never picked up.
PATH = Path(__file__).with_name(
    f"op-{stowtable.__version__}-tensorflow-{tf.__version__}.so"
)


def compiler() -> list[str]:
    """The command that compiles the op."""
    return shlex.split(os.environ.get("CXX", "")) or ["c++"]


def missing_compiler() -> str | None:
    """What the user must do if the op cannot be compiled here."""
    if shutil.which(program := compiler()[0]):
        return None
    return f"there is no C++ compiler {program!r}; install g++ or set CXX"


@functools.cache
def ops() -> Any:
    """Registers the ops with TensorFlow and returns their Python wrappers."""
    if not PATH.exists():
        missing = missing_compiler()
        raise ImportError(
            f"stowtable's op is not built for TensorFlow {tf.__version__}"
            + (f", and {missing}, then " if missing else "; ")
            + "run: python -m stowtable.tensorflow.build"
        )
    # The ops open stores without passing through stowtable.open.
    _events.start()
    return tf.load_op_library(str(PATH))
