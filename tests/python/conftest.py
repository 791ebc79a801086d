import subprocess
import sys
import textwrap
import time

import pytest

import stowtable


@pytest.fixture
def store(tmp_path):
    with stowtable.open(tmp_path / "store", durability="process_crash") as opened:
        yield opened


@pytest.fixture
def ints(store):
    """A table of int64 to int64."""
    return store.table("ints", value_dtype="int64")


@pytest.fixture
def python(tmp_path):
    """Runs a script in a process of its own, in tmp_path."""

    def run(script):
        source = "import stowtable\n" + textwrap.dedent(script)
        return subprocess.run(
            [sys.executable, "-c", source],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


@pytest.fixture
def eventually():
    """Waits until a function returns something true, and returns that."""

    def wait(condition):
        deadline = time.monotonic() + 60
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return result

    return wait
