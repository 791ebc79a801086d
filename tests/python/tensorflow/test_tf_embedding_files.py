"""What saving, loading and restarting do to a model with a stored embedding."""

import gc
import shutil
import warnings

import keras
import numpy as np
import pytest
import stowtable.tensorflow as stf
import tensorflow as tf
from tf_support import assert_same_bits, embedding, is_free, rater, steps, stored

import stowtable

IDS = np.array([[1, 2], [2, 2**40]])
RATINGS = np.array([1.0, -1.0], np.float32)
# With a key that has no row.
PROBE = np.array([[1, 2**40], [2, 99]])


def trained(store, **options):
    model = rater(embedding(store, **options), stf.SparseAdam(0.1), run_eagerly=True)
    model.train_on_batch(IDS, RATINGS)
    return model


def test_a_new_process_goes_on_where_the_last_one_stopped(tmp_path, python):
    trained(tmp_path / "store").save(tmp_path / "model.keras")
    gc.collect()
    assert is_free(tmp_path / "store")
    done = python(
        f"""
        import os, keras, numpy, stowtable.tensorflow
        model = keras.saving.load_model("model.keras")
        model.train_on_batch(numpy.array({IDS.tolist()}), numpy.array([1.0, -1.0]))
        os._exit(0)
        """
    )
    assert done.returncode == 0, done.stderr
    trained(tmp_path / "unbroken").train_on_batch(IDS, RATINGS)
    for name in ("e", "e.optimizer"):
        assert stored(tmp_path / "store", name) == stored(tmp_path / "unbroken", name)
    assert steps(tmp_path / "store") == 2


def test_a_model_does_not_load_without_its_store(tmp_path):
    trained(tmp_path / "store").save(tmp_path / "model.keras")
    gc.collect()
    shutil.move(tmp_path / "store", tmp_path / "moved")
    with pytest.raises(stowtable.NotFoundError, match="load_weights"):
        keras.saving.load_model(tmp_path / "model.keras")
    assert not (tmp_path / "store").exists()
    model = rater(embedding(tmp_path / "moved"), None)
    model.load_weights(tmp_path / "model.keras")
    assert_same_bits(model(PROBE), trained(tmp_path / "again")(PROBE))


def test_weights_hold_no_rows_and_say_so(tmp_path):
    model = trained(tmp_path / "store")
    path, weights = tmp_path / "m.weights.h5", model.get_weights()
    model.save_weights(path)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "the table")
        model.load_weights(path)
    model.train_on_batch(IDS, RATINGS)
    newer = stored(tmp_path / "store", "e")
    with pytest.warns(UserWarning, match="at step 2 and stays there.*step 1"):
        model.load_weights(path)
    assert_same_bits(model.get_weights()[1], weights[1])
    with pytest.warns(UserWarning, match="restoring weights does not change"):
        model.set_weights(weights)
    assert stored(tmp_path / "store", "e") == newer

    with pytest.raises(ValueError, match="is empty, but had 3 rows"):
        rater(embedding(tmp_path / "empty"), None).load_weights(path)
    stock = rater(keras.layers.Embedding(4, 3), None)
    stock.save_weights(path)
    with pytest.raises(ValueError, match="another kind of layer"):
        rater(embedding(tmp_path / "store"), None).load_weights(path)


def test_a_clone_shares_the_rows(tmp_path):
    model = trained(tmp_path, embeddings_initializer="normal", seed=2**63 + 1)
    clone = keras.models.clone_model(model)
    assert clone.layers[0].get_config() == model.layers[0].get_config()
    model.train_on_batch(IDS, RATINGS)
    assert_same_bits(clone.layers[0](PROBE), model.layers[0](PROBE))


def test_an_export_has_the_rows_and_the_initial_values(tmp_path):
    model = trained(tmp_path / "store", seed=7)
    model.export(tmp_path / "model", verbose=False)
    before = model(PROBE)
    model.train_on_batch(IDS, RATINGS)

    copy = stf.load_saved_model(tmp_path / "model", store=tmp_path / "copy")
    assert_same_bits(copy.serve(PROBE), before)
    with pytest.raises(tf.errors.FailedPreconditionError, match="on_import"):
        stf.load_saved_model(tmp_path / "model")
    other = embedding(tmp_path / "other", seed=8, durability="power_loss")
    with pytest.raises(tf.errors.InvalidArgumentError, match="embedding.seed"):
        stf.load_saved_model(tmp_path / "model", store=other.store)

    # A loaded model's anchor is a plain variable, which no optimizer can train.
    with tf.GradientTape() as tape:
        loss = copy.serve(PROBE)
    anchor = copy.trainable_variables[:1]
    with pytest.raises(tf.errors.InvalidArgumentError):
        keras.optimizers.SGD().apply(tape.gradient(loss, anchor), anchor)


def test_a_checkpoint_has_the_rows(tmp_path):
    model = trained(tmp_path / "store")
    prefix = tf.train.Checkpoint(layer=model.layers[0]).write(str(tmp_path / "ckpt"))
    layer = embedding(tmp_path / "copy")
    tf.train.Checkpoint(layer=layer).read(prefix).assert_consumed()
    assert stored(tmp_path / "copy", "e") == stored(tmp_path / "store", "e") != {}
