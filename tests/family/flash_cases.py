"""Seeded launches of any flash_fwd_kernel instance, with every feature that it has."""

import functools
import itertools
import math
import random
from typing import NamedTuple

import torch
from dropout import Dropout
from judge import GUARD_ROWS, Run, attend, poison, poisoned
from resass.study import timer
from resass.study.flash import Params

FAR = 2**31 + 4096
KINDS = (
    "dense",
    "tiny",
    "few-keys",
    "ragged",
    "ragged-far",
    "ragged-graph",
    "padded",
    "far",
    "peaked",
    "ragged-long",
)


class Instance(NamedTuple):
    head_size: int
    rows: int
    keys: int
    warps: int
    dtype: torch.dtype
    causal: bool
    window: bool
    alibi: bool
    even: bool
    whole_head: bool
    softcap: bool
    dropout: bool

    @classmethod
    def from_label(cls, label):
        *_, sizes, element, flags = label.split("-")
        dtype = torch.float16 if element == "half" else torch.bfloat16
        # One more flag in front stands for dropout.
        marks = (flag == "1" for flag in flags[-7:-1])
        return cls(*map(int, sizes.split("x")), dtype, *marks, flags[:-7] == "1")


@functools.cache
def arena():
    """Memory in which a second batch lies beyond 2^31 elements."""
    return torch.empty(FAR + 2**27, dtype=torch.int16, device="cuda")


