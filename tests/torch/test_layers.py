"""The layers among the rest of PyTorch. Nothing may lose training in silence."""

import copy
import pickle
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.utils.checkpoint import checkpoint
from torch_support import ids, open_store, rows, zeros

import stowtable
import stowtable.torch as st
from stowtable import FailedPreconditionError, InvalidArgumentError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def train(layer, optimizer, *keys):
    layer(ids(*keys)).sum().backward()
    optimizer.step()
    optimizer.zero_grad()


def test_the_package_alone_does_not_import_torch_which_can_come_later(tmp_path):
    script = """if True:
        import stowtable, sys
        store = stowtable.open("data")
        assert "torch" not in sys.modules
        import torch, stowtable.torch as st
        assert st.Embedding(store, "t", 4)(torch.tensor([7])).shape == (1, 4)
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_lookups_write_nothing(store):
    layer = st.Embedding(store, "t", 4)
    optimizer = st.SGD(layer)
    first = layer(ids(1, 2))
    with torch.no_grad():
        assert not layer(ids(1, 2)).requires_grad
    with torch.inference_mode():
        assert torch.equal(layer(ids(1, 2)), first)
    assert torch.equal(layer.eval()(ids(1, 2)), first)
    assert not layer.requires_grad_(False)(ids(1)).requires_grad
    optimizer.step()
    assert [table.last_write for table in store.tables()] == [None] * 3


def test_int64_tensors_stand_for_the_bits_of_unsigned_keys(store):
    top = 2**64 - 1
    layer = zeros(store, key_dtype="uint64", padding_idx=top - 1)
    bag = st.EmbeddingBag(store, "t", mode="sum", padding_idx=top - 1)
    unsigned = torch.tensor([top, top - 1, 1], dtype=torch.uint64)
    optimizer = st.Adagrad(layer, lr=1)
    (layer(unsigned) - 2 * layer(ids(-1, -2, 2))).sum().backward()
    optimizer.step()
    assert rows(layer) == {1: -1, 2: 1, top: 1}
    assert bag(ids(-1, -2, 2), ids(0)).item() == 2
    assert layer.table.find(unsigned).tolist() == layer([top, top - 1, 1]).tolist()
    for call, keys in (layer, [-1]), (layer, ids(-1).int()), (bag.table.find, ids(-1)):
        with pytest.raises(InvalidArgumentError, match="uint64 cannot hold -1"):
            call(keys)


def test_string_keys_and_their_padding(store):
    layer = zeros(store, key_dtype=str, padding_idx="<pad>")
    bag = st.EmbeddingBag(store, "t", padding_idx=b"<pad>")
    optimizer = st.SGD(layer, lr=1)
    out = layer([["a", b"<pad>"], ["é", b"a"]])
    out.sum().backward()
    optimizer.step()
    assert out.shape == (2, 2, 1) and rows(layer) == {"a": -2, "é": -1}
    assert bag([["a", "<pad>", "é"]]).tolist() == [[-1.5]]
    assert layer([]).shape == (0, 1)


def test_what_is_stored_is_said(store):
    st.Adagrad(st.Embedding(store, "t", 4, seed=5))
    with pytest.raises(InvalidArgumentError, match=r"float32\[4\], not .*\[8\]"):
        st.Embedding(store, "t", 8)
    with pytest.raises(InvalidArgumentError, match=r"float32\[4\].* is not .*\[8\]"):
        st.Embedding(store.view(), "t", 8)
    with pytest.raises(InvalidArgumentError, match="seed 5, not 6"):
        st.Embedding(store, "t", seed=6)
    with pytest.raises(InvalidArgumentError, match='"adagrad", not "sparse_adam"'):
        st.SparseAdam(st.Embedding(store, "t"))
    with pytest.raises(stowtable.NotFoundError):
        st.Embedding(store, "other")


def test_what_cannot_be_done_is_refused(store, tmp_path):
    layer, bag = zeros(store), st.EmbeddingBag(store, "b", 1, padding_idx=1)
    elsewhere = zeros(open_store(tmp_path / "elsewhere"))
    for message, call in [
        ("max_norm", lambda: zeros(store, max_norm=1)),
        ("mode", lambda: st.EmbeddingBag(store, "b", mode="max")),
        ("momentum", lambda: st.SGD(layer, momentum=0.9)),
        ("weight_decay", lambda: st.Adagrad([{"params": layer, "weight_decay": 1}])),
        ("lr cannot be", lambda: st.SGD(layer, lr=-1)),
        ("torch.optim's", lambda: st.SGD(torch.nn.Linear(1, 1).parameters())),
        ("no stowtable layer", lambda: st.SGD(torch.nn.Linear(1, 1))),
        ("one store", lambda: st.SGD([layer, elsewhere])),
        ("twice", lambda: st.SGD([layer, zeros(store)])),
        ("two dimensions", lambda: bag(ids(1, 2))),
        ("go up from 0", lambda: bag(ids(1, 2), ids(1))),
        ("go up from 0", lambda: bag(ids(1, 2), ids(0, 3))),
        ("mode='sum'", lambda: bag(ids(1), ids(0), torch.ones(1))),
    ]:
        with pytest.raises(InvalidArgumentError, match=message):
            call()
    with pytest.raises(TypeError, match="int64"):
        layer(torch.ones(1))
    assert [table.name for table in store.tables()] == ["b", "t"]


@pytest.mark.parametrize("bad", [float("nan"), float("inf")])
def test_a_bad_gradient_changes_no_layer(store, bad):
    good, other = zeros(store), zeros(store, "other")
    optimizer = st.Adagrad([good, other], lr=1)
    (good(ids(1)) + other(ids(1)) * bad).backward()
    with pytest.raises(InvalidArgumentError, match='"other": the gradient has'):
        optimizer.step()
    assert all(table.rows == 0 for table in store.tables())
    optimizer.zero_grad()
    train(good, optimizer, 1)
    assert (rows(good), good.steps, other.steps) == ({1: -1}, 1, 0)


@pytest.mark.parametrize("set_to_none", [True, False])
@pytest.mark.parametrize("zeroed", ["model", "layer", "sparse", "dense"])
def test_every_zero_grad_reaches_the_rows(store, zeroed, set_to_none):
    layer = zeros(store)
    model = torch.nn.Sequential(layer, torch.nn.LayerNorm(1))
    dense, sparse = torch.optim.Adam(model.parameters()), st.SGD(model, lr=1)
    owner = {"model": model, "layer": layer, "sparse": sparse, "dense": dense}[zeroed]
    for key in 1, 2:
        for _ in range(2):
            penalty = sum((each + 1).square().sum() for each in model.parameters())
            (layer(ids(key)).sum() + penalty).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        dense.step()
        sparse.step()
        owner.zero_grad(set_to_none)
    sparse.step()
    assert rows(layer) == {1: -2, 2: -2}


def test_gradients_that_nobody_applies_are_remarked_on(store):
    layer = zeros(store)
    dense = torch.optim.SGD(layer.parameters())
    train(layer, dense, 1)
    with pytest.warns(RuntimeWarning, match="is not being trained"):
        train(layer, dense, 1)

    sparse = st.SGD(layer.named_parameters(), lr=1, foreach=False)
    sparse.zero_grad()
    layer(ids(1)).backward()
    layer.anchor.grad.data.zero_()
    with pytest.warns(RuntimeWarning, match="zeroed before any step"):
        train(layer, sparse, 2)
    assert rows(layer) == {2: -1}


def test_only_gradients_that_autograd_accumulates_count(store):
    layer, scale = zeros(store), torch.ones((), requires_grad=True)
    optimizer = st.SGD(layer, lr=1)
    loss = checkpoint(lambda: layer(ids(1)) * scale, use_reentrant=False)
    torch.autograd.grad(loss, [*layer.parameters(), scale], retain_graph=True)
    loss.backward(inputs=[scale], retain_graph=True)
    loss.backward(inputs=list(layer.parameters()))
    optimizer.step()
    optimizer.zero_grad()
    assert rows(layer) == {1: -1}
    (layer.anchor.grad,) = torch.autograd.grad(layer(ids(1)), layer.anchor)
    with pytest.warns(RuntimeWarning, match="not by assigning"):
        optimizer.step()


def test_threads_may_share_a_layer(store):
    layer = zeros(store)
    optimizer = st.SGD(layer, lr=1)
    with ThreadPoolExecutor(4) as threads:
        for _ in range(50):
            list(threads.map(lambda _: layer(ids(1)).backward(), range(8)))
            optimizer.step()
            optimizer.zero_grad()
    assert rows(layer) == {1: -400}


def test_the_gradient_scaler_is_refused(store):
    layer = zeros(store)
    optimizer, scaler = st.SGD(layer), torch.amp.GradScaler("cpu")
    scaler.scale(layer(ids(1)).sum()).backward()
    with pytest.raises(InvalidArgumentError, match="GradScaler"):
        scaler.step(optimizer)
    assert rows(layer) == {}


def test_buffers_may_be_used_again_before_the_step(store):
    layer = zeros(store)
    optimizer = st.SGD(layer, lr=1)
    keys, gradient = ids(1), torch.ones(1, 1)
    out = layer(keys)
    keys += 1
    out.relu_().add(out).backward(gradient * 0)
    layer(keys).backward(gradient)
    gradient *= 5
    optimizer.step()
    assert rows(layer) == {1: 0, 2: -1}


def test_groups_and_closures(store):
    slow, fast = zeros(store, "slow"), zeros(store, "fast")
    optimizer = st.SGD([{"params": [slow]}], lr=1)
    optimizer.add_param_group({"params": fast, "lr": torch.tensor(4.0)})
    assert optimizer.step(lambda: (slow(ids(1)) + fast(ids(1))).backward() or 7) == 7
    assert (rows(slow), rows(fast)) == ({1: -1}, {1: -4})


def test_a_state_dict_has_the_step_and_loads_only_at_that_step(store, tmp_path):
    def build(where):
        return torch.nn.Sequential(zeros(where), torch.nn.Linear(1, 1))

    model = build(store)
    optimizer = st.SGD(model)
    train(model, optimizer, 1)
    state = model.state_dict()
    assert list(state) == ["0.anchor", "0.stowtable_steps", "1.weight", "1.bias"]
    build(store).load_state_dict(state)
    with pytest.raises(RuntimeError, match="of step 1, but .* is at step 0"):
        build(open_store(tmp_path / "empty")).load_state_dict(state)
    train(model, optimizer, 1)
    with pytest.raises(RuntimeError, match="is at step 2"):
        model.load_state_dict(state, strict=False)
    build(store.view()).load_state_dict(state)
    with pytest.raises(RuntimeError, match="layer.table.insert"):
        model[0].load_state_dict(torch.nn.Embedding(1, 1).state_dict(), strict=False)


def test_only_layers_that_serve_can_be_copied(store):
    layer = zeros(store)
    optimizer = st.SGD(layer, lr=1)
    train(layer, optimizer, 1)
    for copier in copy.deepcopy, pickle.dumps:
        with pytest.raises(TypeError, match="would train the same rows"):
            copier(torch.nn.Sequential(layer))
        with pytest.raises(TypeError, match="state_dict"):
            copier(optimizer)
    still = copy.deepcopy(st.Embedding(store.view(), "t"))
    train(layer, optimizer, 1)
    assert (still(ids(1)).item(), layer(ids(1)).item()) == (-1, -2)
    with pytest.raises(FailedPreconditionError, match="cannot be trained"):
        st.SGD(still)


def test_a_layer_over_a_follower_serves(tmp_path):
    with open_store(tmp_path / "s", feed_interval=0.01, feed_tables=["t"]) as store:
        layer = st.Embedding(store, "t", 3)
        served = st.EmbeddingBag(stowtable.follow(store.path), "t", mode="sum")
        served = pickle.loads(pickle.dumps(served)).requires_grad_(True)
        train(layer, st.Adagrad(layer), 1)
        deadline = time.monotonic() + 60
        while not torch.equal(out := served([[1], [2]]), layer(ids(1, 2))):
            assert time.monotonic() < deadline
        assert not out.requires_grad


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_a_compiled_model_trains_as_it_would_otherwise(store, backend):
    def run(name, wrap):
        layer = st.Embedding(store, name, 4, seed=1)
        optimizer = st.Adagrad(layer, lr=0.1)
        loss = wrap(lambda keys: layer(keys + 1).sin().sum())
        step = wrap(optimizer.step)
        for first in range(5):
            loss(ids(first, first + 1)).backward()
            step()
            optimizer.zero_grad()
        return layer.table.export()

    compiled = run("compiled", lambda call: torch.compile(call, backend=backend))
    torch.testing.assert_close(compiled, run("eager", lambda call: call))


def test_graphs_that_would_freeze_the_rows_are_refused(store):
    layer = zeros(store)
    with warnings.catch_warnings(action="ignore"):
        for capture in (
            lambda: torch.compile(layer, fullgraph=True, backend="eager")(ids(1)),
            lambda: torch.jit.trace(layer, ids(1)),
            lambda: torch.export.export(layer, (ids(1),)),
        ):
            with pytest.raises(RuntimeError):
                capture()


def test_results_have_the_dtype_of_the_model(store):
    layer = zeros(store).to(torch.bfloat16)
    assert layer(ids(1).int()).dtype == torch.bfloat16
    train(layer, st.SGD(layer, lr=0.3), 1)
    assert rows(layer) == {1: pytest.approx(-0.3)}


def test_ids_on_another_device(store):
    device = "cuda"
    if not torch.cuda.is_available():
        # Its tensors have no memory that NumPy could read either.
        from torch._lazy import ts_backend

        ts_backend.init()
        device = "lazy"
    layer, bag = zeros(store), st.EmbeddingBag(store, "b", 1, mode="sum", seed=1)
    optimizer = st.SGD([layer, bag], lr=1)
    keys, weights = ids(1, 1).to(device), torch.ones(2).to(device)
    outs = layer(keys), bag(keys, ids(0).to(device), weights)
    assert [out.device.type for out in outs] == [device] * 2
    (outs[0].sum() + outs[1].sum()).backward()
    optimizer.step()
    assert rows(layer) == {1: -2}
    assert rows(bag) == {1: pytest.approx(outs[1].cpu().item() / 2 - 2)}
