"""The commands that the wheel installs. Each finds a ptxas, and becomes the program itself."""

import os
import shutil
import signal
import sys
from pathlib import Path

# In NVIDIA's wheels for CUDA 13 and 12, and in Triton's.
_IN_PACKAGES = (
    "nvidia/cu13/bin/ptxas",
    "nvidia/cuda_nvcc/bin/ptxas",
    "triton/backends/nvidia/bin/ptxas",
)


def find_ptxas() -> str | None:
    """That of an installed package, or else of a CUDA toolkit."""
    places = [os.path.join(folder, each) for each in _IN_PACKAGES for folder in sys.path if folder]
    if toolkit := os.environ.get("CUDA_HOME"):
        places.append(os.path.join(toolkit, "bin/ptxas"))
    return next(
        filter(None, map(shutil.which, [*places, "ptxas", "/usr/local/cuda/bin/ptxas"])), None
    )


def environment_with_ptxas() -> dict[str, str]:
    if not os.environ.get("RESASS_PTXAS") and (ptxas := find_ptxas()):
        return {**os.environ, "RESASS_PTXAS": os.path.abspath(ptxas)}
    return dict(os.environ)


def _become(name: str) -> None:
    # Python ignores these, and the program and all that it starts would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = Path(__file__).with_name("native") / name
    os.execve(program, [name, *sys.argv[1:]], environment_with_ptxas())


def resass() -> None:
    _become("resass")


def resass_exec() -> None:
    _become("resass-exec")
