"""Times shapes that suit a persistent kernel badly, and long ones on a GPU that is partly taken."""

import functools
import itertools
import math
import random
import statistics
from typing import NamedTuple

import holder
import torch
from resass.study import timer
from resass.study.flash import HOPPER_TILES, Addresses, Sizes, Traits, build_params

FLOOR, TARGET, HELD_FLOOR = 0.95, 1.05, 1.4
ELEMENTS = 2**29


class Shape(NamedTuple):
    name: str
    size: int
    causal: bool
    heads: int
    queries: tuple
    keys: tuple
    packed: bool = False
    group: int = 1

    def traits(self):
        lengths = (1, 1) if self.packed else (self.queries[0], self.keys[0])
        return Traits.dispatched("fp16", self.size, self.causal, *lengths)

    def label(self):
        traits = self.traits()
        sizes = "x".join(map(str, (self.size, *HOPPER_TILES[self.size])))
        return f"sm_90-{sizes}-half-{self.causal:d}00{traits.even:d}100"

    def __str__(self):
        return f"D{self.size:<3} {'causal' if self.causal else 'plain '} {self.name}"


def shapes_of(size, causal):
    chooser, heads = random.Random(2 * size + causal), 2048 // size // 2 * 2

    def dense(batch, heads, queries, keys=None, group=1):
        name = f"{batch} x {heads} heads, {queries} on {keys or queries}"
        lengths = (queries,) * batch, (keys or queries,) * batch
        return Shape(name, size, causal, heads, *lengths, group=group)

    def packed(name, queries, keys=None):
        return Shape(f"packed: {name}", size, causal, heads, queries, keys or queries, True)

    def spread(count, median, most):
        return tuple(
            min(most, math.ceil(median * chooser.lognormvariate(0, 1))) for _ in range(count)
        )

    yield dense(1024, 16, 16)
    yield dense(256, heads, chooser.randint(33, 65))
    yield dense(64, heads, 129)
    yield dense(32, heads, chooser.choice([193, 197, 257]))
    yield dense(4, heads, 1025)
    yield dense(2, heads, 4096, 77)
    yield dense(4, heads, 2000, chooser.randint(1, 9))
    yield dense(8, heads, 77, 4096)
    yield dense(32, heads, chooser.randint(2, 8), 1000, group=2)
    yield dense(1, 1, chooser.randint(2, 30))
    yield dense(1, 2, 5000)
    yield dense(1, 133, 128, 1024)
    yield packed("4096 and 500 of 16", (4096,) + (16,) * 500)
    yield packed("500 of 16 and 2048", (16,) * 500 + (2048,))
    yield packed("2048 of 8", (8,) * 2048)
    yield packed("400 near 30", spread(400, 30, 300))
    yield packed("40 near 300", spread(40, 300, 3000))
    yield packed("every other empty", (0, 100) * 100)
    yield packed("1000 and 63 of 1, on long keys", (1000,) + (1,) * 63, spread(64, 1500, 4000))


def long_grid():
    for size, causal, length in itertools.product(
        (64, 128, 256), (False, True), (1024, 4096, 16384)
    ):
        lengths = (length,) * (16384 // length)
        yield Shape(f"length {length}", size, causal, 2048 // size, lengths, lengths)


@functools.cache
def tensors():
    """Q, K, V, O and the log-sum-exps, large enough for any shape."""
    return [torch.randn(ELEMENTS, dtype=torch.half, device="cuda") for _ in range(5)]


def bind(shape, kernel, original):
    """The launches by name, and what must outlive them."""
    traits, batch = shape.traits(), len(shape.queries)
    assert max(sum(shape.queries), sum(shape.keys)) * shape.heads * shape.size <= ELEMENTS
    sizes = Sizes(
        batch, shape.heads, shape.heads // shape.group, max(shape.queries), max(shape.keys)
    )
    params = build_params(traits, sizes, Addresses(*(each.data_ptr() for each in tensors())))
    starts = [
        torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32, device="cuda")
        for lengths in (shape.queries, shape.keys)
    ]
    if shape.packed:
        params.query_offsets, params.key_offsets = (each.data_ptr() for each in starts)
        params.unpadded_lse, params.total_queries = True, sum(shape.queries)
    grid, threads = (
        (math.ceil(sizes.queries / traits.tile_rows), batch, shape.heads),
        32 * traits.warps,
    )
    launch = (grid, (threads,), bytes(params), torch.cuda.current_stream().cuda_stream)
    launches = {
        "original": lambda: original.launch(grid, threads, traits.shared_bytes, bytes(params)),
        "converted": kernel.bind(*launch),
    }
    launches |= {name: kernel.bind(*launch, entry) for entry, name in enumerate(kernel.entries)}
    return launches, starts


def medians(launches, mode, operations):
    samples = timer.time_launches(launches, mode, operations, range(5))
    return {name: statistics.median(each.device) for name, each in samples.items()}


def report(shape, times):
    theirs, ours, *entries = times.values()
    each = "".join(f" {time:.1f}" for time in entries)
    print(f"{shape!s:46}{theirs:8.1f}{ours:8.1f}{theirs / ours:6.2f} {each}", flush=True)
    return theirs / ours


def summarize(ratios, limits):
    below = ", ".join(f"{sum(ratio < limit for ratio in ratios)} below {limit}" for limit in limits)
    mean = statistics.geometric_mean(ratios)
    print(f"{len(ratios)} shapes: geometric mean {mean:.2f}, worst {min(ratios):.2f}, {below}")
    return min(ratios) >= limits[0]


def check(load, each_entry):
    """Prints microseconds and speed-ups. Returns whether all reach their floors."""
    load, count = functools.cache(load), None if each_entry else 2
    ratios, held = [], []
    with torch.cuda.stream(torch.cuda.Stream()):
        for size, causal in itertools.product(HOPPER_TILES, (False, True)):
            for shape in shapes_of(size, causal):
                launches, _starts = bind(shape, *load(shape.label()))
                launches = dict(itertools.islice(launches.items(), count))
                ratios.append(report(shape, medians(launches, "graph", 6e10)))
        passes = summarize(ratios, (FLOOR, TARGET))
        for shape in long_grid():
            launches, _starts = bind(shape, *load(shape.label()))
            launches = dict(itertools.islice(launches.items(), 2))
            for launch in launches.values():
                launch()
            with holder.holding(0.1):
                held.append(report(shape, medians(launches, "stream", 1e11)))
    print("With a tenth of the multiprocessors held,", end=" ")
    return summarize(held, (HELD_FLOOR,)) and passes
