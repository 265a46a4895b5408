"""Seeded launches of the kernels of tests/recovery/Inputs/triton_set.py, and what they mean."""

import math
import random
import struct

import torch
from judge import GUARD_ROWS, Run, attend, poison, poisoned

MASKS = {
    "": lambda row, key, n: key >= 0,
    "causal": lambda row, key, n: key <= row,
    "corner": lambda row, key, n: key <= row + n["keys"] - n["queries"],
    "delayed": lambda row, key, n: key <= row - n["reach"],
    "band": lambda row, key, n: (row - key).abs() <= n["reach"],
    "window": lambda row, key, n: (key <= row + n["reach"]) & (key > row - 2 * n["reach"]),
    "recent": lambda row, key, n: (key <= row) & (row - key <= n["reach"]),
    "prefix": lambda row, key, n: (key <= row) | (key < n["reach"]),
    "streaming": lambda row, key, n: (key <= row) & ((row - key < n["reach"]) | (key < 4)),
    "sinks": lambda row, key, n: (key <= row) & (row - key < n["reach"]) | (key < 8),
    "anchored": lambda row, key, n: (key <= row) & ((row - key <= n["reach"]) | (key < n["early"])),
    "chunks": lambda row, key, n: (row // 32 == key // 32) | (key < n["reach"]),
    "blocks": lambda row, key, n: (row // 48 == key // 48) | (key % 64 == 0),
    "checker": lambda row, key, n: ((row ^ key) & 16 == 0) | ((row - key).abs() < n["reach"]),
    "dilated": lambda row, key, n: (key <= row) & ((row - key) % 3 == 0),
    "landmarks": lambda row, key, n: MASKS["band"](row, key, n) | (row % 64 == 0) | (key % 64 == 0),
    "neighbours": lambda row, key, n: (
        ((row // 16 - key // 16).abs() <= 1) & ((row % 16 - key % 16).abs() <= 2)
    ),
}
# Of the scores, key minus row, the row, the key, each head's slope, and the table.
BIASES = {
    "": lambda s, gap, row, key, slope, table: s,
    "table": lambda s, gap, row, key, slope, table: s + table,
    "matrix": lambda s, gap, row, key, slope, table: s + table,
    "keys": lambda s, gap, row, key, slope, table: s + table[0],
    "relative": lambda s, gap, row, key, slope, table: s + table.view(-1)[bucket_of(gap)],
    "clamped": lambda s, gap, row, key, slope, table: s.clamp(-2, 2) + (3 * row + key) % 8 / 8,
    "rippled": lambda s, gap, row, key, slope, table: s - (gap / 16).sin() - slope * (-gap // 8),
    "bitwise": lambda s, gap, row, key, slope, table: s + ((row ^ key) & 15) / 8,
    "product": lambda s, gap, row, key, slope, table: s + row * key % 7 / 4,
    "distance": lambda s, gap, row, key, slope, table: s - slope * gap.abs(),
    "alibi": lambda s, gap, row, key, slope, table: s + slope * gap,
    "curved": lambda s, gap, row, key, slope, table: s + slope / (1 + gap**2 / 100) + key % 8 / 8,
    "log": lambda s, gap, row, key, slope, table: s - gap.abs().log1p() / 2,
    "wave": lambda s, gap, row, key, slope, table: s + (3 * row + 5 * key) % 7 / 4,
    "clamp": lambda s, gap, row, key, slope, table: s + gap.clamp(-16, 16) / 20,
    "capped": lambda s, gap, row, key, slope, table: 30 * (s / 30).tanh(),
    "tanh": lambda s, gap, row, key, slope, table: 20 * (s / 20).tanh(),
}


def bucket_of(gap):
    return gap.abs().clamp(max=31).long()


class Case:
    """`about` is a kernel's NAME.about.json. With a `length`, the launch fills the GPU."""

    def __init__(self, about, chooser, length=None):
        self.about, self.kernel, self.settings = about, about["kernel"], about["settings"]
        settings, size = self.settings, self.settings["D"]
        self.scale = size**-0.5
        self.strided = self.kernel in ("strided", "mixed", "logged")
        whole = self.kernel in ("blocked", "recurrent", "dense") or settings.get("EVEN")
        queries = settings.get("FIXED") or chooser.randint(1, 900)
        keys = queries + (chooser.randint(0, 300) if self.strided else 0)
        if whole:
            queries, keys = (math.ceil(length / 128) * 128 for length in (queries, keys))
        group = chooser.choice([1, 2, 3]) if self.strided else 1
        self.batch = 1 if self.kernel in ("dense", "anchored") else chooser.randint(1, 3)
        heads = group * chooser.randint(1, 2)
        if length:
            queries = keys = settings.get("FIXED") or length
            heads, group = 16384 * 2048 // (self.batch * queries * size), 1
        self.numbers = {"queries": queries, "length": queries, "keys": keys, "group": group}
        self.numbers |= {"heads": heads, "reach": chooser.randint(1, 200)}
        self.numbers["early"] = 3 * settings["KEYS"]
        self.used = size * settings.get("USED", 4) // 4

        self.buffers, self.tensors = {}, {}
        for name in ("q", "k", "v", "out"):
            sizes = (keys, heads // group) if name in "kv" else (queries, heads)
            self.buffers[name], self.tensors[name] = self.allocate(*sizes)
            self.tensors[name].normal_()
        self.table = torch.rand(queries, keys, device="cuda")
        self.slopes = torch.rand(heads, device="cuda") / 8
        self.buffers["logsum"] = poisoned(self.batch * heads * queries + GUARD_ROWS, torch.float32)
        self.starts = torch.arange(self.batch + 1, dtype=torch.int32, device="cuda") * queries

    def __str__(self):
        return str(self.numbers)

    def sequences(self):
        return zip(*(self.tensors[name] for name in "qkv"), strict=True)

    def rows_of(self, test):
        """Selects the output's rows whose number in their sequence passes `test`."""
        return test(torch.arange(self.numbers["queries"], device="cuda")).expand(self.batch, -1)

    def allocate(self, rows, heads):
        """A buffer with guard bands, and the tensor in it by batch, row, head and feature."""
        size, dtype = self.settings["D"], {"fp16": torch.half, "bf16": torch.bfloat16}
        spare = 5 if self.strided else 0
        count, guard = self.batch * (rows + spare) * heads * size, GUARD_ROWS * heads * size
        buffer = poisoned(count + 2 * guard, dtype[self.settings["type"]])
        if self.kernel in ("dense", "anchored"):
            tensor = buffer[guard:-guard].view(self.batch, heads, rows, size).transpose(1, 2)
        else:
            tensor = buffer[guard:-guard].view(self.batch, rows + spare, heads, size)
        return buffer, tensor[:, :rows, :, : self.used]

    def exact(self):
        settings = self.settings
        mask = {"ragged": "recent", "anchored": "anchored"}.get(self.kernel, settings["MASK"])
        if self.kernel == "blocked" and settings["FILL"] is not None:
            mask = "causal"

        def adjust(products, row, key):
            terms = (
                (key - row).double(),
                row,
                key,
                self.slopes[:, None, None].double(),
                self.table,
            )
            scores = BIASES[settings["BIAS"]](products * self.scale, *terms)
            return scores.masked_fill(~MASKS[mask](row, key, self.numbers), -torch.inf)

        sink = self.slopes if settings["SINK"] else None
        return torch.stack([attend(*each, adjust, sink)[0] for each in self.sequences()])

    def params(self):
        pointers = self.tensors | {"logsum": self.buffers["logsum"], "starts": self.starts}
        pointers["table"] = self.table
        reads_table = self.settings["BIAS"] in ("table", "relative")
        pointers["per_head"] = self.table if reads_table else self.slopes
        numbers = dict(self.numbers)
        for place, axis in enumerate(("batch", "row", "head")):
            numbers[f"q_{axis}"] = numbers[f"{axis}_step"] = self.tensors["q"].stride(place)
            numbers[f"k_{axis}"] = self.tensors["k"].stride(place)
        numbers["scale"] = self.scale
        fields = [
            ("Q", pointers[name].data_ptr())
            if name in pointers
            else ("f" if name == "scale" else "i", numbers[name])
            for name in self.about["arguments"]
        ]
        # Triton adds two pointers to scratch memory.
        kinds, values = zip(*fields, ("Q", 0), ("Q", 0), strict=True)
        return struct.pack("".join(kinds), *values)

    def arguments(self):
        tiles, heads = (
            math.ceil(self.numbers["queries"] / self.settings["ROWS"]),
            self.numbers["heads"],
        )
        sizes = {"t": tiles, "f": tiles, "h": heads, "b": self.batch, "p": heads * self.batch}
        sizes["o"] = tiles * heads
        grid = [*(sizes[axis] for axis in self.about["grid"]), 1, 1][:3]
        return grid, 32 * self.settings["warps"], self.about["shared"], self.params()

    def run(self, launch):
        outputs = [poison(self.buffers[name]) for name in ("out", "logsum")]
        launch(*self.arguments())
        output, logsum = (buffer.clone() for buffer in outputs)
        return Run([output, logsum], self.tensors["out"].clone(), logsum.nan_to_num(0.0))


def draw_cases(name, about, count):
    chooser = random.Random(name)
    return (Case(about, chooser) for _ in range(count))
