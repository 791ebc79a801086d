"""The example and the page of the manual."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def python(folder, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_recommender_resumes_and_is_as_good_as_pytorchs(tmp_path):
    result = python(tmp_path, ROOT / "examples/torch/recommender.py", "data")
    if result.stderr.startswith("cannot fetch"):
        pytest.skip(result.stderr)
    assert (result.returncode, result.stderr) == (0, "")
    first, second = map(int, re.findall(r"starting at step (\d+)", result.stdout))
    assert first == 0 < second < 1050 and "after 1050 steps" in result.stdout
    mean, ours, plain = map(float, re.findall(r"  (\d\.\d+)\n", result.stdout))
    assert ours < mean - 0.15 and ours == pytest.approx(plain, abs=0.01)


def test_the_manual(tmp_path):
    page = (ROOT / "docs/training.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    result = python(tmp_path, "-c", "".join(blocks))
    assert blocks and (result.returncode, result.stderr) == (0, "")
