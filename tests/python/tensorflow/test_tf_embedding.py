"""The layer and its optimizers. test_tf_embedding_files.py saves and loads them."""

import importlib
import sys

import keras
import numpy as np
import pytest
import stowtable.tensorflow as stf
import tensorflow as tf
from numpy.testing import assert_allclose
from tf_support import SEED, assert_same_bits, embedding, ints, rater, steps, stored

import stowtable
from stowtable import embedding as core

ALL = np.arange(6)
# Few ids, so that every batch repeats some.
IDS = np.random.default_rng(SEED).integers(0, 6, (16, 2))
RATINGS = np.random.default_rng(SEED).normal(size=16).astype(np.float32)


def twin(layer, **options):
    """Keras's own layer, starting from the same rows."""
    stock = keras.layers.Embedding(len(ALL), 3, **options)
    stock.build()
    stock.set_weights([layer(ALL).numpy()])
    return stock


def fit(model, ids=IDS, **options):
    return model.fit(ids, RATINGS, batch_size=8, shuffle=False, verbose=0, **options)


def descend(optimizer, weights, loss):
    with tf.GradientTape() as tape:
        scaled = optimizer.scale_loss(loss())
    optimizer.apply(tape.gradient(scaled, weights), weights)


def assert_close(ours, theirs):
    assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("rate", "settings", "options"),
    [
        (0.1, {}, {}),
        (0.1, {"loss_scale_factor": 64.0}, {"run_eagerly": True}),
        (
            keras.optimizers.schedules.ExponentialDecay(0.2, 1, 0.5),
            {},
            {"steps_per_execution": 2},
        ),
    ],
    ids=["graph", "eager and scaled", "schedule in a loop"],
)
def test_fit_matches_keras_under_sgd(rate, settings, options, tmp_path):
    layer = embedding(tmp_path)
    stock, start = twin(layer), layer(ALL)
    ours = rater(layer, stf.SGD(rate, **settings), **options)
    theirs = rater(stock, keras.optimizers.SGD(rate), run_eagerly=True)
    slower = keras.callbacks.LearningRateScheduler(lambda epoch: 0.1 / (1 + epoch))
    callbacks = [slower] if isinstance(rate, float) else []
    losses = [
        fit(model, epochs=2, callbacks=callbacks).history["loss"]
        for model in (ours, theirs)
    ]
    assert_close(*losses)
    assert_close(layer(ALL), stock(ALL))
    assert_close(ours.get_weights()[1], theirs.get_weights()[1])
    assert np.abs(layer(ALL) - start).max() > 0.01
    assert steps(tmp_path) == int(ours.optimizer.iterations) == 4


@pytest.mark.parametrize(
    ("optimizer", "stock_optimizer", "settings"),
    [
        (stf.Adagrad, keras.optimizers.Adagrad, {"initial_accumulator_value": 0.3}),
        (stf.SparseAdam, keras.optimizers.Adam, {"beta_1": 0.5, "beta_2": 0.75}),
        (stf.SparseAdam, keras.optimizers.Adam, {"epsilon": 0.25}),
    ],
)
def test_the_rules_match_keras_when_every_key_comes_once(
    optimizer, stock_optimizer, settings, tmp_path
):
    layer = embedding(tmp_path)
    stock = twin(layer)
    for one, make in ((layer, optimizer), (stock, stock_optimizer)):
        rule = make(0.1, **settings)
        for _ in range(3):
            descend(rule, one.trainable_weights, lambda one=one: (one(ALL) - 1) ** 2)
    assert_close(layer(ALL), stock(ALL))


@pytest.mark.parametrize(
    "keys",
    [
        ints([2**62, -1]),
        tf.constant([2**64 - 1, 0], tf.uint64),
        tf.constant([b"\xff", b""]),
    ],
)
@pytest.mark.parametrize("traced", [False, True])
def test_all_uses_of_a_key_are_summed_before_the_rule(keys, traced, tmp_path):
    options = {"key_dtype": keys.dtype, "embeddings_initializer": "zeros"}
    layer, same_table = embedding(tmp_path, **options), embedding(tmp_path, **options)
    optimizer = stf.RowwiseAdagrad(1.0, initial_accumulator_value=9.0)
    inner = tf.function(lambda: layer(keys[:1]))

    def loss():
        uses = [layer(tf.gather(keys, [0, 1, 0])), inner(), same_table(keys[:1])]
        return tf.reduce_sum(tf.concat(uses, 0))

    def step():
        descend(optimizer, layer.weights + same_table.weights, loss)

    (tf.function(step) if traced else step)()
    assert_close(layer(keys)[:, 0], [-4 / 25**0.5, -1 / 10**0.5])
    assert steps(tmp_path) == 1
    state = stowtable.open_snapshot(tmp_path).table("e.optimizer")
    assert state.value_shape == (1,)


