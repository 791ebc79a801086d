"""stowtable.embedding, and transactions of several tables."""

import pickle

import numpy as np
import pytest

import stowtable
from stowtable.embedding import Bags, Embedding, Gradient, Initializer, Optimizer


def test_a_step_is_one_commit_with_the_callers_rows(store, ints):
    items = Embedding.open(store, "items", 2, initializer=Initializer.constant(1))
    sgd = Optimizer(store, items, "sgd")
    gradients = [
        Gradient([[1], [1]], [[[1, 2]], [[3, 4]]]),
        Gradient([1, 2], [[4, 8]], Bags([0], "mean", [1, 3])),
    ]
    with store.commit() as step:
        sgd.step(step, gradients, learning_rate=0.5)
        step.insert(ints, 0, 7)
        assert len(items.table) == 0
    assert items.lookup([1, 2, 3]).tolist() == [[-1.5, -3], [-0.5, -2], [1, 1]]
    assert items.lookup([2, 3], Bags([0, 0])).tolist() == [[0, 0], [0.5, -1]]
    assert (sgd.steps, ints[0], len(items.table)) == (1, 7, 2)


@pytest.mark.parametrize(
    "gradient, message",
    [
        (Gradient([1], [[1, np.nan]]), "nan in row 0, column 1"),
        (Gradient([1, 2], [1, 2, 3, 4]), r"shape \(2, 2\), not \(4,\)"),
        (Gradient([[1]], [[1, 2]], Bags([0])), "flat keys"),
        (Gradient([1], [[1, 2]], Bags([0], "max")), "pooling"),
        (Gradient([1], [[1, 2]], Bags([0], weights=[])), "weights"),
    ],
)
def test_a_bad_gradient_leaves_the_commit_as_it_was(store, gradient, message):
    items = Embedding.open(store, "items", 2)
    adam = Optimizer(store, items, "sparse_adam")
    with store.commit() as step:
        with pytest.raises(stowtable.InvalidArgumentError, match=message):
            adam.step(step, [Gradient([5], [[1, 1]]), gradient])
    assert (adam.steps, len(items.table)) == (0, 0)


def test_a_snapshot_has_the_same_initial_values_and_can_be_pickled(store, tmp_path):
    words = Embedding.open(store, "words", 3, key_dtype=str, seed=2**64 - 1)
    store.write_snapshot(tmp_path / "s.stow")
    served = Embedding(stowtable.open_snapshot(tmp_path / "s.stow").table("words"))
    out = np.empty((2, 3), np.float32)
    assert pickle.loads(pickle.dumps(served)).lookup(["a", b"b"], out=out) is out
    assert out.tobytes() == words.lookup([b"a", "b"]).tobytes() and out.all()
    with pytest.raises(stowtable.InvalidArgumentError, match=str(2**64 - 1)):
        Embedding.open(store, "words", 3, key_dtype=str, seed=0)


def test_a_transaction_of_several_tables(store, ints):
    names = store.table("names", value_dtype=str)
    names[1] = "one"

    def move(source, target, fails=False):
        target.insert(1, len(source.find(1)[()]))
        source.remove(1)
        if fails:
            raise KeyError("no")
        return source

    with pytest.raises(KeyError):
        store.transact([names, ints], lambda *both: move(*both, fails=True))
    assert (dict(names), dict(ints)) == ({1: "one"}, {})
    kept = store.transact([names, ints], move)
    assert (dict(names), dict(ints)) == ({}, {1: 3})
    with pytest.raises(stowtable.FailedPreconditionError):
        kept.find(1)