class Shape(NamedTuple):
    queries: list
    """For each sequence, as are the next two."""
    keys: list
    padding: list
    heads: int
    key_heads: int
    head_size: int
    window: tuple
    ragged: bool = False
    used_keys: bool = False
    """Whether the keys' lengths are in `seqused_k`, with more rows allotted."""

    @classmethod
    def usual(cls, instance, length, tokens=16384, features=2048):
        lengths, heads = [length] * (tokens // length), features // instance.head_size
        window = (-1, 0 if instance.causal else -1)
        return cls(lengths, lengths, [0] * len(lengths), heads, heads, instance.head_size, window)


def draw_shape(instance, kind, chooser):
    def length(unit, most, least):
        if instance.even:
            return unit * chooser.randint(1, max(1, most // unit))
        return chooser.choice([least, 1, *(chooser.randint(1, most) for _ in range(5))])

    ragged = kind.startswith("ragged") and not instance.even
    batch = 5 if ragged else 2 if kind.endswith("far") else chooser.randint(1, 3)
    most = {"tiny": (3, 3), "few-keys": (700, 150)}.get(kind, (520, 900))
    queries = [length(instance.rows, most[0], 0 if ragged else 1) for _ in range(batch)]
    keys = [length(instance.keys, most[1], 0) for _ in range(batch)]
    if ragged:
        queries[0], queries[1], keys[2] = max(queries[0], 70), 0, 0
    else:
        queries = queries[:1] * batch
        keys = keys if kind == "padded" else keys[:1] * batch
    used_keys = kind == "padded" or (ragged and chooser.random() < 0.5)
    padding = [chooser.randint(0, 90) if kind == "padded" else 0 for _ in range(batch)]
    # Rows of fewer than 128 elements put a far sequence beyond row 2^24.
    key_heads = 1 if kind == "ragged-far" and instance.head_size < 64 else chooser.randint(1, 3)
    size = instance.head_size - (0 if instance.whole_head else 8 * chooser.randint(1, 3))
    window = (-1, 0 if instance.causal else -1)
    if instance.window:
        window = tuple(chooser.choice([0, chooser.randint(1, 300), max(keys)]) for _ in range(2))
    heads = key_heads * chooser.choice([1, 2] if kind == "ragged-far" else [1, 2, 3, 4, 8])
    if ragged and kind == "ragged-long":
        # A grid this large gets more blocks than the GPU has multiprocessors.
        queries[0], keys[0], heads, key_heads = 8000, 200, 8, 2
    return Shape(queries, keys, padding, heads, key_heads, size, window, ragged, used_keys)


class Tensor:
    """Sequences between guard bands, with poison between their rows and heads too."""

    def __init__(self, lengths, heads, shape, dtype, place=None, gaps=1):
        size = shape.head_size
        self.starts = list(itertools.accumulate(lengths, initial=0)) if shape.ragged else None
        rows = sum(lengths) if shape.ragged else max(lengths)
        sizes = (1 if shape.ragged else len(lengths), rows + 2 * GUARD_ROWS * gaps)
        sizes += (heads + gaps, size + 8 * gaps)
        if place is None:
            self.whole = poisoned(sizes, dtype)
        else:
            strides = (FAR, sizes[2] * sizes[3], sizes[3], 1)
            start = place * 2**24 + (FAR + 2**24) * shape.ragged
            self.whole = poison(arena().view(dtype).as_strided(sizes, strides, start))
        self.inner = self.whole[:, GUARD_ROWS * gaps :, :heads, :size]

    def rows(self, sequence, first, count):
        batch, first = (0, first + self.starts[sequence]) if self.starts else (sequence, first)
        return self.inner[batch, first : first + count]

    def describe(self, params, name, shift):
        setattr(params, name, self.inner.data_ptr() - 2 * shift * self.inner.stride(1))
        for axis, stride in zip(("batch", "row", "head"), self.inner.stride(), strict=False):
            setattr(params, f"{name}_{axis}_stride", stride)


class Case:
    def __init__(self, instance, shape, kind, gaps=1):
        self.instance, self.shape, self.kind = instance, shape, kind
        self.scale, self.cap = shape.head_size**-0.5, 15.0
        self.slopes = torch.rand(len(shape.keys), shape.heads, device="cuda") / 4
        self.dropout = Dropout(random.Random(str(shape))) if instance.dropout else None
        spare = 37 * shape.used_keys
        self.allotted = [
            n + skip + spare for n, skip in zip(shape.keys, shape.padding, strict=True)
        ]
        self.q, self.k, self.v, self.o = (
            Tensor(lengths, heads, shape, instance.dtype, i if kind.endswith("far") else None, gaps)
            for i, (lengths, heads) in enumerate(
                [(shape.queries, shape.heads), *[(self.allotted, shape.key_heads)] * 2]
                + [(shape.queries, shape.heads)]
            )
        )
        # In a ragged batch, the fourth sequence stays NaN, and its results don't count.
        self.counted = [i for i in range(len(shape.keys)) if not (shape.ragged and gaps and i == 3)]
        for sequence in self.counted:
            for rows, peaks in zip(self.inputs(sequence), (True, True, False), strict=True):
                rows.normal_(0, 4 if peaks and kind == "peaked" else 1)
        self.launch = self.describe_launch()

    def __str__(self):
        return f"{self.kind} {self.shape}"

    def inputs(self, sequence):
        keys = (sequence, self.shape.padding[sequence], self.shape.keys[sequence])
        queries = self.q.rows(sequence, 0, self.shape.queries[sequence])
        return queries, self.k.rows(*keys), self.v.rows(*keys)

    def sequences(self):
        return map(self.inputs, self.counted)

    def rows_of(self, test):
        """Selects the output's rows whose number in their sequence passes `test`."""
        lengths = (self.shape.queries[i] for i in self.counted)
        return torch.cat([test(torch.arange(length, device="cuda")) for length in lengths])

    def describe_launch(self):
        instance, shape, self.lists = self.instance, self.shape, []

        def on_device(numbers):
            self.lists.append(torch.tensor(numbers, dtype=torch.int32, device="cuda"))
            return self.lists[-1].data_ptr()

        scale = self.cap if instance.softcap else self.scale
        p = Params(heads=shape.heads, key_heads=shape.key_heads, batch=len(shape.keys))
        p.head_ratio, p.head_size = shape.heads // shape.key_heads, shape.head_size
        p.queries, p.keys, p.key_offsets_cumulative = max(shape.queries), max(self.allotted), True
        p.scale, p.scale_log2, p.softcap = scale, scale * math.log2(math.e), self.scale / self.cap
        p.window_left, p.window_right = shape.window
        p.alibi_slopes, p.alibi_batch_stride = self.slopes.data_ptr(), shape.heads
        # The tensors begin so many rows before their first sequence.
        far = shape.ragged and self.kind == "ragged-far"
        shift, query_shift = (
            FAR // each.inner.stride(1) + 1 if far else 0 for each in (self.k, self.q)
        )
        for name in "qkvo":
            getattr(self, name).describe(p, name, shift if name in "kv" else query_shift)
        if shape.ragged:
            p.query_offsets = on_device([start + query_shift for start in self.q.starts])
            p.key_offsets = on_device([start + shift for start in self.k.starts])
            p.unpadded_lse, p.total_queries = True, sum(shape.queries)
        if shape.used_keys:
            p.used_keys = on_device([*map(sum, zip(shape.keys, shape.padding, strict=True))])
        if any(shape.padding):
            p.first_keys = on_device(shape.padding)
        count = shape.heads * sum(shape.queries)
        self.lse_buffer = poisoned(count + 2 * GUARD_ROWS, torch.float32)
        self.lse = self.lse_buffer[GUARD_ROWS:-GUARD_ROWS]
        p.lse = self.lse.data_ptr() - 4 * query_shift
        self.state_buffer = poisoned(12, torch.float32)
        p.random_state = self.state_buffer[4:].data_ptr()
        if self.dropout:
            self.dropout.describe(p)
        grid = (math.ceil(p.queries / instance.rows), p.batch, p.heads)
        shared = 2 * instance.head_size * (instance.rows + 2 * instance.keys)
        return grid, 32 * instance.warps, shared, bytes(p)

    def adjust(self, sequence, products, row, key):
        scores = products * self.scale
        if self.instance.softcap:
            scores = self.cap * (scores / self.cap).tanh()
        ahead = key - row - self.shape.keys[sequence] + self.shape.queries[sequence]
        if self.instance.alibi:
            scores = scores - self.slopes[sequence, :, None, None].double() * ahead.abs()
        left, right = self.shape.window
        hidden = (ahead > right) & (right >= 0) | (ahead < -left) & (left >= 0)
        return scores.masked_fill(hidden, -torch.inf)

    def kept(self, sequence):
        sizes = self.shape.heads, self.shape.queries[sequence], self.shape.keys[sequence]
        return self.dropout.factors(sequence, *sizes) if self.dropout else 1

    def exact(self):
        results = [
            attend(*self.inputs(i), functools.partial(self.adjust, i), kept=self.kept(i))
            for i in self.counted
        ]
        return torch.cat([output for output, _ in results])

    def replay(self, launch):
        """Through a graph that was captured while the lengths in device memory were zero."""
        lengths = [each.clone() for each in self.lists]
        for each in self.lists:
            each.zero_()
        with torch.cuda.stream(torch.cuda.Stream()):
            graph = timer.capture(lambda: launch(*self.launch), 1)
        for each, own in zip(self.lists, lengths, strict=True):
            each.copy_(own)
        graph.replay()
        torch.cuda.synchronize()

    def run(self, launch):
        poison(self.o.whole), poison(self.lse_buffer), poison(self.state_buffer)
        if self.kind.endswith("graph"):
            self.replay(launch)
        else:
            launch(*self.launch)
        lengths, logsum = self.shape.queries, self.lse.clone()
        if self.shape.ragged:
            parts = logsum.view(self.shape.heads, -1).split(lengths, 1)
            logsum = torch.cat([parts[i] for i in self.counted], 1)
        output = torch.cat([self.o.rows(i, 0, lengths[i]) for i in self.counted])
        if self.dropout and not torch.equal(
            self.state_buffer[4:8].view(torch.int64), self.dropout.state
        ):
            raise RuntimeError(f"{self}: the generator's state isn't left for the backward pass")
        buffers = self.o.whole, self.lse_buffer, self.state_buffer
        return Run([each.clone() for each in buffers], output, logsum)


def draw_cases(label, kinds):
    instance, chooser = Instance.from_label(label), random.Random(label)
    for kind in kinds:
        yield Case(instance, draw_shape(instance, kind, chooser), kind)


def draw_hard_case(instance, pattern, chooser):
    """Small weights add up only over many keys."""
    shape = draw_shape(instance, chooser.choice(["dense", "ragged", "padded"]), chooser)
    most = chooser.choice([4096, 32768] if pattern.startswith("sink") else [640, 2048])
    queries = [256 if instance.even else chooser.randint(150, 300)] * len(shape.queries)
    keys = [most if instance.even else most - chooser.randint(0, 200)] * len(shape.keys)
    if most > 4096:
        shape = shape._replace(heads=2, key_heads=1)
    return Case(instance, shape._replace(queries=queries, keys=keys), "dense")


def draw_parts(instance, chooser):
    """A large batch, and launches of parts of it: arguments for `stand_in.Findings.check_alone`."""
    length, batch, chosen = 1024 if instance.even else chooser.randint(700, 1100), 32, 17
    shape = draw_shape(instance, "dense", chooser)._replace(heads=4, key_heads=2)
    lengths = {"queries": [length] * batch, "keys": [length] * batch, "padding": [0] * batch}
    whole = Case(instance, shape._replace(**lengths), "dense")
    whole.slopes[:] = whole.slopes[chosen].clone()
    cut = 384 if instance.even else chooser.randint(200, 500)
    parts = {"a batch of one": (0, length, length), "only the last queries": (cut, length, length)}
    if instance.causal:
        parts["only the first tokens"] = (0, cut, cut)
    for name, (first, end, keys) in parts.items():
        lengths = {"queries": [end - first], "keys": [keys], "padding": [0]}
        part = Case(instance, shape._replace(**lengths), "dense")
        part.slopes[:] = whole.slopes[chosen]
        q, k, v = whole.inputs(chosen)
        for target, source in zip(part.inputs(0), (q[first:end], k[:keys], v[:keys]), strict=True):
            target.copy_(source)
        yield name, whole, part, slice(chosen * length + first, chosen * length + end)