@pytest.mark.parametrize(("dtype", "key"), [("int64", -8), ("uint64", 2**64 - 8)])
def test_gradients_pass_through_branches(dtype, key, tmp_path):
    layer = embedding(tmp_path, embeddings_initializer="zeros", key_dtype=dtype)
    optimizer = stf.SGD(1.0)

    @tf.function
    def step(wanted):
        def loss():
            more = tf.cond(wanted, lambda: layer(ints(-8)), lambda: tf.zeros(3))
            return layer(ints(7)) + more

        descend(optimizer, layer.weights, loss)

    step(tf.constant(True))
    step(tf.constant(False))
    assert stored(tmp_path, "e") == {7: [-2] * 3, key: [-1] * 3}


def test_fit_keeps_every_bit_of_unsigned_ids(tmp_path):
    hashes = ~IDS.astype(np.uint64)
    fit(rater(embedding(tmp_path, key_dtype="uint64"), stf.SGD(0.1)), hashes)
    assert list(stored(tmp_path, "e")) == np.unique(hashes).tolist()


def test_control_flow_that_would_lose_the_keys_is_refused(tmp_path):
    ids, words = embedding(tmp_path), embedding(tmp_path, "w", key_dtype="string")
    scale = tf.Variable(1.0)

    def loop():
        return tf.map_fn(
            lambda key: scale * ids(key), ints([-1]), fn_output_signature=tf.float32
        )

    def branch():
        return tf.cond(scale > 0, lambda: scale * words(tf.constant("a")), scale.value)

    def gradient(loss):
        with tf.GradientTape() as tape:
            value = loss()
        return tape.gradient(value, scale)

    for layer, loss, key in ((ids, loop, ints(-1)), (words, branch, tf.constant("a"))):
        with pytest.raises(ValueError, match="look the keys up before"):
            tf.function(gradient)(loss)
        layer.trainable = False
        assert_close(tf.function(lambda f: gradient(f))(loss), np.sum(layer(key)))


@pytest.mark.parametrize("traced", [False, True])
def test_a_bad_gradient_changes_no_weight(traced, tmp_path):
    first, second = embedding(tmp_path, "a"), embedding(tmp_path, "b")
    bias = keras.Variable(0.0)
    weights = [bias, *first.weights, *second.weights]
    optimizer = stf.Adagrad(0.1)

    def step(factor):
        descend(optimizer, weights, lambda: bias + first(ALL) + factor * second(ALL))

    def everything():
        names = ("a", "a.optimizer", "b", "b.optimizer")
        return (
            [stored(tmp_path, name) for name in names],
            [steps(tmp_path, name) for name in "ab"],
            [variable.numpy() for variable in (bias, *optimizer.variables)],
        )

    step = tf.function(step) if traced else step
    step(tf.constant(1.0))
    before = everything()
    assert before[1] == [1, 1]
    # The last is finite, but its square is not.
    for factor in (np.nan, np.inf, 1e30):
        with pytest.raises(tf.errors.InvalidArgumentError, match='"b".*(nan|inf)'):
            step(tf.constant(factor))
        assert everything() == before


def test_lookups_and_frozen_layers_write_nothing(tmp_path):
    model = rater(embedding(tmp_path), stf.SGD(0.1), run_eagerly=True)
    model.predict(IDS, verbose=0)
    model.evaluate(IDS, RATINGS, verbose=0)
    model.trainable = False
    assert not model.trainable_weights
    frozen = embedding(tmp_path, trainable=False)
    model = rater(frozen, keras.optimizers.SGD(0.1), run_eagerly=True)
    fit(model)
    assert stored(tmp_path, "e") == {}
    with stowtable.open(tmp_path, durability="process_crash") as store:
        with pytest.raises(stowtable.NotFoundError):
            store.table("e.steps")
    frozen.trainable = True
    fit(rater(frozen, stf.SGD(0.1), run_eagerly=True))
    assert steps(tmp_path) == 2


