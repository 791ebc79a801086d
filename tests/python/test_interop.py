"""NumPy, safetensors and gensim read what the command writes, and it reads theirs."""

import csv
import gzip
import json
import os
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from gensim.models import KeyedVectors

COMMAND = Path(
    os.environ.get(
        "STOWTABLE_COMMAND", Path(__file__).parents[2] / "build/release/bin/stowtable"
    )
).absolute()

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS = ["bool", *INTEGERS, "float16", "float32", "float64", "complex64"]
WORDS = sorted(['"', "#", "7", "=1", "nan", "null", "雨", "a\u00a0b", "a,b", "\u2028"])


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, stdin=None):
    done = subprocess.run(
        [COMMAND, *arguments], input=stdin, capture_output=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def load(*arguments, stdin=None):
    run("import", "store", "t", *arguments, "--mode", "replace", stdin=stdin)


def export(*arguments):
    return run("export", "store", "t", *arguments)


def random_bits(dtype, shape):
    """Every kind of bit pattern, except NaN, whose payload text does not keep."""
    random = np.random.default_rng(1)
    dtype = np.dtype(dtype)
    if dtype == np.bool_:
        return random.integers(2, size=shape).astype(bool)
    bits = bytearray(random.bytes(int(np.prod(shape)) * dtype.itemsize))
    array = np.frombuffer(bits, dtype).reshape(shape)
    with np.errstate(invalid="ignore"):
        array[array != array] = 0
    return array


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


@pytest.fixture
def vectors():
    """The table holds these, one for each of WORDS."""
    matrix = random_bits("float32", (len(WORDS), 200))
    np.save("in.npy", matrix)
    Path("words").write_bytes("".join(f"{word}\n" for word in WORDS).encode())
    load("in.npy", "--keys", "words")
    return matrix


@pytest.mark.parametrize("dtype", [*NUMBERS, "complex128"])
def test_numpy_reads_back_a_big_endian_fortran_array(dtype):
    array = random_bits(dtype, (5, 2, 3))
    np.save("in.npy", np.asfortranarray(array.astype(array.dtype.newbyteorder(">"))))
    load("in.npy")
    export("out.npy")
    assert_same_bits(np.load("out.npy"), array)


@pytest.mark.parametrize("dtype", [*NUMBERS, ml_dtypes.bfloat16])
def test_safetensors_reads_back_its_tensor(dtype):
    array = random_bits(dtype, (5, 3))
    tensors = {"bias": np.ones(3), 'wte "é"': array, "z": np.ones(1, "int8")}
    safetensors.numpy.save_file(tensors, "in.safetensors", metadata={"format": "pt"})
    load("in.safetensors", "--tensor", 'wte "é"')
    export("out.safetensors", "--tensor", 'wte "é"')
    assert_same_bits(safetensors.numpy.load_file("out.safetensors")['wte "é"'], array)


def test_bfloat16_leaves_for_numpy_as_float32():
    array = random_bits(ml_dtypes.bfloat16, (7,))
    np.save("in.npy", array)
    load("in.npy", "--value-dtype", "bfloat16")
    export("out.npy")
    assert_same_bits(np.load("out.npy"), array.astype("float32"))


@pytest.mark.parametrize(
    ("name", "style"),
    [
        ("word2vec", {}),
        ("fasttext", {}),
        ("word2vec-binary", {"binary": True}),
        ("glove", {"no_header": True}),
    ],
)
def test_gensim_reads_our_vectors_and_we_read_its(vectors, name, style):
    export("out.gz", "--format", name)
    model = KeyedVectors.load_word2vec_format("out.gz", **style)
    assert model.index_to_key == WORDS
    assert_same_bits(model.vectors, vectors)

    model.save_word2vec_format(
        "theirs", binary="binary" in style, write_header="no_header" not in style
    )
    load("theirs", "--format", name)
    export("out.npy", "--keys", "out.txt")
    assert Path("out.txt").read_bytes() == Path("words").read_bytes()
    assert_same_bits(np.load("out.npy"), vectors)


def test_numpy_reads_a_projector_pair(vectors):
    export("out.tsv", "--keys", "out.txt")
    assert_same_bits(np.loadtxt("out.tsv", "float32", delimiter="\t"), vectors)


def test_python_reads_our_csv_and_jsonl(vectors):
    export("out.csv")
    with open("out.csv", encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    assert [row[0] for row in rows] == ["'=1" if w == "=1" else w for w in WORDS]
    assert_same_bits(np.array([row[1:] for row in rows], "float32"), vectors)

    lines = export("-", "--format", "jsonl").decode().splitlines()
    rows = [json.loads(line) for line in lines]
    assert [row["key"] for row in rows] == WORDS
    assert_same_bits(np.array([row["value"] for row in rows], "float32"), vectors)


def test_a_gzipped_fortran_array_comes_down_a_pipe():
    array = random_bits("float32", (300, 400))
    np.save("in.npy", np.asfortranarray(array))
    load("-", "--format", "npy", stdin=gzip.compress(Path("in.npy").read_bytes()))
    Path("out.npy").write_bytes(export("-", "--format", "npy"))
    assert_same_bits(np.load("out.npy"), array)


def test_numpy_reads_back_raw_arrays():
    keys, values = random_bits("int64", (50,)), random_bits("float32", (50, 4))
    for shard, rows in enumerate([slice(20), slice(20, None)], 1):
        keys[rows].tofile(f"emb_mht_{shard}of2-keys")
        values[rows].tofile(f"emb_mht_{shard}of2-values")
    load("emb_mht_1of2-keys", "emb_mht_2of2-keys")
    export("out-keys")
    order = keys.argsort()
    assert_same_bits(np.fromfile("out-keys", "int64"), keys[order])
    assert_same_bits(np.fromfile("out-values", "float32").reshape(50, 4), values[order])
