"""Poisoned tensors, attention in float64, and the accuracy rule."""

import ctypes
from dataclasses import dataclass, field

import torch
from resass.study import driver

GUARD_ROWS = 260
MOST_ERROR_RATIO, MOST_LOGSUM_ERROR = 1.5, 1e-3
# The ratio of two errors over fewer elements than this is mostly chance, so such cases are pooled.
FEWEST_ELEMENTS = 4096
BITS = {2: torch.int16, 4: torch.int32}


def bits(tensor):
    return tensor.view(BITS[tensor.element_size()])


def poison(tensor):
    """A NaN that no arithmetic gives."""
    bits(tensor).fill_(-1)
    return tensor


def poisoned(shape, dtype):
    return poison(torch.empty(shape, dtype=dtype, device="cuda"))


def attend(q, k, v, adjust, sink=None):
    """The inputs are by row, head and feature. `adjust` takes products by head, row and key."""
    k, v = (each.double().repeat_interleave(q.shape[1] // k.shape[1], 1) for each in (k, v))
    row, key = (torch.arange(len(each), device="cuda") for each in (q, k))
    scores = adjust(torch.einsum("rhf,khf->hrk", q.double(), k), row[:, None], key[None, :])
    logsum = scores.logsumexp(-1)
    if sink is not None:
        logsum = torch.logaddexp(logsum, sink[:, None].double())
    weights = (scores - logsum[..., None]).exp().nan_to_num(0.0)
    return torch.einsum("hrk,khf->rhf", weights, v), logsum


class Original(driver.Function):
    """A kernel with any parameters, given as their bytes."""

    def launch(self, grid, threads, shared, params):
        driver.call("cuFuncSetAttribute", self._handle, 8, shared)
        buffer, size = ctypes.create_string_buffer(params), ctypes.c_size_t(len(params))
        extra = (ctypes.c_void_p * 5)(1, ctypes.addressof(buffer), 2, ctypes.addressof(size), 0)
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        driver.call(
            "cuLaunchKernel", self._handle, *grid, threads, 1, 1, shared, stream, None, extra
        )


@dataclass
class Run:
    """What one launch left: whole buffers with their guard bands, and the parts that count."""

    buffers: list
    output: torch.Tensor
    logsum: torch.Tensor


@dataclass
class Verdict:
    """Of one entry point, over all its cases."""

    faults: list = field(default_factory=list)
    ratio: float = 0.0
    logsum: float = 0.0
    pooled: list = field(default_factory=lambda: [0.0, 0.0])

    def add(self, case, exact, original, converted):
        def distance(a, b):
            gaps = torch.where(a == b, 0, (a - b).abs()).nan_to_num(torch.inf)
            return gaps.max() if gaps.numel() else gaps.sum()

        strays = sum(
            ((bits(a) == -1) != (bits(b) == -1)).sum()
            for a, b in zip(original.buffers, converted.buffers, strict=True)
        )
        errors = [(run.output.double() - exact).square().sum() for run in (original, converted)]
        figures = [
            strays,
            *errors,
            exact.square().sum(),
            distance(original.logsum, converted.logsum),
        ]
        strays, theirs, ours, norm, logsum = torch.stack([x.double() for x in figures]).tolist()
        # Were the reference wrong, both errors would be large and their ratio near one.
        if not theirs <= norm * (1e-2 if original.output.dtype == torch.bfloat16 else 2e-3) ** 2:
            self.faults.append(f"{case}: the original itself is far from float64")
        if strays:
            self.faults.append(f"{case}: {strays:.0f} elements are written by only one kernel")
        if not logsum <= MOST_LOGSUM_ERROR:
            self.faults.append(f"{case}: log-sum-exp differs by {logsum:.2g}")
        self.logsum = max(self.logsum, logsum)
        if exact.count_nonzero() >= FEWEST_ELEMENTS:
            self.judge(case, theirs, ours)
        self.pooled = [self.pooled[0] + theirs, self.pooled[1] + ours]

    def judge(self, case, theirs, ours):
        if not ours <= theirs * MOST_ERROR_RATIO**2:
            self.faults.append(f"{case}: squared error {ours:.3g}, the original's {theirs:.3g}")
        elif theirs:
            self.ratio = max(self.ratio, (ours / theirs) ** 0.5)


def check_entries(kernel, original, cases):
    """Each case can `run` a launcher, and knows its `exact` result."""
    verdicts = [Verdict() for _ in kernel.entries]
    count = 0
    for count, case in enumerate(cases, 1):  # noqa: B007
        exact = case.exact()
        theirs = case.run(original.launch)
        for entry, verdict in enumerate(verdicts):

            def launch(grid, threads, _shared, params, entry=entry):
                kernel.launch(
                    grid, (threads,), params, torch.cuda.current_stream().cuda_stream, entry
                )

            verdict.add(case, exact, theirs, case.run(launch))
    for verdict in verdicts:
        verdict.judge("all cases", *verdict.pooled)
    named = zip(kernel.entries, verdicts, strict=True)
    return {
        "runs": count * len(verdicts),
        "faults": [f"{name}, {fault}" for name, verdict in named for fault in verdict.faults],
        "ratio": max(verdict.ratio for verdict in verdicts),
        "logsum": max(verdict.logsum for verdict in verdicts),
    }