def test_string_keys_under_fit(tmp_path):
    layer = embedding(tmp_path, key_dtype="string")
    words = tf.strings.as_string(IDS)
    losses = fit(rater(layer, stf.SparseAdam(0.01)), words, epochs=3).history["loss"]
    assert losses[-1] < losses[0]
    assert set(layer.table.export()[0].numpy()) == set(words.numpy().flat)


@pytest.mark.parametrize("keys", [ints([[4, 0]]), tf.constant([["word", ""]])])
def test_mask_zero_hides_padding(keys, tmp_path):
    layer = embedding(tmp_path, key_dtype=keys.dtype, mask_zero=True)
    inputs = keras.Input([None], dtype=keys.dtype.name)
    model = keras.Model(inputs, keras.layers.GlobalAveragePooling1D()(layer(inputs)))
    assert_same_bits(model(keys), layer(keys)[:, 0])


def test_kinds_of_input(tmp_path):
    layer = embedding(tmp_path)
    rows = layer(ints([1, 2, 3]))
    assert_same_bits(layer(tf.constant([1, 2, 3], tf.int32)), rows)
    assert_same_bits(layer(tf.ragged.constant([[1], [2, 3]]))[1], rows[1:])
    assert layer(tf.zeros([0, 2], tf.int64)).shape == [0, 2, 3]
    assert embedding(tmp_path, dtype="mixed_bfloat16")(ALL).dtype == tf.bfloat16
    for call, cause in (
        (lambda: layer(tf.ones([1])), "int64, not float32"),
        (lambda: layer(tf.constant(["1"])), "int64, not string"),
        (lambda: layer(tf.sparse.from_dense(ints([1]))), "sparse"),
        # Without an Input, a Sequential makes one of floats.
        (lambda: keras.Sequential([layer])(IDS), "keras.Input"),
    ):
        with pytest.raises(ValueError, match=cause):
            call()


def test_initial_values_are_the_librarys_and_are_kept(tmp_path):
    assert 0 < np.abs(embedding(tmp_path)(ALL)).max() < 0.05
    normal = keras.initializers.RandomNormal(1.0, 2.0, seed=5)
    rows = embedding(tmp_path, "n", embeddings_initializer=normal, time_to_live=60)(ALL)
    assert_same_bits(embedding(tmp_path, "n")(ALL), rows)
    with stowtable.open(tmp_path, durability="process_crash") as store:
        initializer = core.Initializer.normal(1, 2)
        same = core.Embedding.open(store, "same", 3, initializer=initializer, seed=5)
        assert_same_bits(same.lookup(ALL), rows)
        assert store.table("n").options.time_to_live is not None
    for options, cause in (
        ({"embeddings_initializer": "ones"}, "has the initializer"),
        ({"seed": 6}, "has the seed 5"),
        ({"key_dtype": "string"}, "int64"),
        ({"key_dtype": "int32"}, "key_dtype"),
        ({"embeddings_initializer": "glorot_uniform"}, "RandomUniform"),
    ):
        with pytest.raises(ValueError, match=cause):
            embedding(tmp_path, "n", **options)


@pytest.mark.parametrize(("optimizer", "eager"), [("sgd", True), ("adam", False)])
def test_a_plain_optimizer_says_what_to_use(optimizer, eager, tmp_path):
    model = rater(embedding(tmp_path), optimizer, run_eagerly=eager)
    with pytest.raises(TypeError, match="SGD, Adagrad"):
        fit(model)
    assert (model.get_weights()[1] == 0.5).all()


