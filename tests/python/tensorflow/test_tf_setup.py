"""Installing beside TensorFlow, and what is said while the op is not built."""

import importlib.metadata
import subprocess
import sys

import pytest
from packaging.requirements import Requirement
from stowtable.tensorflow import _library, build
from tf_support import mutable


@pytest.mark.parametrize(
    ("machine", "name"), [("x86_64", "tensorflow-cpu"), ("aarch64", "tensorflow")]
)
def test_the_extra_names_a_package_that_the_machine_has(machine, name):
    environment = {"extra": "tensorflow", "platform_machine": machine}
    requirements = map(Requirement, importlib.metadata.requires("stowtable"))
    chosen = [
        r.name for r in requirements if r.marker and r.marker.evaluate(environment)
    ]
    assert chosen == ["numpy", name]


@pytest.fixture
def unbuilt(tmp_path, monkeypatch):
    monkeypatch.setattr(_library, "PATH", tmp_path / "absent.so")
    monkeypatch.setattr(_library, "ops", _library.ops.__wrapped__)
    monkeypatch.setattr(sys, "argv", ["build"])
    monkeypatch.delenv("CXX", raising=False)


def test_building_without_a_compiler(unbuilt, monkeypatch):
    monkeypatch.setenv("PATH", "")
    # Python prints the text of this exception, and no traceback.
    with pytest.raises(SystemExit) as raised:
        build.main()
    assert raised.value.code == (
        "cannot build the op: there is no C++ compiler 'c++'; install g++ or set CXX"
    )


def test_a_compiler_that_fails_leaves_the_old_op(unbuilt, monkeypatch):
    monkeypatch.setenv("CXX", "false --with-an-option")
    with pytest.raises(SystemExit, match="^cannot build the op: the compiler failed$"):
        build.main()
    assert build.PATH.stat().st_size > 0


@pytest.mark.parametrize(
    ("compiler", "advice"),
    [
        ("true", "; run"),
        (
            "absent++",
            ", and there is no C++ compiler 'absent++'; "
            "install g++ or set CXX, then run",
        ),
    ],
)
def test_using_an_op_that_is_not_built(
    unbuilt, monkeypatch, tmp_path, compiler, advice
):
    monkeypatch.setenv("CXX", compiler)
    with pytest.raises(ImportError) as raised:
        mutable(tmp_path)
    assert str(raised.value) == (
        f"stowtable's op is not built for TensorFlow {_library.tf.__version__}"
        f"{advice}: python -m stowtable.tensorflow.build"
    )


@pytest.mark.parametrize(
    "modules", ["stowtable, pyarrow, tensorflow", "tensorflow, pyarrow, stowtable"]
)
def test_the_order_of_imports_does_not_matter(tmp_path, modules):
    """Each has its own abseil and compression libraries."""
    script = f"""if True:
        import {modules}, stowtable.tensorflow as stf
        store = stowtable.open("data")
        store.table("t", value_dtype="int64")[1] = 2
        store.compact()
        store.table("t").export_parquet("t.parquet")
        store.import_parquet("u", "t.parquet")
        table = stf.MutableHashTable("int64", "int64", 0, store="data", shared_name="u")
        assert table.lookup(tensorflow.constant(1, "int64")) == 2
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
