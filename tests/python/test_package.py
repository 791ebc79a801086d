"""The installed package, its examples and its page of the manual."""

import ast
import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

import stowtable

ROOT = Path(__file__).parents[2]
PACKAGE = Path(stowtable.__file__).parent


def test_the_command_and_the_versions(tmp_path):
    with stowtable.open(tmp_path) as store:
        store.table("t", value_dtype=str)[1] = "one"
    command = os.environ.get("STOWTABLE_COMMAND", "stowtable")
    assert subprocess.check_output([command, "get", tmp_path, "t", "1"]) == b"1\tone\n"
    assert importlib.metadata.version("stowtable") == stowtable.__version__


def test_the_stub_names_what_the_extension_has():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    assert (PACKAGE / "py.typed").exists()
    tree = ast.parse((PACKAGE / "_core.pyi").read_text())
    stub = {node.name: node for node in tree.body if hasattr(node, "name")}
    assert public(stub) | {"version"} == public(dir(stowtable._core))
    for name in public(stub):
        if isinstance(node := stub[name], ast.ClassDef):
            classes = [node, *(stub[base.id] for base in node.bases)]
            methods = {method.name for each in classes for method in each.body}
            assert methods == public(dir(getattr(stowtable._core, name)))


def test_the_python_example(tmp_path):
    command = [sys.executable, ROOT / "examples/python/word_counts.py", tmp_path]
    subprocess.check_output(command, input=b"to be or not to be")
    output = subprocess.check_output(command, input=b"Be quick")
    assert output.splitlines()[:2] == [b"3 be", b"2 to"]


def test_the_manual(python):
    page = (ROOT / "docs/python.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    result = python("".join(blocks))
    assert blocks and (result.returncode, result.stderr) == (0, "")
