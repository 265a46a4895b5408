"""Tensors, launches and graphs for the checks in this folder. The kernel is that of layouts.py."""

import ctypes
import json
import sys
import traceback
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import torch
from layouts import BLOCK, SHARED_BYTES, Place, Sizes, launch_of
from resass.runtime import Kernel
from resass.study import driver
from resass.study.flash import Launch

FOLDER = Path(sys.argv[1])
CONVERSION, ORIGINAL = FOLDER / "window.cubin", FOLDER / "original.cubin"
SYMBOL = json.loads(Path(f"{CONVERSION}.launch.json").read_text())["original"]["symbol"]


def random(*shape):
    return torch.randn(*shape, 64, dtype=torch.float16, device="cuda")


def place(tensor):
    return tensor if isinstance(tensor, Place) else Place(tensor.data_ptr(), *tensor.stride()[:3])


class Problem:
    """Tensors are by batch, row, head and feature, or else places with `sizes`."""

    def __init__(self, q, k, v, o=None, sizes=None, **more):
        self.tensors = (q, k, v, torch.zeros_like(q) if o is None else o)
        self.out = self.tensors[3]
        sizes = sizes or Sizes(len(q), q.shape[2], k.shape[2], q.shape[1], k.shape[1])
        self.lse = torch.zeros(sizes.batch, sizes.heads, sizes.queries, device="cuda")
        places = map(place, self.tensors)
        self.grid, self.params = launch_of(sizes, *places, self.lse.data_ptr(), **more)

    def enqueue(self, kernel, entry=None):
        stream = torch.cuda.current_stream().cuda_stream
        if isinstance(kernel, Kernel):
            kernel.launch(self.grid, BLOCK, self.params, stream, entry)
        else:
            kernel.bind(Launch(self.grid, BLOCK, SHARED_BYTES, self.params), stream)()

    def run(self, kernel, entry=None):
        self.enqueue(kernel, entry)
        return self.out.clone()


def ordinary(batch=2, length=700):
    return Problem(*(random(batch, length, 4) for _ in range(3)))


def error(actual, expected):
    return ((actual.float() - expected.float()).norm() / expected.float().norm()).item()


def made(function, *arguments):
    """The handle that the driver's `function` gives through its first argument."""
    handle = c_void_p()
    driver.call(function, byref(handle), *arguments)
    return handle


def capture(action):
    stream, graph = torch.cuda.Stream(), c_void_p()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        driver.call("cuStreamBeginCapture_v2", c_void_p(stream.cuda_stream), 0)
        try:
            action()
        finally:
            driver.call("cuStreamEndCapture", c_void_p(stream.cuda_stream), byref(graph))
    return graph


def instantiate(graph):
    return made("cuGraphInstantiateWithFlags", graph, ctypes.c_uint64(0))


def update(executable, graph):
    driver.call("cuGraphExecUpdate_v2", executable, graph, ctypes.create_string_buffer(64))


def replay(executable, problem):
    problem.out.zero_()
    driver.call("cuGraphLaunch", executable, None)
    return problem.out.clone()


def count_edges(graph):
    """Through the first version of the query, which fails for any but plain edges."""
    count = c_size_t(8)
    driver.call("cuGraphGetEdges", graph, (c_void_p * 8)(), (c_void_p * 8)(), byref(count))
    return count.value


def run_checks(checks):
    """Each returns whether it passed, and what it saw. Returns the number that didn't."""
    failures = 0
    for check in checks:
        try:
            passed, seen = check()
            torch.cuda.synchronize()
        except Exception:
            passed, seen = False, traceback.format_exc(limit=-2)
        print("ok    " if passed else "FAILED", f"{check.__name__}: {seen}", flush=True)
        failures += not passed
    return failures
