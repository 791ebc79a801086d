"""Parquet as other programs write it, in the command and in the package."""

import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stowtable
from stowtable import InvalidArgumentError, _arrow

USER_FILES = Path(__file__).parents[1] / "formats/user-files"
CASES = json.loads((USER_FILES / "cases.json").read_text())
COMMAND = Path(sys.executable).with_name("stowtable")
SPARK_VECTOR = pa.struct(
    [
        ("type", pa.int8()),
        ("size", pa.int32()),
        ("indices", pa.list_(pa.int32())),
        ("values", pa.list_(pa.float64())),
    ]
)


def run(*words, **how):
    return subprocess.run([COMMAND, *words], capture_output=True, **how)


@pytest.fixture
def load(store, tmp_path):
    """Imports these columns by the library's rules, and returns the table."""

    def load(columns, **options):
        pq.write_table(pa.table(columns), tmp_path / "a.parquet")
        store.import_files("t", tmp_path / "a.parquet", mode="replace", **options)
        return store.table("t")

    return load


@pytest.mark.parametrize(
    "case", [c for c in CASES if c["format"] == "parquet"], ids=lambda c: c["name"]
)
def test_users_files(tmp_path, case):
    done = run("import", tmp_path, "t", USER_FILES / case["file"], *case["flags"])
    assert (done.returncode, done.stderr) == (0, b"")
    table = stowtable.open_snapshot(tmp_path).table("t")
    assert table.value_dtype == case.get("value_dtype", table.value_dtype)
    assert list(table.value_shape) == case.get("value_shape", [*table.value_shape])
    assert {k: np.float32(v).ravel().tolist() for k, v in table.items()} == {
        row["key"]: np.float32(row["value"]).tolist() for row in case["rows"]
    }


def test_the_command_writes_and_reads_pipes(tmp_path):
    rows = b"k,v\n18446744073709551615,[0.5 2]\n"
    flags = "--format", "csv", "--key-dtype", "uint64"
    assert run("import", tmp_path, "a", "-", *flags, input=rows).returncode == 0
    file = run("export", tmp_path, "a", "-", "--format", "parquet").stdout
    assert pq.read_table(pa.BufferReader(file)).to_pydict() == {
        "key": [2**64 - 1],
        "value": [[0.5, 2]],
    }
    flags = "--format", "parquet", "--json"
    report = json.loads(run("import", tmp_path, "b", "-", *flags, input=file).stdout)
    assert (report["format"], report["key_dtype"]) == ("parquet", "uint64")
    cut = run("import", tmp_path / "new", "t", "-", *flags, input=file[:-9])
    assert cut.returncode == 1 and not (tmp_path / "new").exists()
    assert cut.stderr.count(b"\n") == 1 and b"damaged or cut short" in cut.stderr


def test_without_pyarrow_the_command_says_so_in_a_line(python):
    done = python(f"""
        import runpy, sys
        sys.modules["pyarrow"] = None
        sys.argv[1:] = "import", "data", "t", "{USER_FILES}/doubles.parquet"
        runpy.run_module("stowtable", run_name="__main__")
    """)
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert "pip install pyarrow" in done.stderr


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        ("bool", ()),
        ("float16", (2,)),
        ("bfloat16", (2, 3)),
        ("complex64", ()),
        ("string", (2,)),
        ("int8", (0,)),
    ],
)
@pytest.mark.parametrize("rows", [0, 5])
def test_an_export_comes_back(store, tmp_path, dtype, shape, rows):
    table = store.table("t", key_shape=2, value_dtype=dtype, value_shape=shape)
    values = np.arange(rows * int(np.prod(shape))).reshape(rows, *shape)
    values = {"string": values.astype(str), "bool": values != 0}.get(dtype, values)
    table.insert(np.arange(2 * rows).reshape(rows, 2), values)
    assert table.export_file(tmp_path / "t.parquet") == rows
    assert store.import_files("u", tmp_path / "t.parquet").rows == rows
    copy = store.table("u")
    assert (copy.value_dtype, copy.value_shape) == (dtype, shape) and copy == table


def test_an_export_of_several_row_groups(store, tmp_path, monkeypatch):
    monkeypatch.setattr("stowtable._parquet._ROW_GROUP_BYTES", 1)
    table = store.table("t", value_shape=8)
    table.insert(np.arange(100_000), np.ones((100_000, 8), np.float32))
    table.export_file(tmp_path / "t.parquet")
    assert pq.ParquetFile(tmp_path / "t.parquet").num_row_groups > 1
    assert pq.read_table(tmp_path / "t.parquet").equals(pa.table(table.to_arrow()))


