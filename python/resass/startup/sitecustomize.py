"""resass-exec puts this folder on PYTHONPATH, so every Python below it runs this file first.

It imports nothing until the program imports PyTorch, and then routes its attention. It hides
another `sitecustomize`, so it runs that too. Any Python 3 must be able to read it.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_FOLDER = os.path.dirname(__file__)


def _route() -> None:
    from importlib import import_module, util

    # The program may have another `resass`, or none.
    name, path = "resass_routing", os.path.join(os.path.dirname(_FOLDER), "routing/__init__.py")
    spec = util.spec_from_file_location(name, path)
    if not spec or name in sys.modules:
        return
    sys.modules[name] = util.module_from_spec(spec)
    interposer = import_module(name + ".interposer").open_interposer()
    if interposer:
        import_module(name + ".pytorch").install(interposer)


class _AfterTorch:
    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "ModuleSpec | None":
        if name != "torch":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.loader and hasattr(spec.loader, "exec_module"):
            self._follow(spec.loader)
        return spec

    def _follow(self, loader: "Any") -> None:
        """A program may look for PyTorch without importing it, so finding it isn't enough."""
        execute = loader.exec_module

        def execute_and_route(module: "ModuleType") -> None:
            execute(module)
            if module.__name__ != "torch" or self not in sys.meta_path:
                return
            sys.meta_path.remove(self)
            try:
                _route()
            except Exception as error:
                print("resass-exec: warning: attention isn't routed:", repr(error), file=sys.stderr)

        loader.exec_module = execute_and_route


def _run_hidden() -> None:
    sys.path[:] = [each for each in sys.path if each != _FOLDER]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


if sys.version_info[:2] >= (3, 10):  # noqa: UP036
    sys.meta_path.insert(0, _AfterTorch())
_run_hidden()
