"""Launches of FlashAttention 2.8.3's kernels. The offsets are those of its parameter structure."""

import math
from dataclasses import dataclass

from launches import Launch, at, buffer, constant, normal, output, scalars, uniform


def flags(*values):
    return "".join(f"Lb{int(value)}E" for value in values)


@dataclass
class Attention:
    element: str
    size: int
    causal: bool
    batch: int
    heads: int
    length: int

    def padded(self):
        return -(-self.length // 128) * 128

    def tensor(self, make, name, contents=None):
        return make(name, self.element, [self.batch, self.length, self.heads, self.size], contents)

    def strides(self, tensors):
        """Those of batches, rows and heads, each for several tensors."""
        row = self.heads * self.size
        values = (self.length * row, row, self.size)
        return scalars("i64", *(value for value in values for _ in range(tensors)))

    def traits(self, kind, *numbers):
        element = "6half_t" if self.element == "f16" else "10bfloat16_t"
        sizes = "".join(f"Li{number}E" for number in (self.size, *numbers))
        base = "19Flash_kernel_traits.*?EE"
        return f"Flash_{kind}_kernel_traitsI{sizes}Lb0ELb0EN7cutlass{element}E{base}"

    def common(self, out, sums, keep=1.0):
        scale, length, padded = self.size**-0.5, self.length, self.padded()
        inputs = [self.tensor(buffer, name, normal()) for name in "qkv"]
        state = output("random_state", "u64", 2, constant(0))
        return [
            *at(0, *inputs, *self.strides(3), self.heads, self.heads, 1),
            *at(112, out),
            *at(128, *self.strides(1)),
            *at(160, sums),
            *at(176, {"i32": self.batch}, length, length, 0, self.size, padded, padded, self.size),
            *at(216, {"f32": scale}, scale * math.log2(math.e)),
            *at(372, {"f32": keep}, {"u8": int(keep * 255)}, 1 / keep, scale / keep),
            *at(388, {"i32": -1}, 0 if self.causal else -1),
            *at(400, {"u64": 1234}),
            *at(432, state, *scalars("u8", self.element == "bf16", self.causal, 1)),
        ]

    def forward(self, name, keys, keep=1.0):
        sums = output("lse", "f32", [self.batch, self.heads, self.length])
        options = flags(keep < 1, self.causal, 0, 0, self.length % 128 == 0, 1, 0, 0)
        return Launch(
            f"flash-{name}",
            "flash_attn",
            f"flash_fwd_kernelI23{self.traits('fwd', 128, keys, 4)}{options}EEv",
            [self.padded() // 128, self.batch, self.heads],
            128,
            self.common(self.tensor(output, "o"), sums, keep),
            shared=2 * self.size * (128 + 2 * keys),
        )

    def backward(self, name, tiling):
        """Its three kernels. In the deterministic form, each block of keys has its own sums."""
        rows = [self.batch, self.heads, self.length]
        splits = 2
        partial = [splits, self.batch, self.length, self.heads, self.size]
        traits = "23" + self.traits("bwd", *tiling)

        def launch(step, kernel, blocks, written, shared, *rest):
            def make(name, element, shape, contents):
                return (output if name in written else buffer)(name, element, shape, contents)

            # Close to the real log-sum-exp, so that the probabilities stay small.
            middle = math.log(self.length) + 0.5
            sums = buffer("lse", "f32", rows, uniform(middle - 0.5, middle + 0.5))
            gradients = [self.tensor(make, each) for each in ("dq", "dk", "dv")]
            parameters = [
                *self.common(self.tensor(buffer, "o", normal(0.1)), sums),
                *at(472, self.tensor(buffer, "do", normal()), *gradients),
                *at(504, make("dq_sums", "f32", partial, normal())),
                *at(528, *self.strides(1), *self.strides(3)),
                *at(624, make("row_dots", "f32", rows, normal()), {"u8": 1}),
                *at(640, {"i64": math.prod(partial[1:])}, *rest),
            ]
            grid = [blocks, self.batch, self.heads]
            return Launch(
                f"flash-{name}{step}", "flash_attn", kernel, grid, 256, parameters, shared
            )

        kernel = f"seqk_parallel_kernelI{traits}{flags(0, self.causal, 0, 0, 1, 1, 0)}EEv"
        yield launch("", kernel, splits, ["dk", "dv", "dq_sums"], 144 * 1024)
        tiles = self.length // tiling[0]
        yield launch("-dots", f"dot_do_o_kernelILb0E{traits}", tiles, ["row_dots"], 0)
        shared = 2 * tiling[0] * self.size
        yield launch("-dq", f"convert_dq_kernelI{traits}", tiles, ["dq"], shared, splits)


def launches(small):
    batch, heads, length = (1, 1, 256) if small else (4, 16, 1024)
    plain = Attention("f16", 64, False, batch, heads, length)
    yield plain.forward("forward-64", 128)
    yield plain.forward("forward-64-dropout", 64, keep=0.9)
    yield Attention("f16", 128, True, batch, heads, length).forward("forward-128-causal", 64)
    yield Attention("f16", 128, True, batch, heads, length - 27).forward("forward-128-uneven", 64)
    yield from plain.backward("backward-64", (128, 128, 8, 4, 4, 4))
    causal = Attention("bf16", 128, True, batch, heads, length // (1 if small else 2))
    yield next(causal.backward("backward-128-causal", (64, 128, 8, 2, 4, 2)))
