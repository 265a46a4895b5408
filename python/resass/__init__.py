"""Runs the kernels that resass converted. See docs/reference/python.md."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from resass.attention import Attention

__version__ = "0.1.0"


def enable() -> None:
    """Sends PyTorch's attention to converted kernels where they are faster, as resass-exec does.

    Call it before the program first uses CUDA. Raises resass.runtime.Error if it can't take effect.
    """
    from resass.attach import enable

    enable()


def load(cubin: str | os.PathLike[str]) -> "Attention":
    """A conversion, with its sidecar and receipt beside it, as a function of PyTorch tensors."""
    # Importing the package must not need PyTorch.
    from resass.attention import Attention

    return Attention(cubin)