def test_an_export_names_a_string_that_is_not_utf8(store, tmp_path):
    table = store.table("t", key_dtype=bytes)
    table[b"\xff"] = 1
    with pytest.raises(InvalidArgumentError, match=r"xff.* is not UTF-8"):
        table.export_file(tmp_path / "a.parquet")
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (2, 0, 1)])
def test_a_tensor_keeps_its_logical_shape(store, load, order):
    stored = np.arange(48, dtype=np.float32).reshape(2, 2, 3, 4)
    kind = pa.fixed_shape_tensor(pa.float32(), (2, 3, 4), permutation=order)
    flat = pa.FixedSizeListArray.from_arrays(stored.ravel(), 24)
    columns = {"key": [0, 1], "value": pa.ExtensionArray.from_storage(kind, flat)}
    logical = np.stack([row.transpose(order) for row in stored])
    assert np.array_equal(load(columns).find([0, 1]), logical)
    store.import_arrow("u", pa.table(columns))
    assert np.array_equal(store.table("u").find([0, 1]), logical)
    with pytest.raises(InvalidArgumentError, match="shape"):
        store.table("v", value_shape=(4, 3, 2)).insert_arrow(pa.table(columns))


def test_sparks_vectors_may_be_sparse(load):
    dense = {"type": 1, "values": [1, 2, 3]}
    sparse = {"type": 0, "size": 3, "indices": [2], "values": [7]}

    def vectors(*rows):
        return load({"key": range(len(rows)), "value": pa.array(rows, SPARK_VECTOR)})

    assert vectors(sparse, dense) == {0: [0, 0, 7], 1: [1, 2, 3]}
    for change, message in [
        ({"size": 4}, "lists of"),
        ({"indices": [3]}, "broken sparse"),
        ({"indices": [0, 1]}, "broken sparse"),
        ({"values": None}, "null"),
    ]:
        with pytest.raises(InvalidArgumentError, match=message):
            vectors(dense, sparse | change)
    with pytest.raises(InvalidArgumentError, match="past the limit"):
        vectors(sparse | {"size": 2**31 - 1})


def test_columns_are_chosen_unwrapped_and_converted(load):
    wrapped = [{"list": [{"element": 0.1}, {"element": 2.0}]}]
    table = load({"Key": ["a"], "value": wrapped}, value_dtype="float32")
    assert table["a"].tolist() == [np.float32(0.1), 2]
    wide = {"id": [17.0], "x": [1.0], "y": [[2.0, 3.0]]}
    names = {"key_column": "id", "value_columns": ["y", "x"]}
    assert load(wide, key_dtype="int64", **names) == {17: [2, 3, 1]}
    assert load({"key": [7], "value": ["1.5"]}, key_dtype=str, value_dtype=float) == {
        "7": 1.5
    }


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": [1], "value": [1]}, "column 'key' among .*--key-column"),
        ({"key": [1.0], "value": [1]}, "--key-dtype int64"),
        ({"key": [1, 2], "value": [[1], None]}, "a.parquet: .*holds a null"),
        ({"key": [1, 2, 1], "value": [1, 2, 3]}, "row 3: the key 1 repeats row 1"),
        ({"key": [1], "value": [{"a": 1, "b": 2}]}, "no table holds"),
        ({"key": [1], "value": pa.array([1], pa.timestamp("s"))}, "no table holds"),
    ],
)
def test_bad_columns_load_nothing(store, load, columns, message):
    with pytest.raises(InvalidArgumentError, match=message):
        load(columns)
    assert store.tables() == []


