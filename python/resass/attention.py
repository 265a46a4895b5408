"""A converted kernel as a function of PyTorch tensors."""

import ctypes
import functools
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch

from resass.arguments import View, read_arguments
from resass.binding import Binding, Layout, pack
from resass.calls import bind_call
from resass.probes import open_parameters, own_spreads
from resass.runtime import BadArgument, BadFile, DriverError, Kernel

_DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}
_INPUTS = ("query", "key", "value")


@functools.cache
def _primary_context(device: int) -> tuple[ctypes.CDLL, ctypes.c_void_p]:
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    if status := driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device):
        raise DriverError(f"cuDevicePrimaryCtxRetain failed with {status}")
    return driver, context


@contextmanager
def _context_of(device: int) -> Iterator[None]:
    """PyTorch makes a context current only when it must, so a new thread may have none."""
    driver, context = _primary_context(device)
    if status := driver.cuCtxPushCurrent_v2(context):
        raise DriverError(f"cuCtxPushCurrent failed with {status}")
    try:
        yield
    finally:
        driver.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))


def _check_input(view: View, tensor: torch.Tensor, device: torch.device) -> None:
    if not tensor.is_cuda or tensor.device != device:
        places = f"the query is on {device} and the {view.role} on {tensor.device}"
        raise BadArgument(f"the tensors must be on one GPU: {places}")
    if tensor.dtype != _DTYPES[view.type]:
        raise BadArgument(f"the {view.role} is {tensor.dtype}, not {_DTYPES[view.type]}")
    if tensor.dim() != 4 or tensor.numel() == 0 or tensor.stride(3) != 1:
        raise BadArgument(
            f"the {view.role} must be [batch, heads, length, head size], not empty, and contiguous "
            f"in its last axis; it has shape {tuple(tensor.shape)} and strides {tensor.stride()}"
        )
    if tensor.requires_grad and torch.is_grad_enabled():
        raise BadArgument(f"the {view.role} requires a gradient, and a conversion has no backward")


def _check_shapes(query: torch.Size, key: torch.Size, value: torch.Size) -> None:
    if key[:3] != value[:3] or (query[0], query[3]) != (key[0], key[3]) or query[1] % key[1]:
        shapes = ", ".join(str(tuple(shape)) for shape in (query, key, value))
        raise BadArgument(f"the shapes of query, key and value don't fit together: {shapes}")


def _allocate(view: View, query: torch.Tensor, head_size: int) -> torch.Tensor:
    dtype = _DTYPES[view.type]
    # Some kernels use the query's strides for the output too.
    if view.width > 1 and head_size == query.shape[3]:
        return torch.empty_like(query, dtype=dtype)
    return query.new_empty((*query.shape[:3], head_size if view.width > 1 else 1), dtype=dtype)


class Attention:
    """It is loaded on each GPU at its first call there, and stays loaded."""

    def __init__(self, cubin: str | os.PathLike[str]) -> None:
        self._cubin = os.path.abspath(cubin)
        self.arguments = read_arguments(cubin)
        roles = [view.role for view in self.arguments.views if view.role != "output"]
        if sorted(roles) != sorted(_INPUTS):
            raise BadFile(f"{cubin} takes other tensors than a query, a key and a value")
        self.open_parameters = open_parameters(self.arguments)
        """The offsets of the parameters that a call without `causal` must give in `params`."""
        self._spreads = own_spreads(self.arguments)
        self._kernels: dict[int, Kernel] = {}
        self._lock = threading.Lock()
        self._bind = functools.lru_cache(maxsize=1024)(self._bind_anew)

    def __call__(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        *,
        scale: float | None = None,
        causal: bool | None = None,
        params: Mapping[int, float | torch.Tensor] | None = None,
    ) -> tuple[torch.Tensor, ...]:
        """Enqueues the kernel on the current stream, and returns its outputs.

        `scale` is 1 / sqrt(head size) by default. With `causal` unset the mask is the kernel's own.
        `params` gives parameters by offset. Raises BadArgument or Refused, and then nothing ran.
        """
        inputs = dict(zip(_INPUTS, (query, key, value), strict=True))
        views = self.arguments.views
        for view in views:
            if view.role in inputs:
                _check_input(view, inputs[view.role], query.device)
        _check_shapes(query.shape, key.shape, value.shape)
        values = self._given(params or {}, scale, query)
        integers = tuple(item for item in values.items() if isinstance(item[1], int))
        reals = tuple(at for at in values if self.arguments.parameters[at].kind == "real")
        tensors = [
            inputs[view.role] if view.role in inputs else _allocate(view, query, value.shape[3])
            for view in views
        ]
        layouts = tuple((tuple(tensor.shape), tensor.stride()) for tensor in tensors)
        binding = self._bind(layouts, causal, integers, reals)
        values |= {view.pointer: t.data_ptr() for view, t in zip(views, tensors, strict=True)}
        block = pack(self.arguments, {**binding.integers, **values})

        device = query.device.index
        stream = torch.cuda.current_stream(device).cuda_stream
        with _context_of(device):
            self._kernel(device).launch(binding.grid, self.arguments.block, block, stream)
        pairs = zip(views, tensors, strict=True)
        return tuple(t if v.width > 1 else t.squeeze(3) for v, t in pairs if v.role == "output")

    def _given(
        self, params: Mapping[int, float | torch.Tensor], scale: float | None, query: torch.Tensor
    ) -> dict[int, float]:
        """The values of the scales and of `params`."""
        known = self.arguments.parameters
        factor = query.shape[3] ** -0.5 if scale is None else scale
        values = {p.offset: factor * p.per_scale for p in known.values() if p.per_scale}
        if scale is not None and not values:
            raise BadArgument("no parameter of this kernel is just the scale")
        for offset, given in params.items():
            if offset not in known or known[offset].kind == "tensor":
                raise BadArgument(f"the kernel has no parameter to give at offset {offset}")
            if not isinstance(given, torch.Tensor):
                values[offset] = given
            elif known[offset].kind in ("integers", "reals") and given.device == query.device:
                values[offset] = given.data_ptr()
            else:
                raise BadArgument(f"p{offset} is no pointer, or its tensor is on another device")
        return values

    def _bind_anew(
        self,
        layouts: tuple[tuple[tuple[int, ...], tuple[int, ...]], ...],
        causal: bool | None,
        integers: tuple[tuple[int, int], ...],
        reals: tuple[int, ...],
    ) -> Binding:
        tensors = [Layout(*layout) for layout in layouts]
        return bind_call(self.arguments, tensors, causal, dict(integers), reals, self._spreads)

    def _kernel(self, device: int) -> Kernel:
        with self._lock:
            if device not in self._kernels:
                self._kernels[device] = Kernel(self._cubin)
            return self._kernels[device]
