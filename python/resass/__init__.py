"""Runs the kernels that resass converted. See docs/reference/python.md."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from resass.attention import Attention

__version__ = "0.1.0"


def load(cubin: str | os.PathLike[str]) -> "Attention":
    """A conversion, with its sidecar and receipt beside it, as a function of PyTorch tensors."""
    # Only this needs PyTorch.
    from resass.attention import Attention

    return Attention(cubin)
