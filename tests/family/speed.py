"""Times a conversion for each feature and head size, at length 4096 with 16384 tokens."""

import functools
import itertools
import random
import statistics

import torch
import triton_launches
from flash_cases import Case, Instance, Shape
from resass.study import timer
from resass.study.flash import HOPPER_TILES, LARGEST_HEAD_WITH_EVEN_INSTANCE

BATCH, LENGTH, WINDOW = 4, 4096, 1024
DROPOUT_FLOOR = 1.25
# The instance's flags: causal, window, ALiBi, even lengths, whole head, softcap.
FEATURES = {
    "plain": "000110",
    "bf16": "000110",
    "grouped": "000110",
    "causal": "100110",
    "window": "010010",
    "alibi": "101000",
    "softcap": "100111",
    "full-alibi": "001000",
    "full-softcap": "000111",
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


def time_launch(kernel, original, arguments, entry=None):
    """The speed-up of that entry, or of the one that the rule picks."""
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        grid, threads, _, params = arguments
        launches = {
            "original": functools.partial(original.launch, *arguments),
            "converted": kernel.bind(grid, (threads,), params, stream.cuda_stream, entry),
        }
        samples = timer.time_launches(launches, "graph", 1e11, range(6))
    theirs, ours = (statistics.median(each.device) for each in samples.values())
    return theirs / ours


def time_shape(label, shape, load):
    """`load` gives a conversion and its original."""
    case = Case(Instance.from_label(label), shape, "dense", gaps=0)
    return time_launch(*load(label), case.launch)


def print_triton(abouts, load):
    """`abouts` has each Triton kernel's NAME.about.json."""
    ratios = []
    for name, about in abouts.items():
        case = triton_launches.Case(about, random.Random(name), LENGTH)
        ratios.append(time_launch(*load(name), case.arguments()))
        print(f"{name:24}{ratios[-1]:6.2f}", flush=True)
    print(f"Geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")


def print_dropout(names, load, each_entry):
    """Returns whether the mean reaches its floor."""
    ratios = []
    for name, length in itertools.product(names, (1024, LENGTH)):
        instance, (kernel, original) = Instance.from_label(name), load(name)
        case = Case(instance, Shape.usual(instance, length), "dense", gaps=0)
        ratios.append(time_launch(kernel, original, case.launch))
        print(f"{name} {length:5} {ratios[-1]:.2f}", flush=True)
        for entry, symbol in enumerate(kernel.entries if each_entry else ()):
            print(f"  {symbol} {time_launch(kernel, original, case.launch, entry):.2f}")
    print(f"Geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")
    return statistics.geometric_mean(ratios) >= DROPOUT_FLOOR


def speed_up(feature, size, load):
    label = label_of(feature, size)
    instance, heads = Instance.from_label(label), 2048 // size // 4 * 4
    lengths = [4096, 1500, 6692, 4096] if feature == "ragged" else [LENGTH] * BATCH
    window = (WINDOW, 0) if instance.window else (-1, 0 if instance.causal else -1)
    key_heads, width = heads // (4 if feature == "grouped" else 1), size - 8 * (feature == "narrow")
    shape = Shape(
        lengths, lengths, [0] * BATCH, heads, key_heads, width, window, feature == "ragged"
    )
    return time_shape(label, shape, load)


def few_queries_speed_up(queries, size, load):
    """32 packed sequences of 4096 keys, with eight heads for each of eight key heads."""
    shape = Shape([queries] * 32, [LENGTH] * 32, [0] * 32, 64, 8, size, (-1, 0), ragged=True)
    return time_shape(label_of("ragged", size), shape, load)


def print_rows(title, names, measure):
    print(f"{title:12}", *(f"{size:5}" for size in HOPPER_TILES))
    ratios = []
    for name in names:
        row = [measure(name, size) for size in HOPPER_TILES]
        print(f"{name:<12}", *(f"{ratio:5.2f}" for ratio in row), flush=True)
        ratios += row
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")


def print_table(load):
    print_rows("", FEATURES, functools.partial(speed_up, load=load))
    print_rows("queries", (1, 8, 32), functools.partial(few_queries_speed_up, load=load))
