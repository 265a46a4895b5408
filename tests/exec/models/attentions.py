"""The ways in which the models call attention. None forces a backend.

Each takes [batch, length, heads, head size], and `sees` is its mask for the first of the batch.
"""

import functools
import inspect
import itertools
import random
import sys
from pathlib import Path

import torch
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.attention.varlen import varlen_attn
from torch.nn.functional import scaled_dot_product_attention

TESTS = Path(__file__).resolve().parents[2]


class Attention:
    dropout, is_causal = 0.0, True

    def sees(self, row, key):
        return (key <= row) | (not self.is_causal)

    def keys_and_values(self, k, v):
        """Those that the first of the batch attends to."""
        return k[0], v[0]


class Dense(Attention):
    def __init__(self, batch, length, is_causal=True, dropout=0.0):
        self.is_causal, self.dropout, self.mask = is_causal, dropout, None

    def __call__(self, q, k, v):
        return scaled_dot_product_attention(
            *(each.transpose(1, 2) for each in (q, k, v)),
            attn_mask=self.mask,
            dropout_p=self.dropout,
            is_causal=self.is_causal and self.mask is None,
            enable_gqa=q.shape[2] != k.shape[2],
        ).transpose(1, 2)


class Padded(Dense):
    def __init__(self, batch, length):
        super().__init__(batch, length)
        places = torch.arange(length)
        is_token = places < torch.linspace(length // 4, length, batch)[:, None, None, None]
        self.mask = is_token & (places <= places[:, None])

    def sees(self, row, key):
        return self.mask[0, 0, row, key]


class Documents(Attention):
    """One row of documents with 256 to 4,096 tokens."""

    def __init__(self, batch, length):
        draw = random.Random(0).randint
        ends = itertools.accumulate(draw(256, 4096) for _ in range(length))
        starts = [0, *itertools.takewhile(lambda end: end < length, ends), length]
        self.starts = torch.tensor(starts, dtype=torch.int32)
        self.longest = int(self.starts.diff().max())
        self.document = torch.repeat_interleave(self.starts.diff())

    def sees(self, row, key):
        return (key <= row) & (self.document[row] == self.document[key])


class Packed(Documents):
    # Its arguments differ between releases.
    known = inspect.signature(varlen_attn).parameters
    options = {"is_causal": True} if "is_causal" in known else {"window_size": (-1, 0)}
    options |= {"enable_gqa": True} if "enable_gqa" in known else {}

    def __call__(self, q, k, v):
        places = self.starts, self.starts, self.longest, self.longest
        return varlen_attn(q[0], k[0], v[0], *places, **self.options)[None]


class Flex(Documents):
    def __init__(self, batch, length):
        super().__init__(batch, length)
        mask = create_block_mask(lambda b, h, i, j: self.sees(i, j), None, None, length, length)
        compiled = torch.compile(flex_attention)
        self.attend = functools.partial(compiled, block_mask=mask, enable_gqa=True)

    def __call__(self, q, k, v):
        return self.attend(*(each.transpose(1, 2) for each in (q, k, v))).transpose(1, 2)


class Paged(Attention):
    """One new token for each sequence, on 1,024 to 8,192 keys in pages of 16.

    The kernel is the Triton kernel `decode` of tests/paged.
    """

    is_causal, PAGE, LONGEST = False, 16, 8192

    def __init__(self, batch, length):
        self.lengths = torch.randint(1024, self.LONGEST, (batch,), dtype=torch.int32)
        self.table = torch.randperm(batch * self.LONGEST // self.PAGE).int().view(batch, -1)
        last = self.lengths.long() - 1
        self.slots = self.table[torch.arange(batch), last // self.PAGE].long(), last % self.PAGE
        self.caches = None
        sys.path += [str(TESTS / "Inputs"), str(TESTS / "paged/Inputs")]
        from paged_set import CONSTANTS, DECODE, DEFAULTS, Settings, paged_kernels, tl

        settings = Settings(*(tl.constexpr((DEFAULTS | DECODE)[name]) for name in CONSTANTS))
        unused = dict(logsums=None, sinks=None, scales=None, reach=0, chunk=0)
        self.kernel, self.fixed = paged_kernels.decode, dict(S=settings, page=self.PAGE, **unused)

    def __call__(self, q, k, v):
        # The layers share one cache, which is far larger than the GPU's L2.
        shape = self.table.numel(), self.PAGE, *k.shape[2:]
        self.caches = self.caches or [k.new_empty(shape).normal_() for _ in range(2)]
        for cache, new in zip(self.caches, (k, v), strict=True):
            cache[self.slots] = new[:, 0]
        q = q.contiguous()
        out, (batch, _, heads, size), key_heads = torch.empty_like(q), q.shape, k.shape[2]
        steps = zip(("page_step", "token_step", "head_step"), self.caches[0].stride(), strict=False)
        self.kernel[batch, key_heads](
            *(q, *self.caches, out),
            **dict(k_table=self.table, v_table=self.table, table_step=self.table.stride(0)),
            **dict(lengths=self.lengths, tokens=batch, scale=size**-0.5),
            **dict(steps, key_heads=key_heads, group=heads // key_heads),
            **self.fixed,
        )
        return out

    def keys_and_values(self, k, v):
        return [each[self.table[0]].flatten(0, 1)[: self.lengths[0]] for each in self.caches]