def test_a_folder_of_parts(store, tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    data = pa.table({"key": [1, 2], "value": [[0.5], [1.5]]})
    (folder / "_SUCCESS").touch()
    (folder / "part-0.parquet").touch()
    for part, rows in enumerate([data[:0], data[:1], data[1:]], 1):
        pq.write_table(rows, folder / f"part-{part}.parquet")
    assert store.import_files("a", folder).rows == store.import_parquet("b", folder)
    assert store.table("a") == store.table("b") == {1: [0.5], 2: [1.5]}
    pq.write_table(pa.table({"key": [3], "value": [[1]]}), folder / "part-4.parquet")
    with pytest.raises(InvalidArgumentError, match="part-4.parquet: .*--value-dtype"):
        store.import_files("c", folder)


def test_what_databases_write(load):
    keys = pa.array([17], pa.decimal128(38, 0))
    assert load({"key": keys, "value": ["[1.5, 2]"]}, value_dtype="float32") == {
        17: [1.5, 2]
    }
    big = pa.array([2**64 - 1], pa.decimal128(20, 0))
    price = pa.array([Decimal("0.35")], pa.decimal128(10, 2))
    assert load({"key": big, "value": price}) == {2**64 - 1: 0.35}
    with pytest.raises(InvalidArgumentError, match="lose digits"):
        load({"key": [1], "value": big.cast(pa.decimal128(38, 9))})
    mixed = {"key": [1], "a": [2], "b": [0.5]}
    assert load(mixed, value_columns=["a", "b"]) == {1: [2, 0.5]}
    with pytest.raises(InvalidArgumentError, match="would round"):
        load(mixed | {"a": [2**53 + 1]}, value_columns=["a", "b"])


def test_a_small_file_cannot_expand_without_end(load):
    rows = [{"wrapped": {"type": 0, "size": 2**20, "indices": [], "values": []}}] * 9999
    vectors = pa.array(rows, pa.struct([("wrapped", SPARK_VECTOR)]))
    with pytest.raises(InvalidArgumentError, match="expands past the limit"):
        load({"key": [0] * 9999, "value": vectors}, on_duplicate="first")


@pytest.mark.parametrize("in_lists", [False, True])
def test_a_dictionarys_long_string_is_not_repeated_at_once(
    store, tmp_path, monkeypatch, in_lists
):
    decoded, slices = [], _arrow.slices
    monkeypatch.setattr(
        "stowtable._arrow.slices", lambda b: decoded.append(b.nbytes) or slices(b)
    )

    def rows(text):
        values = pa.DictionaryArray.from_arrays(np.zeros(200, "int32"), [text])
        if in_lists:
            values = pa.ListArray.from_arrays(range(0, 201, 2), values)
        return pa.table({"key": [0] * len(values), "value": values})

    # The first row group gives no warning.
    data = pa.concat_tables([rows("x"), rows("x" * (4 << 20))])
    path = tmp_path / "a.parquet"
    pq.write_table(data, path, len(data) // 2, compression="zstd", store_schema=False)
    with pytest.raises(InvalidArgumentError, match="expands past the limit"):
        store.import_files("t", path, on_duplicate="first")
    assert 4 << 20 < max(decoded) < 64 << 20


def with_index(columns, **index):
    """As pandas saves a data frame whose index is evenly spaced."""
    index = {"kind": "range", "name": "id", "start": 10, "stop": 4, "step": -2} | index
    return pa.table(
        columns, metadata={"pandas": json.dumps({"index_columns": [index]})}
    )


def test_an_index_that_pandas_kept_in_its_metadata(store, load, tmp_path, monkeypatch):
    monkeypatch.setattr("stowtable._parquet._READ_BATCH_ROWS", 2)
    data = with_index({"value": [1, 2, 3]})
    assert load(data, key_column="ID") == {10: 1, 8: 2, 6: 3}
    store.import_parquet("u", tmp_path / "a.parquet", key_column="id")
    assert store.table("u") == {10: 1, 8: 2, 6: 3}
    assert load(data, key_column="value", value_columns=["id"]) == {1: 10, 2: 8, 3: 6}
    assert load(data, key_column="id", value_columns=["id"]) == {10: 10, 8: 8, 6: 6}
    both = with_index({"id": [7, 8, 9], "value": [1, 2, 3]})
    assert load(both, key_column="id") == {7: 1, 8: 2, 9: 3}


@pytest.mark.parametrize(
    "index",
    [
        {"stop": 0},
        {"name": None},
        {"step": 0},
        {"start": "10"},
        {"start": 2**70, "stop": 2**70 - 6},
    ],
)
def test_an_index_that_does_not_fit_the_rows_is_no_column(load, index):
    data = with_index({"key": [4, 5, 6], "value": [1, 2, 3]}, **index)
    assert load(data) == {4: 1, 5: 2, 6: 3}
    with pytest.raises(InvalidArgumentError, match="expected one column 'id'"):
        load(data, key_column="id")


@pytest.mark.parametrize("kind", [KeyboardInterrupt, TimeoutError])
def test_a_signals_exception_within_pyarrow_cancels(store, load, monkeypatch, kind):
    def interrupt(*_):
        raise kind

    monkeypatch.setattr("stowtable._arrow.read_column", interrupt)
    with pytest.raises(kind):
        load({"key": [1], "value": [1]})
    assert store.tables() == []
