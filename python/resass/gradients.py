"""The backward pass of a conversion, by PyTorch's own FlashAttention-2.

That is right only for a kernel that computes what PyTorch's does. The receipt gives the mask, but
not what happens to a score, so each new kind of call first compares the two on random data.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from resass.runtime import BadArgument, logsum_limit, row_limit


class Attending(NamedTuple):
    """A call as PyTorch's kernels take it."""

    scale: float
    window: tuple[int, int]
    starts: tuple[Tensor | None, Tensor | None]
    longest: tuple[int, int]

    def _run(self, operator: Any, *tensors: Tensor, extra: Sequence[object]) -> Any:
        left, right = self.window
        options = {"scale": self.scale, "window_size_left": left, "window_size_right": right}
        is_causal = self.window == (-1, 0)
        return operator(*tensors, *self.starts, *self.longest, 0.0, is_causal, *extra, **options)

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        operator = torch.ops.aten._flash_attention_forward
        out, lse, *_ = self._run(operator, *map(_by_token, inputs), extra=[False])
        return _by_token(out), lse

    def backward(
        self, gradient: Tensor, inputs: Sequence[Tensor], out: Tensor, lse: Tensor
    ) -> list[Tensor]:
        tensors = map(_by_token, (gradient, *inputs, out))
        # Only dropout reads these.
        unused = [out.new_empty(shape, dtype=torch.uint64) for shape in ((2,), ())]
        results = self._run(torch.ops.aten._flash_attention_backward, *tensors, lse, extra=unused)
        return list(map(_by_token, results))


def _by_token(tensor: Tensor) -> Tensor:
    """Exchanges heads and length, which packed tensors have in that order already."""
    return tensor.transpose(1, 2) if tensor.dim() == 4 else tensor


def compare_kernels(
    convert: Callable[..., list[Tensor]], attending: Attending, inputs: Sequence[Tensor]
) -> bool:
    """Whether the log-sum-exp is PyTorch's. Raises BadArgument if the first output isn't."""
    if torch.cuda.is_current_stream_capturing():
        raise BadArgument("the first backward pass of such a call must come before a capture")
    generator = torch.Generator(inputs[0].device).manual_seed(0)
    query, key, value = (torch.empty_like(each).normal_(generator=generator) for each in inputs)
    element = "bf16" if query.dtype == torch.bfloat16 else "fp16"
    has_lse = True
    # A bias shows among small scores, and a cap or one key too many among large ones.
    for deviation in (1, 16):
        query.normal_(
            0, deviation / (abs(attending.scale) * key.shape[-1] ** 0.5), generator=generator
        )
        (out, *others), (same, lse) = (
            convert(query, key, value),
            attending.forward((query, key, value)),
        )
        error, norm = (out - same).float().norm(dim=-1), same.float().norm(dim=-1)
        if (
            out.dtype != same.dtype
            or not (error <= row_limit(element) * (norm + norm.mean())).all()
        ):
            raise BadArgument("the kernel has no backward pass, as it isn't plain attention")
        has_lse = has_lse and [(x.shape, x.dtype) for x in others] == [(lse.shape, lse.dtype)]
        has_lse = has_lse and torch.allclose(others[0], lse, rtol=0, atol=logsum_limit())
    return has_lse
