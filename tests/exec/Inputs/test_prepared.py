"""The Python package's prepared launches, which need a driver."""

import sys
from pathlib import Path

from harness import Case, needs_mock

PROGRAM = """
import ctypes, struct, sys
from resass.runtime import BadArgument, Kernel

ctypes.CDLL("libcuda.so.1").cuCtxCreate_v4(ctypes.byref(ctypes.c_void_p()), None, 0, 0)
kernel, params = Kernel(sys.argv[1]), struct.pack("<16xi", 2)
launch = kernel.prepare([1], [32], params, [8, 0])
for number in (1, 3):
    given, result = (ctypes.c_float * 3)(number, number, number), (ctypes.c_float * 3)()
    launch(0, map(ctypes.addressof, (given, result)))
    print(*map(round, result))
for offsets in ([0, 4], [16], [-8]):
    try:
        kernel.prepare([1], [32], params, offsets)
    except BadArgument:
        print("refused")
"""


@needs_mock
class Prepared(Case):
    def test_each_launch_has_its_own_pointers(self) -> None:
        env = {"PYTHONPATH": str(Path(__file__).resolve().parents[3] / "python")}
        lines = self.run_exec("-Bc", PROGRAM, self.conversion, program=sys.executable, env=env)
        self.assertEqual(lines, ["2 2 0", "6 6 0", *["refused"] * 3])
