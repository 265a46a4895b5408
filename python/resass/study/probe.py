"""Launches every entry point once and checks a few rows. The gates run this under their tools.

It does without PyTorch, whose start-up is slow there and whose allocator would hide overruns.
"""

import array
import math
import operator
import random
import struct
from collections.abc import Sequence
from pathlib import Path

from resass import runtime
from resass.study import driver
from resass.study.flash import Addresses, Sizes, Traits, build_launch
from resass.study.plan import Kernel, Plan, converted_path

PASSED, REFUSED, FINISHED = "probe: right", "probe: refused", "probe: finished"
_POISON = 0xFF


def _random_halves(count: int, element: str) -> bytes:
    """Of either sign and from 0.5 to 2 in magnitude, made from random bits alone."""
    halves = bytearray(random.randbytes(2 * count))
    keep, exponent = (0x87, 0x38) if element == "fp16" else (0x80, 0x3F)
    halves[1::2] = halves[1::2].translate(bytes(byte & keep | exponent for byte in range(256)))
    return bytes(halves)


class HostProblem:
    def __init__(self, traits: Traits, sizes: Sizes) -> None:
        self.traits, self.sizes = traits, sizes
        self.rows = sizes.batch * sizes.heads * sizes.queries
        keys = sizes.batch * sizes.key_heads * sizes.keys
        self.q, self.k, self.v = (
            _random_halves(rows * traits.head_size, traits.type) for rows in (self.rows, keys, keys)
        )
        last = (sizes.batch - 1, sizes.queries - 1, sizes.heads - 1)
        places = [(0, 0, 0), (0, sizes.queries // 2, sizes.heads // 2), last]
        self.expected = {place: self._attend(*place) for place in places}

    def _vector(self, tensor: bytes, index: int) -> Sequence[float]:
        size = self.traits.head_size
        if self.traits.type == "fp16":
            return struct.unpack_from(f"<{size}e", tensor, 2 * size * index)
        upper = struct.unpack_from(f"<{size}H", tensor, 2 * size * index)
        return struct.unpack(f"<{size}f", struct.pack(f"<{size}I", *(u << 16 for u in upper)))

    def _row(self, tensor: bytes, batch: int, row: int, head: int) -> Sequence[float]:
        return self._vector(tensor, (batch * self.sizes.queries + row) * self.sizes.heads + head)

    def _attend(self, batch: int, row: int, head: int) -> tuple[list[float], float]:
        sizes, query = self.sizes, self._row(self.q, batch, row, head)
        visible = row + sizes.keys - sizes.queries + 1 if self.traits.causal else sizes.keys
        key_head = head * sizes.key_heads // sizes.heads
        keys = [(batch * sizes.keys + key) * sizes.key_heads + key_head for key in range(visible)]
        scale = self.traits.head_size**-0.5
        scores = (scale * sum(map(operator.mul, query, self._vector(self.k, key))) for key in keys)
        weights = [math.exp(score) for score in scores]
        total, columns = sum(weights), zip(*(self._vector(self.v, n) for n in keys), strict=True)
        return [sum(map(operator.mul, weights, each)) / total for each in columns], math.log(total)

    def mistake(self, output: bytes, lse: bytes) -> str | None:
        sums = array.array("f", lse)
        # A poisoned element has 0xFF for its upper byte, and no result of these inputs has.
        if _POISON in output[1::2] or not all(map(math.isfinite, sums)):
            return "some outputs are unwritten or not finite"
        for (batch, row, head), (expected, exact) in self.expected.items():
            error = math.dist(self._row(output, batch, row, head), expected) / math.hypot(*expected)
            actual = sums[(batch * self.sizes.heads + head) * self.sizes.queries + row]
            is_near = error <= runtime.row_limit(self.traits.type)
            if not is_near or abs(actual - exact) > runtime.logsum_limit(exact=exact):
                return f"row {row} of batch {batch} and head {head} is wrong"
        return None


def _probe_kernel(folder: Path, name: str, kernel: Kernel, conversions: list[str]) -> bool:
    problem = HostProblem(kernel.traits, kernel.gate_sizes())
    poisons = [bytes([_POISON]) * size for size in (len(problem.q), 4 * problem.rows)]
    buffers = [driver.Buffer(each) for each in (problem.q, problem.k, problem.v, *poisons)]
    addresses = Addresses(*(buffer.address for buffer in buffers))
    launch, right = build_launch(problem.traits, problem.sizes, addresses), True
    for conversion in conversions:
        with runtime.Kernel(converted_path(folder, conversion, name)) as converted:
            for entry, symbol in enumerate(converted.entries):
                label = f"{conversion} {name} {symbol}"
                for buffer, poison in zip(buffers[3:], poisons, strict=True):
                    buffer.write(poison)
                try:
                    converted.launch(launch.grid, launch.block, launch.params, entry=entry)
                except runtime.Refused as refusal:
                    print(f"{REFUSED}: {label}: {refusal}", flush=True)
                    continue
                driver.call("cuCtxSynchronize")
                mistake = problem.mistake(buffers[3].read(), buffers[4].read())
                verdict = f"probe: wrong: {label}: {mistake}" if mistake else f"{PASSED}: {label}"
                print(verdict, flush=True)
                right = right and not mistake
    for buffer in buffers:
        buffer.free()
    return right


def probe(folder: Path, kernels: list[str]) -> bool:
    plan = Plan.read(folder)
    driver.Device().make_current()
    conversions = list(plan.conversions)
    right = [_probe_kernel(folder, name, plan.kernels[name], conversions) for name in kernels]
    print(FINISHED, flush=True)
    return all(right)
