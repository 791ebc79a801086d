"""What goes in and comes out: dtypes, layouts, casts, shapes and strings."""

import tracemalloc

import numpy as np
import pytest

import stowtable
from stowtable import InvalidArgumentError

DTYPES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 "
    "float16 bfloat16 float32 float64 complex64 complex128"
).split()


@pytest.mark.parametrize("name", DTYPES)
def test_every_bit_comes_back(store, name):
    dtype = np.dtype(
        pytest.importorskip("ml_dtypes").bfloat16 if name == "bfloat16" else name
    )
    noise = np.random.default_rng(1).bytes(300 * dtype.itemsize)
    if name == "bool":
        noise = bytes(byte & 1 for byte in noise)
    values = np.frombuffer(noise, dtype).reshape(50, 2, 3)
    table = store.table("t", value_dtype=dtype, value_shape=(2, 3))
    table.insert(range(50), values)
    assert table.value_dtype == name
    for got in table.find(range(50)), table.export()[1]:
        assert (got.dtype, got.shape, got.tobytes()) == (dtype, values.shape, noise)
    assert table.find(-1).tobytes() == bytes(6 * dtype.itemsize)


@pytest.mark.parametrize("batch", [(), (0,), (5,), (2, 3), (2, 0, 3), (1, 2, 1, 2)])
@pytest.mark.parametrize("key_shape", [(), (2,)])
def test_any_batch_shape(store, batch, key_shape):
    table = store.table("t", key_shape=key_shape, value_shape=3)
    count = int(np.prod(batch))
    keys = np.arange(int(np.prod(batch + key_shape))).reshape(batch + key_shape)
    values = np.arange(count * 3, dtype=np.float32).reshape(*batch, 3)
    table.insert(keys, values)
    got, found = table.find(keys, return_found=True)
    assert np.array_equal(got, values) and len(table) == count
    assert found.shape == batch and found.dtype == bool and found.all()
    assert not table.contains(-1 - keys).any()


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(
        array.shape
    )


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        lambda a: a[::-1].copy()[::-1],
        lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
        lambda a: a.astype(a.dtype.newbyteorder()),
        lambda a: np.asfortranarray(a.astype(a.dtype.newbyteorder())),
        unaligned,
        memoryview,
        np.ndarray.tolist,
    ],
)
def test_any_layout(store, layout):
    table = store.table("t", value_shape=(2,))
    keys = np.arange(1, 7).reshape(2, 3)
    values = np.arange(12, dtype=np.float32).reshape(2, 3, 2)
    table.insert(layout(keys), layout(values))
    assert table.export()[0].tolist() == [1, 2, 3, 4, 5, 6]
    assert np.array_equal(table.find(keys), values)
    assert np.array_equal(table.find(layout(-keys), layout(values)), values)


def test_contiguous_arrays_are_not_copied(ints):
    keys = np.arange(200_000).reshape(-1, 4)
    out = np.empty_like(keys)
    tracemalloc.start()
    try:
        ints.insert(keys, keys)
        assert ints.find(keys, out=out) is out
        contiguous = tracemalloc.get_traced_memory()[1]
        ints.contains(keys.T)
        strided = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert contiguous < keys.nbytes / 10 and strided >= keys.nbytes
    assert np.array_equal(out, keys)


def test_out_must_fit(ints):
    keys = np.arange(4)
    frozen = np.arange(4)
    frozen.flags.writeable = False
    for out in np.empty(4), np.arange(5), np.arange(8)[::2], frozen, keys:
        with pytest.raises(InvalidArgumentError, match="out"):
            ints.find(keys, out=out)


@pytest.mark.parametrize(
    ("dtype", "given", "stored"),
    [
        ("int8", np.array([-128, 127]), [-128, 127]),
        ("int64", np.array([2**63 - 1, 0], np.uint64), [2**63 - 1, 0]),
        ("uint64", [2**64 - 1, 1], [2**64 - 1, 1]),
        ("uint64", [np.uint64(2**63 + 1), np.int64(1)], [2**63 + 1, 1]),
        ("int32", np.array([3.0, -0.0]), [3, 0]),
        ("int64", np.array([2**60 + 1, 1], object), [2**60 + 1, 1]),
        ("bool", [0, 1], [False, True]),
        ("float32", np.array([0.5, np.inf]), [0.5, np.inf]),
        ("float32", [0.1, 1], [float(np.float32(0.1)), 1]),
        ("float64", np.array([2**53, -(2**63)]), [2**53, -(2**63)]),
        ("complex64", [1, 2.5], [1, 2.5]),
    ],
)
def test_casts_that_keep_the_data(store, dtype, given, stored):
    table = store.table("t", value_dtype=dtype)
    table.insert([0, 1], given)
    assert table.find([0, 1]).tolist() == stored


@pytest.mark.parametrize(
    ("dtype", "given"),
    [
        ("int8", [128]),
        ("int32", np.array([2**31])),
        ("uint8", np.array([-1], np.int8)),
        ("int64", np.array([2**63], np.uint64)),
        ("int64", np.array([2.0**63])),
        ("int64", [2**70]),
        ("int64", [1.5]),
        ("int64", [float("nan")]),
        ("bool", [2]),
        ("float16", [1e6]),
        ("float32", [1e300]),
        ("float32", [2**24 + 1]),
        ("float32", np.array([0.1])),
        ("float32", [np.array(0.1)]),
        ("float64", np.array([2**53 + 1])),
        ("float64", [0.5, 2**53 + 1]),
        ("float64", [np.int64(2**53 + 1), 0.5]),
        ("float32", [0.5, 2**24 + 1]),
        ("float32", [np.ma.array([1, 2], mask=[0, 1], dtype="f4")]),
        ("float64", np.array([2**63 - 1])),
        ("complex64", np.array([0.1j])),
        ("float32", np.ma.array([1], mask=[True], dtype=np.float32)),
    ],
)
def test_casts_that_would_lose_data(store, dtype, given):
    table = store.table("t", value_dtype=dtype)
    with pytest.raises(InvalidArgumentError, match="cannot hold|masked"):
        table.insert(range(len(given)), given)
    with pytest.raises(InvalidArgumentError, match="cannot hold|masked"):
        table.find(range(len(given)), default=given)
    assert len(table) == 0


