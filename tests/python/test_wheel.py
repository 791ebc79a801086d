"""The wheel of `tools/dev wheel`, alone in a new virtual environment."""

import os
import re
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

WHEEL = Path(os.environ.get("STOWTABLE_WHEEL", ""))
pytestmark = pytest.mark.skipif(not WHEEL.name, reason="STOWTABLE_WHEEL is not set")

# What manylinux promises that every system has.
SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z))\.so")
PRINT_MAPS = "print(open('/proc/self/maps').read(), flush=True)"


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fresh").resolve()
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run([*pip, "install", "-q", "--no-compile", WHEEL], check=True)
    return folder


def output(*words, **options):
    return subprocess.check_output(words, text=True, env={}, **options)


def libraries_in(maps):
    return set(map(Path, re.findall(r" (/.*\.so[.\d]*)$", maps, re.MULTILINE)))


def test_it_loads_only_its_own_libraries(fresh, tmp_path):
    python = fresh / "bin/python"
    use = "import stowtable; stowtable.open('data').table('t', value_dtype=str)"
    loaded = libraries_in(output(python, "-c", f"{use}; {PRINT_MAPS}", cwd=tmp_path))
    # Python's own modules, such as _bz2, load libraries of the system's.
    modules = output(
        python,
        "-c",
        "import stowtable, sys; print(*sys.modules.keys() & sys.stdlib_module_names)",
    )
    imports = ", ".join(modules.split())
    loaded -= libraries_in(output(python, "-c", f"import {imports}; {PRINT_MAPS}"))

    own = {path for path in loaded if path.is_relative_to(fresh)}
    assert [path for path in loaded - own if not SYSTEM.match(path.name)] == []
    for name in ("librocksdb", "libabsl_status"):
        assert any(path.name.startswith(name) for path in own)


def test_the_command_works(fresh, tmp_path):
    def stowtable(line, **options):
        return output(fresh / "bin/stowtable", *line.split(), cwd=tmp_path, **options)

    stowtable("import data words - --format glove", input="harbour 1 2\nferry 3 4\n")
    for ending in ("gz", "bz2", "xz", "zst"):
        stowtable(f"export data words words.vec.{ending}")
        stowtable(f"import data {ending} words.vec.{ending}")
        assert stowtable(f"get data {ending} ferry") == "ferry\t[3.0, 4.0]\n"


def test_it_exports_only_the_c_interface(fresh):
    (extension,) = fresh.glob("lib/*/site-packages/stowtable/_core*.so")
    lines = output("/usr/bin/nm", "--dynamic", "--defined-only", extension).splitlines()
    names = {line.split()[-1].partition("@")[0] for line in lines}
    others = {name for name in names if not name.lower().startswith("stowtable_")}
    assert others == {"PyInit__core"} and "stowtable_version" in names


def test_its_tags_and_size():
    abi = "cp312-abi3" if sys.version_info >= (3, 12) else "cp311-cp311"
    assert f"-{abi}-manylinux_" in WHEEL.name
    assert WHEEL.stat().st_size < 10e6


@pytest.mark.skipif(not Path("/etc/debian_version").exists(), reason="not Debian")
def test_each_library_has_its_licence_notice():
    with zipfile.ZipFile(WHEEL) as wheel:
        paths = [Path(name) for name in wheel.namelist() if not name.endswith("/")]
    notices = [path.name for path in paths if path.parent.name == "licenses"]
    bundled = [path.name for path in paths if path.parent.name == "stowtable.libs"]
    assert bundled
    for library in [*bundled, "libarchive", "nanobind"]:
        stem = re.match("[a-z]+", library)[0]
        assert any(notice.startswith(stem) for notice in notices), library
