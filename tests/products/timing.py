"""Times conversions against their originals, and `baseline` against cuBLAS too."""

import functools
import statistics

import torch
from Inputs.product_launch import Shape
from problem import DEVICE
from resass import runtime
from resass.study import timer

PEERS = [(2048,) * 3, (4096,) * 3, (8192,) * 3, (8192, 14336, 4096), (512, 4096, 14336)]
FLOORS = {"against cuBLAS": 0.9, "large, plain": 0.95, "large, fused": 1.3, "awkward": 0.95}
FLOORS["large, weighted"] = 1.3
ROUNDS = range(5)
# The timer sizes a sample by its operations. These bounds give it 2 to 18 launches.
FEWEST_OPERATIONS, MOST_OPERATIONS = 1.5e10, 1.2e11


def measure(launches, operations):
    """Microseconds for each. A small kernel between launches keeps them from overlapping."""
    spacer = functools.partial(torch.zeros(32, device=DEVICE).add_, 1)

    def spaced(launch):
        return lambda: (spacer(), launch())

    contenders = {name: spaced(launch) for name, launch in launches.items()} | {"spacer": spacer}
    operations = min(max(operations, FEWEST_OPERATIONS), MOST_OPERATIONS)
    spacer()  # Its code can't be loaded during a capture.
    samples = timer.time_launches(contenders, "graph", operations, ROUNDS)
    medians = {name: statistics.median(each.device) for name, each in samples.items()}
    return {name: medians[name] - medians["spacer"] for name in launches}


def bind(problem, kernel, original, each_entry):
    """The launches by name. Each has run once, and entry points that are refused are left out."""
    grid, threads, _, parameters = problem.arguments
    launch = grid, (threads,), parameters, torch.cuda.current_stream().cuda_stream
    launches = {"original": functools.partial(original.launch, *problem.arguments)}
    launches["converted"] = kernel.bind(*launch)
    for each in launches.values():
        each()
    for entry, name in enumerate(kernel.entries if each_entry else ()):
        try:
            kernel.launch(*launch, entry)
        except runtime.Refused:
            continue
        launches[name] = kernel.bind(*launch, entry)
    return launches


def time_shape(name, loaded, shape, each_entry, cublas=False):
    """Prints a line. Returns the speed-up over cuBLAS or the original, or None after a refusal."""
    kind, about, kernel, original = loaded
    problem = kind(about, shape)
    print(f"{name:20}{problem!s:22}", end="")
    try:
        launches = bind(problem, kernel, original, each_entry)
    except runtime.Refused as refusal:
        print(f"REFUSED by the guard {refusal.guard}", flush=True)
        return None
    if cublas:
        a, b, c = (problem.views[each][0] for each in "abc")
        launches["cuBLAS"] = functools.partial(torch.matmul, a, b, out=c)
        launches["cuBLAS"]()  # This allocates its workspace.
    times = measure(launches, problem.operations)
    theirs, ours = times.pop("original"), times.pop("converted")
    line = f"{theirs:9.1f}{ours:10.1f}{theirs / ours:9.2f}"
    if cublas:
        theirs = times.pop("cuBLAS")
        line += f"{theirs:9.1f}{theirs / ours:9.2f}"
    grid, threads, _, parameters = problem.arguments
    chosen = kernel.entries[kernel.select_entry(grid, (threads,), parameters)]
    entries = (f"{'*' * (entry == chosen)}{entry} {time:.1f}" for entry, time in times.items())
    print(line, "", ", ".join(entries) or chosen, flush=True)
    return theirs / ours


def summarize(title, results):
    ratios, floor = [ratio for ratio in results if ratio is not None], FLOORS[title]
    below, refused = sum(ratio < floor for ratio in ratios), len(results) - len(ratios)
    line = f"{title}: {len(results)} shapes, {refused} refused, {below} below {floor}"
    if ratios and min(ratios) > 0:
        line += f", geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}"
    print(line)
    return not below and not refused


def check(names, load, each_entry):
    """Prints microseconds and speed-ups. Returns whether all reach their floors."""
    results = {title: [] for title in FLOORS}
    print(f"{'':20}{'m x n x k':22} original converted speed-up   cuBLAS speed-up")
    with torch.cuda.stream(torch.cuda.Stream()):
        for name in sorted(names, key=lambda name: name != "baseline"):
            loaded = load(name)
            time = functools.partial(time_shape, name, loaded, each_entry=each_entry)
            if name == "baseline":
                results["against cuBLAS"] += [time(Shape(*sizes), cublas=True) for sizes in PEERS]
            for title, shape in loaded[0].timed(loaded[1]["settings"]):
                results[title].append(time(shape))
    return all([summarize(title, ratios) for title, ratios in results.items() if ratios])