def test_settings_that_rows_cannot_have_are_refused_by_name(tmp_path):
    layer = embedding(tmp_path)
    cases = [
        (stf.SGD(**{name: value}), name)
        for name, value in (
            *(("momentum", 0.9), ("weight_decay", 0.1), ("use_ema", True)),
            *(("clipnorm", 1.0), ("clipvalue", 1.0), ("global_clipnorm", 1.0)),
            ("gradient_accumulation_steps", 2),
        )
    ]
    cases.append((stf.SparseAdam(amsgrad=True), "amsgrad"))
    cases.append((keras.optimizers.LossScaleOptimizer(stf.SGD()), "LossScaleOptimizer"))
    for optimizer, name in cases:
        with pytest.raises(ValueError, match=f"trained (with|by a) {name}"):
            descend(optimizer, layer.weights, lambda: layer(ALL))
    with tf.distribute.OneDeviceStrategy("/cpu:0").scope():
        model = rater(embedding(tmp_path), stf.SGD())
    with pytest.raises(ValueError, match="OneDeviceStrategy"):
        fit(model)
    with pytest.raises(ValueError, match="made dense"):
        stf.SGD().apply([tf.zeros([0, 3])], layer.weights)
    assert layer.table.size() == 0


def test_xla_is_not_used(tmp_path):
    with pytest.warns(UserWarning, match="jit_compile"):
        model = rater(embedding(tmp_path), stf.SGD(), jit_compile=True)
    assert not model.jit_compile


def test_a_step_has_one_store(tmp_path):
    first, second = embedding(tmp_path / "a"), embedding(tmp_path / "b")
    weights = first.weights + second.weights
    with pytest.raises(tf.errors.InvalidArgumentError, match="two stores"):
        descend(stf.SGD(), weights, lambda: first(ALL) + second(ALL))
    assert first.table.size() == 0


def test_an_unused_layer_is_remarked_on_and_not_stepped(tmp_path):
    used, unused = embedding(tmp_path, "used"), embedding(tmp_path, "unused")
    optimizer = stf.SGD()
    optimizer.build(used.weights + unused.weights)
    with tf.GradientTape() as tape:
        loss = used(ALL)
    with pytest.warns(UserWarning, match="unused/stowtable_rows"):
        optimizer.apply(tape.gradient(loss, used.weights + unused.weights))
    assert (used.table.size(), unused.table.size()) == (6, 0)


def test_another_optimizer_needs_the_old_state_dropped(tmp_path):
    layer = embedding(tmp_path)

    def step(optimizer):
        descend(optimizer, layer.weights, lambda: layer(ALL))

    def drop():
        with stowtable.open(tmp_path, durability="process_crash") as store:
            store.drop_table("e.optimizer")

    step(stf.SGD())
    with pytest.raises(tf.errors.InvalidArgumentError, match='"sgd", not "adagrad"'):
        step(stf.Adagrad())
    drop()
    step(stf.Adagrad())
    drop()
    with pytest.raises(tf.errors.NotFoundError):
        step(stf.Adagrad())
    step(stf.Adagrad())
    assert steps(tmp_path) == 1


def test_the_other_weights_may_have_their_own_optimizer(tmp_path):
    optimizers = keras.optimizers.OptimizerMap(
        keras.optimizers.AdamW(0.01, clipnorm=1.0), {".*/stowtable_rows": stf.SGD(0.1)}
    )
    both = keras.optimizers.MultiOptimizer(optimizers)
    model = rater(embedding(tmp_path), both, run_eagerly=True)
    fit(model)
    assert steps(tmp_path) == 2
    assert (model.get_weights()[1] != 0.5).all()


def test_a_step_that_keras_refuses_commits_nothing(tmp_path):
    layer, optimizer, bias = embedding(tmp_path), stf.SGD(), keras.Variable(0.0)
    optimizer.build(layer.trainable_weights)
    with pytest.raises(ValueError, match="Unknown variable"):
        descend(optimizer, [*layer.trainable_weights, bias], lambda: layer(ALL) + bias)
    assert layer.table.size() == 0


def test_the_tables_do_not_need_keras(monkeypatch):
    for name in "", "._embedding", "._anchor":
        monkeypatch.delitem(sys.modules, "stowtable.tensorflow" + name)
    monkeypatch.setattr(stowtable, "tensorflow", stf)
    monkeypatch.setitem(sys.modules, "keras", None)
    again = importlib.import_module("stowtable.tensorflow")
    assert again.MutableHashTable is stf.MutableHashTable
    with pytest.raises(ImportError, match="Embedding needs Keras"):
        _ = again.Embedding
