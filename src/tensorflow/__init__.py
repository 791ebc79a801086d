"""Durable tables and embeddings for TensorFlow. docs/tensorflow.md is the manual.

Build the op once with `python -m stowtable.tensorflow.build`. Importing this
package registers it, which every process that runs the tables must do.
"""

from stowtable.tensorflow import _library
from stowtable.tensorflow._commit import Commit
from stowtable.tensorflow._export import export_checkpoint, export_saved_model
from stowtable.tensorflow._import import SavedTable, import_table, list_tables
from stowtable.tensorflow._sharded import ShardedHashTable
from stowtable.tensorflow._tables import (
    DenseHashTable,
    MutableHashTable,
    load_saved_model,
)

try:
    from stowtable.tensorflow._embedding import Embedding
    from stowtable.tensorflow._optimizers import (
        SGD,
        Adagrad,
        RowwiseAdagrad,
        SparseAdam,
    )
except ImportError as error:
    # The tables work without Keras, which may be set to a backend that is missing.
    _keras_error = error

    def __getattr__(name: str) -> object:
        if name in __all__:
            raise ImportError(f"{name} needs Keras 3") from _keras_error
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "SGD",
    "Adagrad",
    "Commit",
    "DenseHashTable",
    "Embedding",
    "MutableHashTable",
    "RowwiseAdagrad",
    "SavedTable",
    "ShardedHashTable",
    "SparseAdam",
    "export_checkpoint",
    "export_saved_model",
    "import_table",
    "list_tables",
    "load_saved_model",
]

# Not yet there when the build command imports this package.
if _library.PATH.exists():
    _library.ops()
