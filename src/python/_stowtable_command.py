"""The `stowtable` command that pip installs: tools/cli, run within the extension.

It lies outside the package, whose import of NumPy takes longer than most commands.
"""

import importlib.machinery
import importlib.util
import os
import signal
import sys
from types import ModuleType

_EXTENSION = "stowtable._core"


def _load_extension() -> ModuleType:
    """If the package is imported later, it finds and shares this module."""
    package = importlib.util.find_spec("stowtable")
    folders = package.submodule_search_locations if package else None
    spec = importlib.machinery.PathFinder.find_spec(_EXTENSION, folders or [])
    if spec is None or spec.loader is None:
        sys.exit(f"stowtable: {_EXTENSION} is missing; install the package again")
    module = sys.modules[_EXTENSION] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def main() -> int:
    # Python changed these as it started. It leaves an ignored SIGINT alone.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    core = sys.modules.get(_EXTENSION) or _load_extension()
    status: int = core.run_command([os.fsencode(word) for word in sys.argv[1:]])
    return status
