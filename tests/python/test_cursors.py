"""Reading some of a table's rows: from a key, keys only, or one part."""

import numpy as np
import pyarrow.parquet as pq
import pytest


def test_every_way_of_reading_takes_a_selection(ints, tmp_path):
    ints.update({key: 10 * key for key in range(-50, 50, 2)})
    seen = []
    for part in range(3):
        some = {"start": -11, "part": part, "parts": 3}
        keys, values = (array.tolist() for array in ints.export(**some))
        assert keys and keys == sorted(keys) and values == [10 * key for key in keys]
        assert [key for batch, _ in ints.batches(**some) for key in batch] == keys
        assert list(ints.keys(**some)) == keys and list(ints.values(**some)) == values
        assert list(ints.items(**some)) == list(zip(keys, values, strict=True))
        rows = ints.to_arrow(**some).read_all().to_pydict()
        assert rows == {"key": keys, "value": values}
        path = tmp_path / "keys.parquet"
        assert ints.export_parquet(path, keys_only=True, **some) == len(keys)
        assert pq.read_table(path).to_pydict() == {"key": keys}
        seen += keys
    assert sorted(seen) == list(range(-10, 50, 2))
    assert ints.keys() & {0, 1} == {0} and next(ints.keys(start=0)) == 0


@pytest.mark.parametrize("value_dtype", ["float32", str])
def test_keys_only_and_keys_with_a_shape(store, value_dtype):
    table = store.table("t", key_dtype=str, key_shape=2, value_dtype=value_dtype)
    table.find_or_insert([["", ""], ["a", "b"], ["a", "c"]])
    assert list(table.keys(start=["a", "bb"])) == [("a", "c")]
    for some in {}, {"start": ["", ""]}:
        keys, values = table.export(keys_only=True, **some)
        assert (keys.shape, values.shape) == ((3, 2), (3, 0))
    keys, values = table.export(start=["z", ""])
    assert (keys.shape, values.shape) == ((0, 2), (0,))
    assert (keys.dtype, values.dtype) == tuple(a.dtype for a in table.export())


def test_a_part_of_many_batches(store):
    table = store.table("t", value_dtype="int64", value_shape=64)
    keys = np.arange(8000)
    table.insert(keys, np.repeat(keys, 64).reshape(-1, 64))
    assert len(list(table.batches(part=1, parts=2))) > 1
    parts = [table.export(part=part, parts=2) for part in range(2)]
    assert all((some == values[:, -1]).all() for some, values in parts)
    assert sorted(np.concatenate([some for some, _ in parts])) == keys.tolist()


@pytest.mark.parametrize(
    ("selection", "error", "cause"),
    [
        ({"part": 2, "parts": 2}, ValueError, "part"),
        ({"parts": 0}, ValueError, "part"),
        ({"part": -1}, ValueError, "part"),
        ({"start": [1, 2]}, ValueError, "shape"),
        ({"start": []}, ValueError, "shape"),
        ({"start": 0.5}, TypeError, "int64"),
        ({"begin": 1}, TypeError, "begin"),
    ],
)
def test_bad_selections_fail_at_once(ints, selection, error, cause):
    for read in ints.batches, ints.keys, ints.items, ints.values, ints.to_arrow:
        with pytest.raises(error, match=cause):
            read(**selection)
