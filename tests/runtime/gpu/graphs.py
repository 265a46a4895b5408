"""graphs.py FOLDER: a program that reads, edits and updates its graphs, for `resass-exec --use`.

A result's bits tell which kernel gave it.
"""

import ctypes
import sys
from ctypes import byref, c_char_p, c_size_t, c_void_p

import torch
from common import (
    CONVERSION,
    ORIGINAL,
    SYMBOL,
    Kernel,
    Problem,
    capture,
    count_edges,
    driver,
    error,
    instantiate,
    made,
    ordinary,
    replay,
    run_checks,
    update,
)

torch.zeros(1, device="cuda")
function, converted = driver.Function(ORIGINAL, SYMBOL), Kernel(CONVERSION)
small, large = ordinary(1, 300), ordinary(16, 2048)
# A guard refuses a window this wide.
refused = Problem(*small.tensors[:3], window_left=2**25)
plain = Problem(*small.tensors[:3], window_left=2**20)
EXPECTED = {each: each.run(converted) for each in (small, large, plain)}
EXPECTED[refused] = EXPECTED[plain]


class LibraryKernel(driver.Function):
    """A CUkernel, as the CUDA runtime launches."""

    def __init__(self):
        library = made("cuLibraryLoadData", ORIGINAL.read_bytes(), None, None, 0, None, None, 0)
        self._handle = made("cuLibraryGetKernel", library, SYMBOL.encode())
        driver.call("cuKernelSetAttribute", 8, 49152, self._handle, 0)

    def bind(self, launch, stream):
        sizes, arguments = (*launch.grid, *launch.block, 49152), (c_char_p * 1)(launch.params)
        return lambda: driver.call(
            "cuLaunchKernel", self._handle, *sizes, c_void_p(stream), arguments, None
        )


def which(out, problem):
    if torch.equal(out, EXPECTED[problem]):
        return "converted"
    return "close" if error(out, EXPECTED[problem]) < 2e-3 else "wrong"


def captured(problem, count=1, kernel=function):
    return capture(lambda: [problem.enqueue(kernel) for _ in range(count)])


def first_node(graph):
    node = c_void_p()
    driver.call("cuGraphGetNodes", graph, byref(node), byref(c_size_t(1)))
    return node


def params_of(node):
    params = driver._KernelNode()
    driver.call("cuGraphKernelNodeGetParams_v2", node, byref(params))
    return params


def redirected(node, problem):
    params = params_of(node)
    params.kept = (c_char_p * 1)(problem.params)
    params.arguments, params.extra = ctypes.addressof(params.kept), None
    params.grid_block_shared[:3] = problem.grid
    return byref(params)


def in_turns(executable, edit):
    seen = [which(replay(executable, small), small)]
    for problem in (large, refused, small):
        edit(problem)
        seen.append(which(replay(executable, problem), problem))
    # The original's bits may happen to be the conversion's.
    return seen[:2] + seen[3:] == ["converted"] * 3 and seen[2] != "wrong", seen


def reading():
    seen = []
    for kernel in (function, LibraryKernel()):
        graph = captured(small, 2, kernel)
        ran, node = which(replay(instantiate(graph), small), small), params_of(first_node(graph))
        held = ctypes.string_at(c_void_p.from_address(node.arguments).value, len(small.params))
        seen.append((ran, count_edges(graph), held == small.params))
    return seen == [("converted", 1, True)] * 2, f"kernel, edges, own parameters: {seen}"


def editing_the_executable():
    graph = captured(small)
    executable, node = instantiate(graph), first_node(graph)
    name = "cuGraphExecKernelNodeSetParams_v2"
    return in_turns(
        executable, lambda to: driver.call(name, executable, node, redirected(node, to))
    )


def editing_the_graph():
    graph = captured(small)
    executable, node = instantiate(graph), first_node(graph)

    def edit(problem):
        driver.call("cuGraphKernelNodeSetParams_v2", node, redirected(node, problem))
        update(executable, graph)

    return in_turns(executable, edit)


def capturing_again():
    graph = captured(small, 2)
    executable = instantiate(graph)
    driver.call("cuGraphDestroy", graph)
    return in_turns(executable, lambda problem: update(executable, captured(problem, 2)))


def a_child_graph():
    parent = made("cuGraphCreate", 0)
    node = made("cuGraphAddChildGraphNode", parent, None, c_size_t(0), captured(small))
    executable, name = instantiate(parent), "cuGraphExecChildGraphNodeSetParams"
    return in_turns(executable, lambda to: driver.call(name, executable, node, captured(to)))


def through_pytorch():
    graph, kernel = torch.cuda.CUDAGraph(), LibraryKernel()
    with torch.cuda.graph(graph):
        large.out.zero_()
        large.enqueue(kernel)
    graph.replay()
    return which(large.out, large) == "converted", which(large.out, large)


def a_function_with_clusters():
    clustered = driver.Function(ORIGINAL, SYMBOL)
    for attribute, blocks in ((11, 2), (12, 1), (13, 1)):
        driver.call("cuFuncSetAttribute", clustered._handle, attribute, blocks)
    seen = [which(large.run(each), large) for each in (function, clustered)]
    return seen[0] == "converted" and seen[1] != "wrong", f"{seen}; the report must name clusters"


CHECKS = [reading, editing_the_executable, editing_the_graph, capturing_again, a_child_graph]
sys.exit(bool(run_checks([*CHECKS, through_pytorch, a_function_with_clusters])))
