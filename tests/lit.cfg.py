"""Configuration of the lit tests: every .mlir and .test file outside an Inputs folder."""

import os
from pathlib import Path

import lit.formats

source = Path(__file__).parent
build = Path(lit_config.params.get("build", source.parent / "build"))

config.name = "resass"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(source)
config.test_exec_root = str(build / "tests" / "lit")
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), str(build / "tests" / "bin"), str(source / "bin"), os.environ["PATH"]]
)
config.environment["PYTHONPATH"] = str(source / "Inputs")
config.environment["RESASS_RUNTIME"] = str(build / "lib" / "libresass_runtime.so.1")

# The default kernel is fp16, head size 64, even lengths. Its twin differs in the causal flag.
kernel = (
    "Flash_fwd_kernel_traitsILi64ELi128ELi128ELi4ELb0ELb0EN7cutlass6half_tE"
    "19Flash_kernel_traitsILi64ELi128ELi128ELi4ES3_EELb0ELb{causal}ELb0ELb0ELb1ELb1ELb0ELb0EEEv"
)
config.substitutions += [
    ("%{default}", kernel.format(causal=0)),
    ("%{causal}", kernel.format(causal=1)),
    ("%{window}", kernel.replace("{causal}ELb0ELb0ELb1", "0ELb1ELb0ELb0")),
    ("%{build}", str(build)),
    ("%{flash}", str(build / "inputs" / "flash_attn.so")),
    ("%{inputs}", str(build / "inputs")),
    ("%{root}", str(source.parent)),
]
