"""Import and export: the library's formats, Arrow and Parquet."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stowtable import InvalidArgumentError, text


def test_import_and_export(store, tmp_path):
    source = tmp_path / "a.txt"
    source.write_text('title\nx,id,y\n"1,5",a,2\n3,b,4\n')
    result = store.import_files(
        "t",
        source,
        format="csv",
        skip_lines=1,
        key_column="id",
        value_columns=["y", "x"],
        value_dtype=np.float16,
        decimal_mark=",",
    )
    table = store.table("t")
    assert (result.format, result.rows, result.table.value_dtype) == (
        "csv",
        2,
        "float16",
    )
    assert table == {"a": [2, 1.5], "b": [4, 3]}
    assert table.export_file(tmp_path / "a.npy", keys_file=tmp_path / "keys") == 2
    assert np.array_equal(np.load(tmp_path / "a.npy"), table.export()[1])
    with pytest.raises(InvalidArgumentError, match="word2vec"):
        store.import_files("u", source, format="nonesuch")


def test_text(ints):
    assert text.row_to_json(ints, 1, 2) == '{"key": 1, "value": 2}'
    assert text.row_to_json(ints, 1) == '{"key": 1, "value": null}'
    assert text.display(np.array([0.5, 2.5])) == "[0.5, 2.5]"
    assert "\x1b" not in text.display("\x1b[0m")
    assert text.parse("1, 2", "int8", 2).tolist() == [1, 2]
    assert text.parse("61", str, hex=True) == "a"


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        ("bool", ()),
        ("uint64", ()),
        ("float16", (2,)),
        ("bfloat16", (2,)),
        ("float32", (2, 3)),
        ("complex64", ()),
        ("complex128", (2,)),
        ("string", (2,)),
        ("int8", (0,)),
    ],
)
@pytest.mark.parametrize("rows", [0, 5])
def test_arrow_and_parquet_round_trips(store, tmp_path, dtype, shape, rows):
    table = store.table("t", key_dtype=str, value_dtype=dtype, value_shape=shape)
    values = np.arange(rows * int(np.prod(shape))).reshape(rows, *shape)
    if dtype.startswith("complex"):
        values = values * (1 + 2j)
    values = {"string": values.astype(str), "bool": values != 0}.get(dtype, values)
    table.insert([f"é{n}" for n in range(rows)], values)

    assert table.export_parquet(tmp_path / "t.parquet") == rows
    assert store.import_parquet("file", tmp_path / "t.parquet") == rows
    assert store.import_arrow("stream", table.to_arrow()) == rows
    for copy in store.table("file"), store.table("stream"):
        assert (copy.value_dtype, copy.value_shape) == (dtype, shape) and copy == table


def test_unsigned_keys_stay_unsigned(store):
    data = pa.table({"key": pa.array([2**63], pa.uint64()), "value": [1]})
    store.import_arrow("t", data)
    assert pa.table(store.table("t").to_arrow()).to_pydict() == data.to_pydict()


def test_what_arrow_sees(store):
    table = store.table("t", value_shape=2)
    table.update({2: [3, 4], 1: [1, 2]})
    assert pa.table(table.to_arrow()).to_pydict() == {
        "key": [1, 2],
        "value": [[1, 2], [3, 4]],
    }
    assert pa.RecordBatchReader.from_stream(table).read_all().num_rows == 2


def test_other_programs_columns(store, tmp_path):
    data = pa.table(
        {
            "other": [None, None, None],
            "word": pa.array(["a", "b", "c"]).dictionary_encode(),
            "vector": [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]],
        }
    )
    columns = {"key_column": "word", "value_column": "vector"}
    pq.write_table(data.slice(1), tmp_path / "a.parquet", row_group_size=1)
    store.import_parquet("t", tmp_path / "a.parquet", value_dtype="float32", **columns)
    table = store.table("t")
    assert table == {"b": [3, 4], "c": [5, 6]}
    table.clear()
    table.insert_arrow(data.to_batches()[0].slice(2), **columns)
    store.import_arrow("t", data.slice(0, 1), mode="merge", **columns)
    assert table == {"a": [1, 2], "c": [5, 6]}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"key": [1, None], "value": [[1], [2]]}, "'key' holds a null"),
        ({"key": [1, 2], "value": [[1], [None]]}, "'value' holds a null"),
        ({"key": [1, 2], "value": [[1], [2, 3]]}, "lists of 1 and of 2"),
        ({"key": [1, 2], "values": [1, 2]}, "column 'value'"),
        ({"key": [0.5], "value": [{"a": 1, "b": 2}]}, "no table holds"),
    ],
)
def test_bad_columns_load_nothing(store, columns, message):
    with pytest.raises(InvalidArgumentError, match=message):
        store.import_arrow("t", pa.table(columns))
    assert store.tables() == []


def test_strings_that_are_not_utf8_need_binary_columns(store, tmp_path):
    table = store.table("t", key_dtype=bytes)
    table[b"\xff"] = 1
    with pytest.raises(InvalidArgumentError, match="as_bytes"):
        table.export_parquet(tmp_path / "a.parquet")
    assert [path.name for path in tmp_path.iterdir()] == ["store"]
    table.as_bytes().export_parquet(tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet")["key"].to_pylist() == [b"\xff"]


def test_a_replacing_import_keeps_the_tables_settings(store, tmp_path):
    settings = {"time_to_live": 60, "max_load_factor": 0.5, "attributes": {"a": "b"}}
    old = store.table("t", value_dtype="int64", **settings).info()
    data = pa.table({"key": [1], "value": [2]})
    pq.write_table(data, tmp_path / "a.parquet")
    store.import_parquet("t", tmp_path / "a.parquet", mode="replace")
    info = store.table("t").info()
    assert (info.rows, info.attributes) == (1, {"a": "b"})
    assert (info.time_to_live, info.max_load_factor) == (old.time_to_live, 0.5)

    store.import_arrow("t", pa.table({"key": [1], "value": ["x"]}), mode="replace")
    info = store.table("t").info()
    assert (info.value_dtype, info.attributes) == ("string", {})
    assert info.time_to_live == old.time_to_live
    store.import_arrow("t", data, mode="replace", time_to_live=None)
    assert store.table("t").info().time_to_live is None
    assert store.import_arrow("new", data, mode="replace") == 1


def test_export_parquet_keeps_the_mode_and_the_link(ints, tmp_path):
    ints[1] = 2
    path, link = tmp_path / "a.parquet", tmp_path / "link.parquet"
    path.touch(0o600)
    link.symlink_to(path)
    (tmp_path / ".stowtable-pending-1").touch()
    assert ints.export_parquet(link) == 1
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert pq.read_table(path)["value"].to_pylist() == [2]
    assert not list(tmp_path.glob(".*"))
    with pytest.raises(FileNotFoundError):
        ints.export_parquet(tmp_path / "absent" / "a.parquet")
    with pytest.raises(IsADirectoryError):
        ints.export_parquet(tmp_path)


@pytest.mark.filterwarnings("error")
def test_arrow_arrays_are_read_and_never_written(ints):
    ints.insert(pa.array([1]), pa.array([2]))
    assert ints[1] == 2
    with pytest.raises(TypeError, match="out must be"):
        ints.find([1], out=pa.array([0]))
