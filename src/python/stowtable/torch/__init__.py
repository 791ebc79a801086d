"""Embeddings for PyTorch that need no checkpoint. docs/training.md is the manual.

items = st.Embedding(store, "items", 64)
optimizer = st.Adagrad([items], lr=0.05)
loss(items(ids)).backward()
optimizer.step()  # one commit to the store
optimizer.zero_grad()
"""

from ..embedding import Initializer
from ._job import Job
from ._layers import Embedding, EmbeddingBag
from ._optimizers import SGD, Adagrad, RowwiseAdagrad, SparseAdam
from ._sharded import ShardedEmbedding

__all__ = [
    "SGD",
    "Adagrad",
    "Embedding",
    "EmbeddingBag",
    "Initializer",
    "Job",
    "RowwiseAdagrad",
    "ShardedEmbedding",
    "SparseAdam",
]