@pytest.mark.parametrize(
    "keys", [[1.0], np.array([1.0]), ["1"], [None], [1j], np.array([1], "M8[s]"), {1}]
)
def test_keys_must_be_integers(ints, keys):
    with pytest.raises(TypeError):
        ints.find(keys)


HASHES = [0, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1]


@pytest.mark.parametrize(
    "keys",
    [
        HASHES,
        np.array(HASHES, np.uint64),
        np.array(HASHES, object),
        [[key] for key in HASHES],
        [np.uint64(0), *HASHES[1:]],
        [np.uint64(1), 2, np.int8(3)],
        np.arange(3),
    ],
)
def test_unsigned_keys_are_exact_however_they_come(store, keys):
    numbers = [int(key) for key in np.array(keys, object).flat]
    table = store.table("t", key_dtype=np.uint64, value_dtype="uint64")
    table.insert(keys, keys)
    assert table.export()[0].dtype == np.uint64
    assert list(table) == [table[key] for key in numbers] == numbers
    assert list(table.keys(start=numbers[-2] + 1)) == numbers[-1:]


def test_numbers_that_are_no_unsigned_keys(store):
    table = store.table("t", key_dtype="uint64")
    table[2**64 - 1] = 1
    for keys in -1, [1, -1], [2**63, -1], np.array([-1]), [[1], [-1]], [0, 2**64]:
        with pytest.raises(InvalidArgumentError, match=f"cannot hold (-1|{2**64}),"):
            table.remove(keys)
    for keys in [1, 2.0], [2**63, 2.0], np.array([1.0]):
        with pytest.raises(TypeError):
            table.remove(keys)
    assert -1 not in table and 2**64 not in table and dict(table) == {2**64 - 1: 1}


def test_an_unsigned_key_has_the_shard_of_its_bits():
    keys = np.array(HASHES, np.uint64)
    owners = stowtable.shard_of(keys.view(np.int64), 1000).tolist()
    assert stowtable.shard_of(keys, 1000).tolist() == owners
    assert stowtable.shard_of(HASHES, 1000).tolist() == owners
    assert [stowtable.shard_of(key, 1000) for key in HASHES] == owners


def test_defaults(store):
    table = store.table("t", value_shape=(2,))
    table[1] = [1, 1]
    assert table.find([1, 2], 7).tolist() == [[1, 1], [7, 7]]
    assert table.find([1, 2], [7, 8]).tolist() == [[1, 1], [7, 8]]
    assert table.find([2, 1], [[5, 6], [7, 8]]).tolist() == [[5, 6], [1, 1]]
    assert np.isnan(table.find(2, np.nan)).all()
    assert [np.signbit(table.find(2, zero)[0]) for zero in (0.0, -0.0)] == [False, True]
    with pytest.raises(InvalidArgumentError, match=r"not \(4,\)"):
        table.find([1, 2], [1, 2, 3, 4])


def test_shapes_are_checked_not_only_sizes(store):
    table = store.table("t", key_shape=(2,), value_shape=(3,))
    with pytest.raises(InvalidArgumentError, match=r"\(2, 3\), not \(3, 2\)"):
        table.insert([[1, 2], [3, 4]], np.zeros((3, 2)))
    with pytest.raises(InvalidArgumentError, match=r"end in \(2,\)"):
        table.find([1, 2, 3, 4])
    table.insert([], [])
    assert table.find([]).shape == (0, 3)


def test_values_of_no_elements(store):
    table = store.table("set", value_shape=(0,))
    table.insert([3, 1], np.empty((2, 0)))
    assert table.find([1, 2], return_found=True)[1].tolist() == [True, False]
    assert list(table) == [1, 3] and table.export()[1].shape == (2, 0)


def test_strings_are_any_bytes(store):
    table = store.table("t", key_dtype=str, value_dtype=bytes)
    raw = [b"", b"\0", b"a", b"a\0", "é😀".encode(), b"\xff\xfe"]
    table.insert(raw, raw[::-1])
    keys, values = table.export()
    assert keys.tolist() == ["", "\0", "a", "a\0", "é😀", "\udcff\udcfe"]
    assert table.find(keys).tolist() == values.tolist() == keys.tolist()[::-1]
    assert table.as_bytes().find(keys.reshape(2, 3)).ravel().tolist() == raw[::-1]
    assert table.find([["a\0"], [b"b"]], "?").tolist() == [["a"], ["?"]]
    for array in np.array(["a", "b"]), np.array([b"a", b"b"]):
        assert table.contains(array).tolist() == [True, False]
    for keys in [1], ["a", None], ["a", ["b"]], np.arange(2):
        with pytest.raises(TypeError, match="str or bytes"):
            table.find(keys)
    with pytest.raises(UnicodeEncodeError):
        table.find("\ud800")


def test_a_dtype_that_no_table_has(store):
    with pytest.raises(TypeError, match="datetime64"):
        store.table("t", value_dtype="M8[s]")
    with pytest.raises(stowtable.Error, match="keys must be"):
        store.table("t", key_dtype="float32")
