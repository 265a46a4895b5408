"""`resass.enable()`: brings resass-exec's interposer into a process that has already started."""

import atexit
import contextlib
import ctypes
import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from resass.programs import environment_with_ptxas
from resass.routing.interposer import open_interposer
from resass.runtime import Error

_NOT_INITIALIZED = 3
# resass-exec runs this in the program's place. It succeeds if it is told to end.
_STAND_IN = (
    "import json, os; print(json.dumps(dict(os.environ)), flush=True); os._exit(not os.read(0, 1))"
)


def _find_program() -> str:
    """In the wheel, an installation or a checkout, or else on PATH."""
    package = Path(__file__).resolve().parent
    folders = [package / "native", *(prefix / "bin" for prefix in package.parents[3:4])]
    folders.append(package.parent.parent / "build/bin")
    path = os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")])
    if program := shutil.which("resass-exec", path=path):
        return program
    raise Error("resass.enable() needs resass-exec, which is neither in the package nor on PATH")


def _has_cuda_started() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuCtxGetCurrent(ctypes.byref(ctypes.c_void_p())) != _NOT_INITIALIZED)


def _finish(helper: "subprocess.Popen[str]", owner: int) -> None:
    """It finishes its conversions, unless the program has failed, and prints its report."""
    if os.getpid() != owner:
        return
    with contextlib.suppress(KeyboardInterrupt):
        if not hasattr(sys, "last_value"):
            helper.communicate("\n")
    helper.terminate()
    helper.wait()


def _start_helper() -> dict[str, str]:
    """Returns the environment that resass-exec gives its program."""
    # In a session of its own, so that it outlasts an interrupt that the program catches.
    helper = subprocess.Popen(
        [_find_program(), "--no-route", "--", sys.executable, "-IS", "-c", _STAND_IN],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment_with_ptxas(),
        text=True,
        start_new_session=True,
    )
    if not helper.stdout or not (line := helper.stdout.readline()):
        raise Error(f"resass-exec failed with exit code {helper.wait()}; see its message")
    atexit.register(_finish, helper, os.getpid())
    return dict(json.loads(line))


@functools.cache
def _load_interposer() -> ctypes.CDLL | None:
    given = _start_helper()
    # The library reads them as it is loaded. The processes that the program starts don't get them.
    settings = {name: text for name, text in given.items() if name.startswith("RESASS_EXEC_")}
    os.environ.update(settings)
    try:
        return open_interposer(given["LD_PRELOAD"].rpartition(":")[2])
    finally:
        for name in settings:
            del os.environ[name]


def attach() -> ctypes.CDLL:
    """The interposer, which from now on sees the launches of the CUDA runtime."""
    if preloaded := open_interposer():
        return preloaded
    if _has_cuda_started():
        raise Error(
            "resass.enable() must come before the first use of CUDA, which includes "
            "torch.cuda.is_available(). Move it to the program's top, or use resass-exec"
        )
    if not (interposer := _load_interposer()):
        raise Error("resass-exec is of another release than this package")
    if not interposer.resass_exec_attach():
        raise Error("this PyTorch has no shared CUDA runtime; use resass-exec")
    return interposer


@functools.cache
def enable() -> None:
    import torch

    from resass.routing.pytorch import install

    # Under resass-exec, importing PyTorch has done it all.
    if "resass_routing" not in sys.modules and torch.version.cuda and not install(attach()):
        raise Error("resass.enable() needs a PyTorch that has torch.library.get_kernel")
