"""Tables take CPU tensors as they take arrays, and without a copy."""

import numpy as np
import pytest
import torch
from torch.testing._internal.two_tensor import TwoTensor

import stowtable

DTYPES = "bool int8 uint8 int32 uint64 float16 bfloat16 float32 complex64".split()


@pytest.mark.parametrize("name", DTYPES)
def test_rows_go_in_and_come_out_in_place(store, name):
    table = store.table("t", value_dtype=name, value_shape=3)
    keys = torch.tensor([[5], [-7]])
    values = torch.tensor([[[1, 0, 1]], [[0, 1, 1]]]).to(getattr(torch, name))
    assert table._values.convert(values)[0].ctypes.data == values.data_ptr()
    assert table._keys.convert(keys)[0].ctypes.data == keys.data_ptr()
    table.insert(keys, values)
    out = torch.zeros_like(values)
    assert table.find(keys, out=out) is out
    assert out.tolist() == values.tolist()


def test_every_call_takes_bfloat16(store):
    def half(*values):
        return torch.tensor(values, dtype=torch.bfloat16)

    table = store.table("t", value_dtype="bfloat16")
    one, two, three = torch.arange(1, 4).split(1)
    table.replace(one, half(1.5))
    table.accumulate(one, half(2))
    assert table.find_or_insert(two, half(0.25)).tolist() == [0.25]
    assert table.find(three, half(9)).tolist() == [9]
    store.commit().insert(table, three, half(1)).accumulate(table, two, half(1)).apply()
    table.transact(lambda rows: rows.insert(one + 3, half(4)))
    with store.load("t", mode="merge") as loader:
        loader.add(one + 4, half(5))
    table[torch.tensor(6)] = half(6)[0]
    table.remove(three)
    assert table.contains(torch.tensor([2, 3])).tolist() == [True, False]
    assert dict(table) == {1: 3.5, 2: 1.25, 4: 4, 5: 5, 6: 6}
    assert list(table.keys(start=torch.tensor(5))) == [5, 6]
    wide = store.table("wide", value_dtype="float32")
    wide.insert(one, half(1.5))
    assert wide[1] == 1.5
    assert stowtable.shard_of(three, 7) == stowtable.shard_of([3], 7)


def test_parameters_and_views_are_read_rightly(store):
    table = store.table("t", value_shape=2)
    weight = torch.nn.Parameter(torch.arange(6.0).reshape(2, 3))
    table.insert(torch.arange(6)[::2], weight.T)
    assert table.find([0, 2, 4]).tolist() == weight.T.tolist()
    table.insert(torch.arange(0), torch.ones(0, 2))
    table.insert([1, 3], torch.ones(1).expand(2, 2))
    assert table[3].tolist() == [1, 1]
    # Neither has its sign in its memory.
    conjugate = torch.tensor([[1j, 2j]]).conj()
    for tensor in conjugate, conjugate.imag:
        with pytest.raises(RuntimeError, match="resolve_"):
            table.insert([9], tensor)
    with pytest.raises(stowtable.InvalidArgumentError, match="cannot hold"):
        table.insert([9], torch.full((1, 2), 0.1, dtype=torch.float64))


def test_an_out_that_does_not_fit_is_refused(store):
    table = store.table("t", value_shape=2)
    for out in torch.ones(2, 2).T, torch.ones(2, 2).double(), torch.ones(4):
        with pytest.raises(stowtable.InvalidArgumentError, match="out must be"):
            table.find([1, 2], out=out)
    for out in torch.ones(2, 2, requires_grad=True), torch.ones(2, 2, device="meta"):
        with pytest.raises(TypeError, match="CPU tensor"):
            table.find([1, 2], out=out)


def test_autograd_hears_of_an_out_that_it_had_saved(store):
    out, weight = torch.ones(1), torch.ones(1, requires_grad=True)
    loss = out * weight
    store.table("t", value_dtype="float32").find([1], out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_any_tensor_that_speaks_dlpack(store):
    class Tensor:
        def __init__(self, array):
            self.__dlpack__ = array.__dlpack__

    table = store.table("t", value_dtype="int64")
    fixed, out = np.frombuffer(np.arange(2).tobytes(), np.int64), np.ones(2, np.int64)
    table.insert(Tensor(fixed), Tensor(fixed))
    table.find([1, 0], out=Tensor(out))
    assert out.tolist() == [1, 0]
    with pytest.raises(TypeError, match="out must be"):
        table.find([1, 0], out=Tensor(fixed))


def test_a_tensor_without_memory_of_its_own_stores_no_garbage(store):
    table = store.table("t", value_shape=2)
    with pytest.raises((RuntimeError, TypeError)):
        table.insert([1], TwoTensor(torch.ones(1, 2), torch.ones(1, 2)))
    with pytest.raises(TypeError, match="out must be"):
        table.find([1], out=torch._efficientzerotensor(1, 2))
    assert len(table) == 0
