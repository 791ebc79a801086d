"""Moving tables between a store and TensorFlow's files."""

import json
from pathlib import Path

import numpy as np
import pytest
import stowtable.tensorflow as stf
import tensorflow as tf
from tf_support import assert_same_bits, ints, mutable, stock, stock_dense, stored

import stowtable
import stowtable.ops

RECORDED = Path(__file__).with_name("checkpoints")
FOLDERS = sorted(path.parent.name for path in RECORDED.glob("*/expected.json"))


def decode(tensor):
    data, dtype = tensor["data"], tensor["dtype"]
    if dtype == "string":
        data, dtype = [bytes.fromhex(text) for text in data], object
    return np.array(data, dtype).reshape(tensor["shape"])


def test_every_recording_is_there():
    assert len(FOLDERS) == 8


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_recording_imports_exactly_and_goes_back(folder, tmp_path):
    recording = json.loads((RECORDED / folder / "expected.json").read_text())
    prefix, store = RECORDED / folder / recording["prefix"], tmp_path / "store"
    listed = {table.keys_tensor: table for table in stf.list_tables(prefix)}
    assert listed.keys() == {table["keys_tensor"] for table in recording["tables"]}

    for expected in recording["tables"]:
        name = listed[expected["keys_tensor"]].name
        keys, values = decode(expected["keys"]), decode(expected["values"])
        marks = {k: decode(v) for k, v in expected.items() if k.endswith("_key")}
        assert stf.import_table(prefix, name, store=store, **marks) == len(keys)
        rows = stowtable.open_snapshot(store).table(name).as_bytes().export()
        assert_same_bits(rows[0], keys)
        assert_same_bits(rows[1], values)

        stf.export_checkpoint(store, tmp_path / "back", {"table": name})
        dtypes = [tf.as_dtype(expected[k]) for k in ("key_dtype", "value_dtype")]
        kind = stock.DenseHashTable if marks else stock.MutableHashTable
        table = kind(*dtypes, tf.zeros(values.shape[1:], dtypes[1]), **marks)
        tf.train.Checkpoint(table=table).read(str(tmp_path / "back")).assert_consumed()
        assert table.size() == len(keys)
        assert_same_bits(table.lookup(keys), values)


def test_paths_survive_the_round_trip(tmp_path):
    source = RECORDED / "saved_model"
    tables = stf.list_tables(source)
    for table in tables:
        stf.import_table(source, table.name, store=tmp_path / "s")
    paths = {table.name: table.name for table in tables}
    stf.export_checkpoint(tmp_path / "s", tmp_path / "ckpt", paths)
    assert stf.list_tables(tmp_path / "ckpt") == tables

    model = tf.Module()
    model.layers = [tf.Module()]
    model.layers[0].rows = stock.MutableHashTable(tf.int64, tf.float32, [0.0] * 4)
    tf.train.Checkpoint(model).read(str(tmp_path / "ckpt")).expect_partial()
    assert model.layers[0].rows.size() == 24


def test_a_table_at_the_root(tmp_path):
    mutable(tmp_path / "s").insert([1], [2.0])
    stf.export_checkpoint(tmp_path / "s", tmp_path / "ckpt", {"": "t"})
    stf.import_table(tmp_path / "ckpt", "", store=tmp_path / "s", shared_name="copy")
    assert stored(tmp_path / "s", "copy") == {1: 2}


def test_a_saved_model_goes_out_and_comes_back_with_its_sentinels(tmp_path):
    words = stf.DenseHashTable(
        *(tf.string, tf.int64, [0], ["", ""], [b"\xff", "gone"]),
        store=tmp_path / "s",
        shared_name="a/b.c",
    )
    words.insert([["x", ""], ["y", "z"]], [[1], [2]])
    mutable(tmp_path / "s", container="ranking").insert([1], [2.0])
    with stowtable.open(tmp_path / "s") as store:
        sparse = stowtable.ops.SparseTensor(np.array([[0]]), np.ones(1), np.array([1]))
        stowtable.ops.add_sparse_to_tensors_map(store, sparse, shared_name="map")
        store.write_snapshot(tmp_path / "s.stow")
    model = tmp_path / "model"
    stf.export_saved_model(tmp_path / "s.stow", model, None, {"ranking/t": 9.0})

    assert b"Stowtable" not in (model / "saved_model.pb").read_bytes()
    signatures = tf.saved_model.load(str(model)).signatures
    assert signatures["ranking/t"](ints([1, 2]))["values"].numpy().tolist() == [2, 9]
    found = signatures["a.Sb..c"](tf.constant([["y", "z"], ["y", ""]]))["values"]
    assert found.numpy().tolist() == [[2], [0]]

    # Another sentinel or shape would be refused, as would other rows.
    where = {"store": tmp_path / "s", "shared_name": "a/b.c"}
    assert stf.import_table(model, "a.Sb..c", **where) == 2


def test_a_bad_import_names_its_cause_and_creates_nothing(tmp_path):
    table = stock_dense()
    table.insert([1], [1.0])
    prefix = tf.train.Checkpoint(t=table).write(str(tmp_path / "ckpt"))
    marks = {"empty_key": -1, "deleted_key": -2}
    for name, options, cause in (
        ("other", marks, r"it has \['t'\]"),
        ("t", {}, "pass its empty_key"),
        ("t", {"empty_key": 7, "deleted_key": 8}, "not the table's own"),
        ("t", {"empty_key": [1, 2], "deleted_key": [3, 4]}, "1 elements"),
        ("t", marks | {"value_shape": [2]}, "cannot be read as"),
    ):
        with pytest.raises(ValueError, match=cause):
            stf.import_table(prefix, name, store=tmp_path / "s", **options)
    assert not (tmp_path / "s").exists()


def test_an_import_follows_the_policy(tmp_path):
    source = RECORDED / "mutable_string_int64" / "ckpt"
    (saved,) = stf.list_tables(source)
    table = stf.MutableHashTable(
        tf.string, tf.int64, 0, store=tmp_path, shared_name="t"
    )
    table.insert("newer", 1)
    where = {"store": tmp_path, "shared_name": "t"}
    with pytest.raises(tf.errors.FailedPreconditionError, match="on_import"):
        stf.import_table(source, saved.name, **where)
    assert stf.import_table(source, saved.name, on_import="replace", **where) > 1
    assert table.lookup("newer") == 0


def test_a_type_that_tensorflow_lacks_is_not_exported(tmp_path):
    stf.MutableHashTable(
        tf.string, tf.string, "", store=tmp_path / "s", shared_name="t"
    )
    with pytest.raises(ValueError, match="cannot hold 't'"):
        stf.export_checkpoint(tmp_path / "s", tmp_path / "ckpt")
    assert not list(tmp_path.glob("ckpt*"))
