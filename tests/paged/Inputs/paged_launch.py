"""A launch of any kernel of the set: its tables, buffers, numbers and grid. It needs no PyTorch."""

import functools
import itertools
import random
from typing import NamedTuple

OUTPUTS = ("out", "logsums")
ELEMENTS = {"fp16": "f16", "bf16": "bf16"}
WILD = (-1, 2**31 - 1, -(2**31), 0x5A5A5A5A, 2**20 + 1)
SPARE_PAGES = 2


def ceil_div(value, divisor):
    return -(-value // divisor)


class Shape(NamedTuple):
    queries: tuple
    """For each sequence, as are the keys."""
    keys: tuple
    key_heads: int = 2
    group: int = 3
    """Query heads for each key head."""
    parts: int = 3
    """Into which a kernel that splits the keys does so."""
    reach: int = 70
    page: int = 0
    """For a kernel that takes it at launch. 0 gives its usual size."""
    shared: bool = True
    """Whether a sequence begins with pages of the one before it."""


@functools.lru_cache(64)
def deal(keys, page, width, shared, seed=0):
    """A shuffled table with wild entries after each sequence's pages, and the count of pages."""
    chooser, counts = random.Random(seed), [ceil_div(length, page) for length in keys]
    total = sum(counts) + SPARE_PAGES
    free, table = iter(chooser.sample(range(total), total)), []
    for index, count in enumerate(counts):
        row = list(itertools.islice(free, count))
        if shared and index:
            common = ceil_div(min(keys[index - 1 : index + 1]) // page, 2)
            row[:common] = table[-1][:common]
        table.append(row + chooser.choices(WILD, k=width - count))
    return table, total


class Launch:
    """The shape is changed to the nearest that the kernel takes."""

    def __init__(self, settings, shape):
        kernel, step, width = settings["kernel"], settings["KEYS"], settings["D"]
        queries, keys, key_heads = shape.queries, shape.keys, shape.key_heads
        if not settings["RAGGED"]:
            queries = (1 if kernel == "decode" else max(1, *queries),) * len(keys)
        group = settings["GROUP"] if kernel == "packed" else shape.group
        page = settings["PAGE"] or shape.page or settings["page"]
        if settings["WALK"] in ("steps", "nested"):
            page = ceil_div(page, step) * step
        parts = shape.parts if settings["SPLIT"] else 1
        self.settings, self.heads = settings, key_heads * group
        self.shape = shape._replace(queries=queries, group=group, parts=parts, page=page)
        self.starts = [0, *itertools.accumulate(queries)]

        # An unmasked read of the table goes on to the end of its step.
        entries = ceil_div(ceil_div(max(keys), step) * step, page) + 1
        self.tables = {}
        for name, seed in ("k", 0), ("v", settings["TABLES"] - 1):
            self.tables[name], self.pages = deal(keys, page, entries, shape.shared, seed)
        by_head = settings["LAYOUT"] == "head"
        self.numbers = self.shape._asdict() | {
            **{"queries": max(queries), "tokens": self.starts[-1], "sequences": len(keys)},
            **{"scale": width**-0.5, "table_step": entries, "page_step": page * key_heads * width},
            "head_step": page * width if by_head else width,
            "token_step": width if by_head else key_heads * width,
            "chunk": max(1, ceil_div(max(keys), parts * step)) * step,
        }
        self.grid = self._grid()

    def _grid(self):
        shape, settings, sequences = self.shape, self.settings, len(self.shape.keys)
        if settings["kernel"] == "decode":
            return sequences, shape.key_heads, shape.parts
        tokens, heads = settings["ROWS"], self.heads
        if settings["kernel"] == "packed":
            tokens, heads = tokens // shape.group, shape.key_heads
        if settings["SEARCH"]:
            return self.starts[-1] // tokens + sequences, heads, shape.parts
        return ceil_div(max(shape.queries), tokens), heads, sequences * shape.parts

    def chunk(self, sequence):
        """How many of the sequence's keys each part has."""
        if self.settings["SPLIT"] != "even":
            return self.numbers["chunk"]
        step = self.settings["KEYS"]
        return ceil_div(self.shape.keys[sequence], self.shape.parts * step) * step

    def lists(self):
        """The contents of the buffers of integers."""
        tables = {f"{name}_table": [*itertools.chain(*rows)] for name, rows in self.tables.items()}
        return tables | {"lengths": self.shape.keys, "starts": self.starts}

    def buffer(self, name):
        """The type and shape of the argument of this name, unless it is one of the lists."""
        half, width = ELEMENTS[self.settings["type"]], self.settings["D"]
        rows = self.shape.parts, self.starts[-1], self.heads
        cache = "u8" if self.settings["FP8"] else half, (self.pages, self.numbers["page_step"])
        return {
            **{"q": (half, (*rows[1:], width)), "k": cache, "v": cache, "logsums": ("f32", rows)},
            **{"sinks": ("f32", (self.heads,)), "scales": ("f32", (2,))},
            "out": ("f32" if self.settings["SPLIT"] else half, (*rows, width)),
        }[name]
