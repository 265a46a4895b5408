"""Seeded launches of flash-attn's backward kernel, between the two kernels that belong to it."""

import ctypes
import functools
import math

import flash_cases
import torch
from judge import Original, bits, poison
from resass.study import flash

SHARED_BYTES = 227 * 1024


class Params(flash.Params):
    """What Flash_bwd_params adds."""

    _fields_ = [
        *((name, ctypes.c_uint64) for name in ("do", "dq", "dk", "dv", "sums", "_dk", "_dv")),
        *((f"do_{axis}_stride", ctypes.c_int64) for axis in ("batch", "row", "head")),
        *(
            (f"{name}_{axis}_stride", ctypes.c_int64)
            for axis in ("batch", "row", "head")
            for name in ("dq", "dk", "dv")
        ),
        ("deltas", ctypes.c_uint64),
        ("deterministic", ctypes.c_bool),
        ("split_stride", ctypes.c_int64),
    ]


def instance_of(label):
    """Its flags end with dropout and those of a forward instance."""
    *_, sizes, element, flags = label.split("-")
    return flash_cases.Instance.from_label(f"{sizes}-{element}-{flags[-7:]}0")


class Backward(flash_cases.Case):
    """The results of the forward pass come from float64."""

    def __init__(self, instance, shape, kind, neighbours, gaps=1):
        super().__init__(instance, shape, kind, gaps)
        self.before, self.after = neighbours
        tensor = functools.partial(flash_cases.Tensor, shape=shape, dtype=instance.dtype, gaps=gaps)
        self.do, self.dq = (tensor(shape.queries, shape.heads) for _ in range(2))
        self.dk, self.dv = (tensor(self.allotted, shape.heads) for _ in range(2))
        for sequence in self.counted:
            self.do.rows(sequence, 0, shape.queries[sequence]).normal_()

        forward = self.launch[-1]
        self.params = p = Params.from_buffer_copy(forward.ljust(ctypes.sizeof(Params), b"\0"))
        for name in ("do", "dq", "dk", "dv"):
            getattr(self, name).describe(p, name, 0)
        p.queries_rounded, p.head_size_rounded = -(-p.queries // 128) * 128, instance.head_size
        if self.dropout:
            p.random_state = self.dropout.state.data_ptr()
        else:
            p.keep, p.keep_inverse, p.scale_over_keep = 1.0, 1.0, p.scale
        rows = p.total_queries + 128 * p.batch if shape.ragged else p.batch * p.queries_rounded
        self.sums = torch.zeros(rows, p.heads, instance.head_size, device="cuda")
        self.deltas = torch.zeros(rows, p.heads, device="cuda")
        p.sums, p.deltas = self.sums.data_ptr(), self.deltas.data_ptr()
        grid = math.ceil(p.keys / instance.keys), p.batch, p.heads
        self.launch = grid, 32 * instance.warps, SHARED_BYTES, bytes(p)

    def exact(self):
        """The three gradients. Keys and values have one for each query head."""
        gradients, shape = [], self.shape
        for sequence in self.counted:
            q, k, v = (each.double() for each in self.inputs(sequence))
            k, v = (each.repeat_interleave(shape.heads // shape.key_heads, 1) for each in (k, v))
            inputs, count = [each.requires_grad_() for each in (q, k, v)], len(q)
            row, key = (torch.arange(len(each), device="cuda") for each in (q, k))
            scores = self.adjust(sequence, torch.einsum("rhf,khf->hrk", q, k), row[:, None], key)
            sees = (scores > -torch.inf).any(-1, keepdim=True)
            scores = scores.masked_fill(~sees, 0)
            out = torch.einsum("hrk,khf->rhf", scores.softmax(-1) * sees * self.kept(sequence), v)
            self.o.rows(sequence, 0, count).copy_(out.detach())
            logsum = scores.detach().logsumexp(-1).masked_fill(~sees[..., 0], torch.inf)
            if self.instance.alibi and self.instance.causal:
                # There the bias is the slope times the key's number.
                logsum += self.slopes[sequence, :, None] * (row + len(k) - count)
            if shape.ragged:
                self.lse.view(shape.heads, -1).narrow(1, self.q.starts[sequence], count).copy_(
                    logsum
                )
            else:
                self.lse.view(len(shape.keys), shape.heads, count)[sequence] = logsum
            pull = self.do.rows(sequence, 0, count).double()
            gradients.append(torch.autograd.grad(out, inputs, pull))
        return [torch.cat(each) for each in zip(*gradients, strict=True)]

    def call(self, launch):
        """All that flash-attn's host code launches."""
        _, threads, _, params = self.launch
        grid = math.ceil(self.params.queries / self.instance.rows), *self.launch[0][1:]
        self.before.launch(grid, threads, 0, params)
        launch(*self.launch)
        shared = 2 * self.instance.rows * self.instance.head_size
        self.after.launch(grid, threads, shared, params + bytes(ctypes.c_int32(1)))

    def run(self, launch):
        """The gradients, and which of their buffers' elements were written."""
        outputs = self.dq, self.dk, self.dv
        for tensor in outputs:
            poison(tensor.whole)
        self.call(launch)
        lengths = self.shape.queries, self.shape.keys, self.shape.keys
        gradients = [
            torch.cat([tensor.rows(i, 0, counts[i]) for i in self.counted])
            for tensor, counts in zip(outputs, lengths, strict=True)
        ]
        return gradients, [bits(tensor.whole) != -1 for tensor in outputs]


def originals(folder, about):
    """The kernel, and the two that run before and after it."""
    main, *others = (
        Original(folder / about["original"], symbol)
        for symbol in (about["symbol"], *about["neighbours"])
    )
    return main, others
