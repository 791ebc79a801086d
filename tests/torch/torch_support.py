"""What the PyTorch tests share."""

import multiprocessing

import torch

import stowtable
import stowtable.torch as st

# A child that is forked has PyTorch imported already.
FORK = multiprocessing.get_context("fork")


def open_store(path, **options):
    return stowtable.open(path, durability="process_crash", **options)


def ids(*keys):
    return torch.tensor(keys)


def zeros(store, name="t", width=1, **options):
    return st.Embedding(
        store, name, width, initializer=st.Initializer.zeros(), **options
    )


def rows(layer):
    """The first element of each stored row."""
    return {key: float(value[0]) for key, value in layer.table.items()}


def content(path, *names):
    """The bytes of each row of these tables."""
    view = stowtable.open_snapshot(path)
    return {
        name: {key: value.tobytes() for key, value in view.table(name).items()}
        for name in names
    }
