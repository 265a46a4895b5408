"""Routes the operators behind `scaled_dot_product_attention` from cuDNN to FlashAttention-2.

They are overridden in PyTorch's dispatcher, below autograd, autocast and the compiler, which
therefore see the default. Both backends give the same output and log-sum-exp, so each pass takes
whichever is faster for it.
"""

import ctypes
import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from .route import Route

# Such a call takes the GPU about as long as it takes the host.
_LEAST_PRODUCTS = 2**31
_may_use_flash = torch._C._get_flash_sdp_enabled


def _layouts(*tensors: Tensor) -> list[Hashable]:
    return [(each.shape, each.stride()) for each in tensors]


def _assess(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, dropout: float, is_causal: bool
) -> Sequence[int] | str:
    if not _may_use_flash():
        return "the program has turned the flash backend off"
    if bias is not None:
        return "it has an attn_mask, and only is_causal can be routed"
    if dropout:
        return "it has dropout, for which another backend would draw other random numbers"
    if query.dim() != 4 or key.shape != value.shape:
        return "its keys and values differ in shape"
    if is_causal and query.shape[2] != key.shape[2]:
        return "it is causal with unequal lengths, which the flash backend aligns otherwise"
    if query.numel() * key.shape[2] < _LEAST_PRODUCTS:
        return "it is too small to gain"
    return (*query.shape, *key.shape, is_causal)


def _check_layout(result: Tensor, given: Tensor) -> None:
    """Compiled code relies on the strides that the default has."""
    strides = result.stride()
    if strides == given.stride():
        return
    expected = torch.empty_like(given, device="meta").stride()
    if any(a != b and size > 1 for a, b, size in zip(strides, expected, given.shape, strict=True)):
        raise RuntimeError("its result has another layout")


class _Override:
    """Its calls begin with the dispatcher's keys, and go on as the operator's schema says."""

    name: str
    operator: str
    other: str

    def __init__(self, interposer: ctypes.CDLL, dispatch_key: str) -> None:
        self._kernel = torch.library.get_kernel(f"aten::{self.operator}", dispatch_key)
        self.default = self._kernel.call_boxed
        self._flash = torch.library.get_kernel(f"aten::{self.other}", dispatch_key).call_boxed
        self._library = torch.library.Library("aten", "IMPL")
        route = Route(self, interposer)

        def kernel(*call: Any, **options: Any) -> Any:
            return route(*call, **options)

        # After a graph break, the compiler would take the kernel for more of the program.
        frames = torch._C._dynamo.eval_frame
        skip = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
        frames.set_code_exec_strategy(kernel.__code__, skip)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            self._library.impl(self.operator, kernel, dispatch_key, with_keyset=True)
        # The dispatcher frees a kernel when it is withdrawn, which happens inside a call of it.
        self._own_kernel = torch.library.get_kernel(f"aten::{self.operator}", dispatch_key)

    def signature(self, *call: Any, **options: Any) -> Hashable:
        raise NotImplementedError

    def assess(self, *call: Any, **options: Any) -> Sequence[int] | str:
        raise NotImplementedError

    def alternative(self, *call: Any, **options: Any) -> Any:
        raise NotImplementedError

    def stream(self, *call: Any, **options: Any) -> int | None:
        device = call[1].get_device()
        is_current = device == torch._C._cuda_getDevice()
        return torch._C._cuda_getCurrentRawStream(device) if is_current else None

    def withdraw(self) -> bool:
        if torch.are_deterministic_algorithms_enabled():
            return False
        self._library._destroy()
        return True


class _Forward(_Override):
    name = "scaled_dot_product_attention"
    operator = "_scaled_dot_product_cudnn_attention"
    other = "_scaled_dot_product_flash_attention"

    def signature(self, *call: Any, scale: float | None = None) -> Hashable:
        _, query, key, value, bias, *flags = call
        kind = query.dtype, query.device, bias is None, scale, _may_use_flash()
        return *kind, *flags, *_layouts(query, key, value)

    def assess(self, *call: Any, scale: float | None = None) -> Sequence[int] | str:
        _, query, key, value, bias, _, dropout, is_causal, wants_mask = self._complete(call)
        if wants_mask:
            return "it asks for the weights"
        return _assess(query, key, value, bias, dropout, is_causal)

    def alternative(self, *call: Any, scale: float | None = None) -> Any:
        keys, query, key, value, _, wants_lse, _, is_causal, _ = self._complete(call)
        out, lse, *_ = self._flash(keys, query, key, value, 0.0, is_causal, False, scale=scale)
        _check_layout(out, query)
        lse = lse.unsqueeze(3) if wants_lse else None
        # Only dropout reads these.
        seed, offset = (query.new_empty((), dtype=torch.int64) for _ in range(2))
        return out, lse, None, None, query.shape[2], key.shape[2], seed, offset, None

    @staticmethod
    def _complete(call: Sequence[Any]) -> Sequence[Any]:
        """The dispatcher leaves out the last arguments while they have their defaults."""
        return (*call, *(0.0, False, False)[len(call) - 6 :])


class _Backward(_Override):
    name = "scaled_dot_product_attention's backward pass"
    operator = "_scaled_dot_product_cudnn_attention_backward"
    other = "_scaled_dot_product_flash_attention_backward"

    def signature(self, *call: Any, scale: float | None = None) -> Hashable:
        query, bias = call[2], call[9]
        kind = query.dtype, query.device, bias is None, scale, _may_use_flash()
        return *kind, *call[12:], call[10] is None, *_layouts(*call[1:7])

    def assess(self, *call: Any, scale: float | None = None) -> Sequence[int] | str:
        _, _, query, key, value, _, lse, _, _, bias, starts, *_, dropout, is_causal = call
        if starts is not None or lse is None or not lse.is_contiguous():
            return "it follows no plain forward pass"
        return _assess(query, key, value, bias, dropout, is_causal)

    def alternative(self, *call: Any, scale: float | None = None) -> Any:
        keys, gradient, *inputs, out, lse, seed, offset = call[:9]
        query, key, _ = inputs
        lengths = None, None, query.shape[2], key.shape[2]
        tensors = gradient, *inputs, out, lse.view(query.shape[:3])
        gradients = self._flash(keys, *tensors, *lengths, 0.0, call[15], seed, offset, scale=scale)
        for result, given in zip(gradients, inputs, strict=True):
            _check_layout(result, given)
        return gradients


_overrides: list[_Override] = []


def install(interposer: ctypes.CDLL, dispatch_key: str = "CUDA") -> bool:
    """False for a PyTorch without CUDA, or one that can't hand out a kernel to fall back on."""
    has_cudnn = torch._C._dispatch_has_kernel_for_dispatch_key
    is_possible = hasattr(torch.library, "get_kernel") and has_cudnn(
        f"aten::{_Forward.operator}", dispatch_key
    )
    if is_possible and not _overrides:
        _overrides.extend(kind(interposer, dispatch_key) for kind in (_Forward, _Backward))
    return is_possible
