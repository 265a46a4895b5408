"""Times a conversion for each feature and head size, at length 4096 with 16384 tokens."""

import functools
import statistics

import torch
from flash_cases import Case, Instance, Shape
from resass.study import timer
from resass.study.flash import HOPPER_TILES, LARGEST_HEAD_WITH_EVEN_INSTANCE

BATCH, LENGTH, WINDOW = 4, 4096, 1024
# The instance's flags: causal, window, ALiBi, even lengths, whole head, softcap.
FEATURES = {
    "plain": "000110",
    "bf16": "000110",
    "grouped": "000110",
    "causal": "100110",
    "window": "010010",
    "alibi": "101000",
    "softcap": "100111",
    "ragged": "100010",
    "narrow": "000000",
}


def label_of(feature, size):
    """The instance that flash-attn launches."""
    flags = FEATURES[feature]
    if size > LARGEST_HEAD_WITH_EVEN_INSTANCE:
        flags = flags[:3] + "0" + flags[4:]
    sizes = "x".join(map(str, (size, *HOPPER_TILES[size])))
    return f"sm_90-{sizes}-{'bfloat16' if feature == 'bf16' else 'half'}-{flags}0"


def speed_up(feature, size, load):
    """`load` gives a label's conversion and its original."""
    label = label_of(feature, size)
    instance, (kernel, original) = Instance.from_label(label), load(label)
    heads = 2048 // size // 4 * 4
    lengths = [4096, 1500, 6692, 4096] if feature == "ragged" else [LENGTH] * BATCH
    window = (WINDOW, 0) if instance.window else (-1, 0 if instance.causal else -1)
    key_heads, width = heads // (4 if feature == "grouped" else 1), size - 8 * (feature == "narrow")
    shape = Shape(
        lengths, lengths, [0] * BATCH, heads, key_heads, width, window, feature == "ragged"
    )
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        case = Case(instance, shape, "dense", gaps=0)
        grid, threads, _, params = case.launch
        launches = {
            "original": functools.partial(original.launch, *case.launch),
            "converted": kernel.bind(grid, (threads,), params, stream.cuda_stream),
        }
        samples = timer.time_launches(launches, "graph", 1e11, range(6))
    theirs, ours = (statistics.median(each.device) for each in samples.values())
    return theirs / ours


def print_table(load):
    print(f"{'':8}", *(f"{size:5}" for size in HOPPER_TILES))
    ratios = []
    for feature in FEATURES:
        row = [speed_up(feature, size, load) for size in HOPPER_TILES]
        print(f"{feature:8}", *(f"{ratio:5.2f}" for ratio in row), flush=True)
        ratios += row
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")
