"""routed.py RUNTIME CUBIN STEP...: a framework with one routed operator, on the mock driver.

RUNTIME stands for the CUDA runtime. The operator's default is the kernel `plain`. A step is
`KERNEL:COUNT:CALLS`, with the alternative's kernel, and prints which side made each call. With
`wait` for CALLS, it calls until the alternative has run.
"""

import ctypes
import sys
import time
from ctypes import byref, c_void_p

from resass.attach import attach
from resass.routing.route import Route

runtime = ctypes.CDLL(sys.argv[1])
runtime.findInDriver.restype = c_void_p
context, module = c_void_p(), c_void_p()


def driver(name, *arguments):
    function = ctypes.CFUNCTYPE(ctypes.c_int)(runtime.findInDriver(name.encode()))
    function.argtypes = None
    assert function(*arguments) == 0, name


def launch(name, count):
    function, given, out = c_void_p(), (ctypes.c_float * 16)(*[1] * 16), (ctypes.c_float * 16)()
    driver("cuModuleGetFunction", byref(function), module, name.encode())
    values = (
        c_void_p(ctypes.addressof(out)),
        c_void_p(ctypes.addressof(given)),
        ctypes.c_int(count),
    )
    arguments = (c_void_p * 3)(*map(ctypes.addressof, values))
    driver("cuLaunchKernel", function, 1, 1, 1, 32, 1, 1, 0, None, arguments, None)
    return out[0]


class Scale:
    name, is_withdrawn = "scale", False

    def signature(self, kernel, count):
        return kernel, count

    def assess(self, kernel, count):
        return "it has one element" if count == 1 else (count,)

    def default(self, kernel, count):
        launch("plain", count)
        return "D"

    def alternative(self, kernel, count):
        if kernel == "failing":
            raise RuntimeError("out of memory\nand more")
        result = launch(kernel, count)
        if result == 2:
            sys.exit("the alternative ran without its conversion")
        return "C"

    def stream(self, kernel, count):
        return 0

    def withdraw(self):
        self.is_withdrawn = True
        return True


if sys.argv[3] == "late":
    driver("cuInit", 0)
route = Route(operator := Scale(), attach())
driver("cuInit", 0)
driver("cuCtxCreate_v4", byref(context), None, 0, 0)
driver("cuModuleLoad", byref(module), sys.argv[2].encode())
for step in sys.argv[3:]:
    kernel, count, calls = step.split(":")
    if calls == "wait":
        while route(kernel, int(count)) == "D":
            time.sleep(0.01)
    else:
        sides = "".join(route(kernel, int(count)) for _ in range(int(calls)))
        print("withdrawn" if operator.is_withdrawn else sides)
