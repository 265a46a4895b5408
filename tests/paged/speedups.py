"""Times paged conversions against their originals, each with its merge of splits if it has one."""

import collections
import itertools
import statistics

import batches
import torch
from Inputs.paged_launch import ceil_div
from resass import runtime
from timing import bind, measure

# The least speed-up of any shape, and of their geometric mean.
FLOORS = {"prefill": (1.5, 1.5), "decode": (0.97, 1.1)}
FLOORS |= {"speculative": (1.3, 1.3), "mixed": (1.3, 1.3)}
# Launches take turns on copies of a small cache, so that L2 has lost each before it is read again.
BEYOND_L2, MOST_COPIES = 200 * 2**20, 36
OPERATIONS_PER_BYTE = 100


def time_launch(name, conversion, arguments, each_entry):
    """Prints a line. Returns the speed-up, or None after a refusal."""
    kind, about, kernel, original = conversion
    first = kind(about, *arguments)
    copies = min(ceil_div(BEYOND_L2, first.bytes), MOST_COPIES)
    problems = [first, *(kind(about, *arguments) for _ in range(copies - 1))]
    print(f"{name:36}{first.batch.name:26}{first.shape.parts:5}", end="")
    try:
        bound = [bind(each, kernel, original(about["symbol"]), each_entry) for each in problems]
    except runtime.Refused as refusal:
        print(f" REFUSED by the guard {refusal.guard}", flush=True)
        return None
    first.finish(original)  # Its code can't be loaded during a capture.
    turns = itertools.cycle(zip(problems, bound, strict=True))

    def in_turn(contender):
        def enqueue():
            problem, launches = next(turns)
            launches[contender]()
            problem.finish(original)

        return enqueue

    operations = max(first.operations, first.bytes * OPERATIONS_PER_BYTE)
    times = measure({contender: in_turn(contender) for contender in bound[0]}, operations)
    theirs, ours = times.pop("original"), times.pop("converted")
    grid, threads, _, parameters = first.arguments
    chosen = kernel.entries[kernel.select_entry(grid, (threads,), parameters)]
    entries = (f"{'*' * (entry == chosen)}{entry} {time:.1f}" for entry, time in times.items())
    line = f"{theirs:10.1f}{ours:10.1f}{theirs / ours:9.2f}{first.bytes / ours / 1e3:7.0f}"
    print(line, "", ", ".join(entries) or chosen, flush=True)
    return theirs / ours


def summarize(title, results):
    ratios, (floor, mean_floor) = [each for each in results if each is not None], FLOORS[title]
    below, refused = sum(ratio < floor for ratio in ratios), len(results) - len(ratios)
    line, mean = f"{title}: {len(results)} shapes, {refused} refused, {below} below {floor}", 0
    if ratios and min(ratios) > 0:
        mean = statistics.geometric_mean(ratios)
        line += f", geometric mean {mean:.2f} for a floor of {mean_floor}, worst {min(ratios):.2f}"
    print(line)
    return not below and not refused and mean >= mean_floor


def check(names, load, each_entry, titles):
    """Prints microseconds and speed-ups. Returns whether some were timed, and all reach floors."""
    results = collections.defaultdict(list)
    print(f"{'':36}{'sequences x queries':26}parts  original converted speed-up   GB/s")
    with torch.cuda.stream(torch.cuda.Stream()):
        for name in names:
            conversion = kind, about, _, _ = load(name)
            for title, batch in batches.timed():
                for arguments in kind.timed(about, title, batch) if title in titles else ():
                    results[title].append(time_launch(name, conversion, arguments, each_entry))
    if not results:
        print("None of these kernels takes such batches.")
    return bool(results) and all([summarize(*each) for each in results.items()])
