"""The kernels under test. Each writes its cubin, and cases for it."""

import math
import subprocess

import kernels
from data import MASK_VALUES, Case, draw_head
from resass.study import flash


class Decks:
    """Draws at random, but each value once before any comes again, so that a small run has all."""

    def __init__(self, chance):
        self.chance, self.left = chance, {}

    def draw(self, name, values):
        if not self.left.get(name):
            self.left[name] = self.chance.sample(values, len(values))
        return self.left[name].pop()

    def shape(self):
        """Queries and keys."""
        bounds = self.draw("queries", [(1, 8), (9, 70), (60, 140)])
        queries = self.chance.randint(*bounds)
        bounds = self.draw("keys", [(1, 130), (250, 400), (380, 520), (500, 700)])
        return queries, self.chance.randint(*bounds)


def add_tensors(case, decks, element, pattern, *sizes):
    for name, rows in zip("qkv", draw_head(decks.chance, pattern, *sizes), strict=True):
        case.add_input(name, element, [x for row in rows for x in row])


class Triton:
    def __init__(self, decks, cubin):
        self.settings = {name: decks.draw(name, each) for name, each in kernels.CHOICES.items()}
        # Recovering a matrix beside a slope takes most of a minute.
        self.settings["SLOPE"] &= self.settings["MASK"] != "matrix"
        self.decks, self.label, self.choice = decks, str(self.settings), []
        self.shared = kernels.compile_kernel(self.settings, cubin)

    def write_case(self, folder, pattern):
        decks, element, width = self.decks, self.settings["type"], self.settings["D"]
        (queries, keys), fill = decks.shape(), decks.draw("mask value", MASK_VALUES)
        # The keys that are seen: the last, the first, the middle, all, or hardly any.
        parts = decks.draw("seen", [(0.6, 1), (0, 0.4), (0.35, 0.65), (0, 1), (-0.1, 0)])
        first, end = (round(part * keys) for part in parts)
        case = Case(folder, pattern, f"{queries} x {keys}, [{first}, {end}), {fill:.2g}")
        add_tensors(case, decks, element, pattern, queries, keys, width)

        def biases(row):
            return [0.25 * (key % 3) if first <= key - row < end else fill for key in range(keys)]

        case.add_input("by_key", "fp32", biases(0))
        rows = queries if self.settings["MASK"] == "matrix" else 1
        case.add_input("by_score", element, [x for row in range(rows) for x in biases(row)])
        case.add_output("out", element, queries * width)
        case.add_output("logsum", "fp32", queries)
        integers = {"queries": queries, "keys": keys, "first": first, "end": end}
        reals = {"scale": width**-0.5, "slope": decks.draw("slope", [0.01, -0.01, 0.3, 0.0])}
        reals["fill"] = fill if math.isfinite(fill) else "-inf"
        given = {name: {"i32": value} for name, value in integers.items()}
        given |= {name: {"f32": value} for name, value in reals.items()}
        parameters = [given.get(name, {"pointer": name}) for name in kernels.ARGUMENTS]
        # Triton adds two pointers to scratch memory.
        scratch = [{"pointer": None}] * 2
        case.write(math.ceil(queries / 64), 128, self.shared, parameters + scratch)


class Flash:
    def __init__(self, decks, cubin, library):
        element = decks.draw("flash type", ["fp16", "bf16", "fp16"])
        size, causal = decks.draw("head size", [32, 64, 96, 128]), decks.draw("causal", [0, 1])
        self.traits = flash.Traits.dispatched(element, size, bool(causal), 1, 1)
        self.decks, self.label = decks, str(self.traits)
        self.choice = ["--kernel", self.traits.symbol()]
        extract = ["resass", "extract", library, *self.choice, "--arch", "sm_90", "-o", cubin]
        subprocess.run(extract, check=True)

    def write_case(self, folder, pattern):
        (queries, keys), traits = self.decks.shape(), self.traits
        case = Case(folder, pattern, f"{queries} x {keys}")
        add_tensors(case, self.decks, traits.type, pattern, queries, keys, traits.head_size)
        case.add_output("o", traits.type, queries * traits.head_size)
        case.add_output("lse", "fp32", queries)
        sizes, nowhere = flash.Sizes(1, 1, 1, queries, keys), flash.Addresses(0, 0, 0, 0, 0)
        launch, parameters, done = flash.build_launch(traits, sizes, nowhere), [], 0
        for name in flash.Addresses._fields:
            offset = getattr(flash.Params, name).offset
            parameters += [{"bytes": launch.params[done:offset].hex()}] * (offset > done)
            parameters.append({"pointer": name})
            done = offset + 8
        parameters.append({"bytes": launch.params[done:].hex()})
        case.write(launch.grid, launch.block, launch.shared_bytes, parameters)
