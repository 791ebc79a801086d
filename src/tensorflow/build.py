"""Compiles the op against the installed TensorFlow, and prints where it lies.

    python -m stowtable.tensorflow.build

Needs a C++17 compiler: $CXX, or else c++.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from stowtable.tensorflow._library import PATH, compiler, missing_compiler

import stowtable
import tensorflow as tf


def _command(output: Path) -> list[str]:
    # As system headers, TensorFlow's keep their warnings to themselves.
    flags = [
        "-isystem" + flag[2:] if flag.startswith("-I") else flag
        for flag in tf.sysconfig.get_compile_flags()
    ]
    return [
        *compiler(),
        *("-shared", "-fPIC", "-O2", "-Wall"),
        # 2.22 deprecates calls whose replacements 2.19 lacks.
        "-Wno-deprecated-declarations",
        # TensorFlow is built so, and its classes are laid out otherwise without.
        "-DNDEBUG",
        *flags,
        f"-I{stowtable.get_include()}",
        str(PATH.with_name("op.cc")),
        str(stowtable.get_library()),
        *tf.sysconfig.get_link_flags(),
        *("-o", str(output)),
    ]


def main() -> None:
    argparse.ArgumentParser(
        prog="python -m stowtable.tensorflow.build",
        description="Compiles stowtable's op against the installed TensorFlow.",
    ).parse_args()
    if missing := missing_compiler():
        sys.exit(f"cannot build the op: {missing}")
    try:
        # Renamed into place, since running processes have the old file mapped.
        with tempfile.TemporaryDirectory(dir=PATH.parent) as folder:
            output = Path(folder) / PATH.name
            if subprocess.run(_command(output), check=False).returncode != 0:
                sys.exit("cannot build the op: the compiler failed")
            output.replace(PATH)
    except OSError as error:
        sys.exit(f"cannot build the op: {error}")
    print(PATH)


if __name__ == "__main__":
    main()
