"""Compiles the variants of property/kernels.py that hard-data.test uses, into this folder."""

from pathlib import Path

from kernels import CHOICES, compile_kernel

FIRST = {name: values[0] for name, values in CHOICES.items()}
VARIANTS = {
    "table": {"MASK": "matrix", "type": "bf16"},
    "forward": {},
    "backward": {"BACKWARD": True},
}

for name, changes in VARIANTS.items():
    compile_kernel(FIRST | changes, Path(f"{name}.cubin"))
