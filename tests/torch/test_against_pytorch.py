"""Our layers and optimizers must give PyTorch's own weights."""

import pytest
import torch
from torch_support import open_store

import stowtable.torch as st

ROWS, WIDTH, STEPS = 60, 10, 300
EVERY = torch.arange(ROWS)

OPTIMIZERS = [
    ("SGD", {"lr": 0.05}),
    ("Adagrad", {}),
    ("Adagrad", {"lr": 0.1, "lr_decay": 0.01, "initial_accumulator_value": 0.1}),
    ("SparseAdam", {}),
    ("SparseAdam", {"lr": 0.01, "betas": (0.8, 0.9), "eps": 1e-4, "maximize": True}),
]


def plain_batch():
    shape = torch.randint(1, 6, (int(torch.randint(1, 4, ())),)).tolist()
    return (torch.randint(ROWS, shape),)


def bag_batch(weighted):
    keys = torch.randint(ROWS, (4, 5))
    weights = torch.rand(4, 5) if weighted else None
    if torch.rand(()) < 0.5:
        return keys, None, weights
    offsets = torch.cat([torch.tensor([0]), torch.randint(21, (5,)).sort().values])
    return keys.flatten(), offsets, weights.flatten() if weighted else None


def train_both(tmp_path, kind, layer_options, batch, name, options, **store_options):
    def start():
        store = open_store(tmp_path / "store", **store_options)
        layer = getattr(st, kind)(store, "t", WIDTH, **layer_options)
        optimizer = getattr(st, name)([layer], **options)
        schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.995)
        return store, layer, optimizer, schedule

    def weight():
        return st.Embedding(store, "t", padding_idx=ours.padding_idx)(EVERY).detach()

    store, ours, our_optimizer, our_schedule = start()
    first = weight()
    theirs = getattr(torch.nn, kind)(
        ROWS, WIDTH, sparse=True, _weight=first.clone(), **layer_options
    )
    their_optimizer = getattr(torch.optim, name)(theirs.parameters(), **options)
    their_schedule = torch.optim.lr_scheduler.ExponentialLR(their_optimizer, 0.995)

    for step in range(STEPS):
        if step == STEPS // 2:
            settings = our_optimizer.state_dict(), our_schedule.state_dict()
            store.close()
            store, ours, our_optimizer, our_schedule = start()
            our_optimizer.load_state_dict(settings[0])
            our_schedule.load_state_dict(settings[1])
        # No backward pass, one or two, in each of which the layer is used twice.
        passes = [(batch(), batch(), torch.randn(WIDTH)) for _ in range(step % 3)]
        for layer, optimizer, schedule in (
            (ours, our_optimizer, our_schedule),
            (theirs, their_optimizer, their_schedule),
        ):
            for one, other, target in passes:
                loss = (layer(*one) - target).square().sum() / 8
                (loss + (layer(*other) * target).sum() / 4).backward()
            optimizer.step()
            schedule.step()
            if step % 10 != 4:
                optimizer.zero_grad()

    assert (weight() - first).abs().max() > 0.01
    torch.testing.assert_close(weight(), theirs.weight.detach(), rtol=0, atol=1e-5)
    store.close()


@pytest.mark.parametrize("padding_idx", [None, 3])
@pytest.mark.parametrize("name, options", OPTIMIZERS)
def test_embedding(tmp_path, name, options, padding_idx):
    layer = {"padding_idx": padding_idx}
    train_both(tmp_path, "Embedding", layer, plain_batch, name, options)


@pytest.mark.parametrize(
    "layer, weighted, optimizer",
    [
        ({}, False, 2),
        ({"mode": "mean", "padding_idx": 3}, False, 0),
        ({"mode": "sum", "padding_idx": 3}, True, 2),
        ({"mode": "sum"}, False, 3),
    ],
)
def test_embedding_bag(tmp_path, layer, weighted, optimizer):
    def batch():
        return bag_batch(weighted)

    train_both(tmp_path, "EmbeddingBag", layer, batch, *OPTIMIZERS[optimizer])


def test_under_a_memory_budget(tmp_path):
    limits = {"memory_budget": 2000, "max_journal_bytes": 1 << 15}
    train_both(tmp_path, "Embedding", {}, plain_batch, *OPTIMIZERS[2], **limits)


@pytest.mark.parametrize("is_frozen", [False, True])
def test_the_gradient_of_a_bags_weights(store, is_frozen):
    options = {"mode": "sum", "padding_idx": 3, "include_last_offset": True}
    ours = st.EmbeddingBag(store, "t", WIDTH, **options).requires_grad_(not is_frozen)
    theirs = torch.nn.EmbeddingBag.from_pretrained(
        st.Embedding(store, "t")(EVERY).detach(), **options
    )
    keys, offsets = torch.tensor([1, 3, 2, 1, 7]), torch.tensor([0, 2, 2, 5])
    weights, target = torch.rand(5, requires_grad=True), torch.randn(3, WIDTH)
    results = []
    for layer in ours, theirs:
        out = layer(keys, offsets, weights)
        (out * target).sum().backward()
        results.append((out.detach(), weights.grad))
        weights.grad = None
    torch.testing.assert_close(*results)


def test_rowwise_adagrad(store):
    layer = st.Embedding(store, "t", WIDTH)
    optimizer = st.RowwiseAdagrad(layer, lr=0.1)
    weight, sums = layer(EVERY).detach(), torch.zeros(ROWS, 1)
    for _ in range(20):
        gradient = torch.randn(ROWS, WIDTH)
        layer(EVERY).backward(gradient)
        optimizer.step()
        optimizer.zero_grad()
        sums += gradient.square().mean(1, keepdim=True)
        weight -= 0.1 * gradient / sums.sqrt()
    torch.testing.assert_close(layer(EVERY).detach(), weight)
