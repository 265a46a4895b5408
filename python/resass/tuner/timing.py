"""Times every entry point of the candidates' cubins. It needs PyTorch and a Hopper GPU."""

import statistics
from collections.abc import Callable, Iterable
from pathlib import Path

import torch

from resass import runtime
from resass.study import timer
from resass.study.errors import CheckFailed
from resass.study.flash import Addresses, Sizes, Traits, build_launch
from resass.study.reference import Problem, Reference, Result
from resass.tuner.shapes import Shape

ROUNDS = 3
# Two and a half tiles of the longest step, and more tiles than there are multiprocessors.
_CHECKED = Sizes(batch=3, heads=24, key_heads=24, queries=640, keys=640)
_MOST_ERROR = {"fp16": 5e-4, "bf16": 4e-3}


def bind_entries(
    kernel: runtime.Kernel, problem: Problem
) -> tuple[dict[str, Callable[[], None]], Result]:
    """A launch of each entry on the current stream, by its schedule, and where they all write."""
    result = problem.poisoned()
    tensors = (problem.q, problem.k, problem.v, *result)
    addresses = Addresses(*(tensor.data_ptr() for tensor in tensors))
    grid, block, _, params = build_launch(problem.traits, problem.sizes, addresses)
    stream = torch.cuda.current_stream().cuda_stream
    launches = {
        name.removeprefix("tile_"): kernel.bind(grid, block, params, stream, entry)
        for entry, name in enumerate(kernel.entries)
    }
    return launches, Result(*result)


def wrong_entries(kernel: runtime.Kernel, traits: Traits) -> list[str]:
    problem = Problem.draw(traits, _CHECKED)
    reference, (launches, result) = Reference(problem), bind_entries(kernel, problem)
    wrong = []
    for name, launch in launches.items():
        result.output.fill_(torch.nan)
        launch()
        errors = reference.errors(result, result)
        if not errors["finite"] or errors["output"] > _MOST_ERROR[traits.type]:
            wrong.append(name)
    return wrong


def draw_problem(traits: Traits, shape: Shape) -> Problem:
    return Problem.draw(traits, Sizes(1, shape.planes, shape.planes, shape.length, shape.length))


def time_entries(cubin: Path, shapes: Iterable[Shape]) -> dict[str, list[float]]:
    """For each schedule, microseconds a launch on each shape."""
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.zeros(1, device="cuda")  # This makes the context that the kernel is loaded into.
        kernel = runtime.Kernel(cubin)
        traits = Traits.from_symbol(kernel.original_symbol)
        if wrong := wrong_entries(kernel, traits):
            raise CheckFailed(f"{cubin}: wrong results from {', '.join(wrong)}")
        times: dict[str, list[float]] = {}
        for shape in shapes:
            problem = draw_problem(traits, shape)
            launches, _result = bind_entries(kernel, problem)
            operations = shape.operations(traits.head_size, traits.causal)
            samples = timer.time_launches(launches, "graph", operations, range(ROUNDS))
            for name, each in samples.items():
                times.setdefault(name, []).append(round(statistics.median(each.device), 3))
        return times
