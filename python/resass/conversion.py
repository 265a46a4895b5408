"""Launches a conversion on PyTorch tensors. What depends only on their layouts is done once."""

import ctypes
import functools
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch

from resass.arguments import View, read_arguments
from resass.binding import Layout, pack
from resass.calls import bind_call
from resass.probes import own_spreads
from resass.runtime import BadArgument, BadFile, DriverError, Kernel

_INPUTS = ("query", "key", "value")
_DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}
_MOST_PLANS = 4096
_address = torch.Tensor.data_ptr

Values = tuple[tuple[int, float], ...]
"""Pairs of a parameter's offset and its value."""


class _PrimaryContext:
    """PyTorch makes a context current only when it must, so a new thread may have none."""

    def __init__(self, device: int) -> None:
        driver, self._context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        if status := driver.cuDevicePrimaryCtxRetain(ctypes.byref(self._context), device):
            raise DriverError(f"cuDevicePrimaryCtxRetain failed with {status}")
        self._push, self._pop = driver.cuCtxPushCurrent_v2, driver.cuCtxPopCurrent_v2
        self._popped = ctypes.byref(ctypes.c_void_p())

    def __enter__(self) -> None:
        if status := self._push(self._context):
            raise DriverError(f"cuCtxPushCurrent failed with {status}")

    def __exit__(self, *error: object) -> None:
        self._pop(self._popped)


_primary_context = functools.cache(_PrimaryContext)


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


def _check_shapes(query: torch.Size, key: torch.Size, value: torch.Size) -> None:
    if key[:3] != value[:3] or (query[0], query[3]) != (key[0], key[3]) or query[1] % key[1]:
        shapes = ", ".join(str(tuple(shape)) for shape in (query, key, value))
        raise BadArgument(f"the shapes of query, key and value don't fit together: {shapes}")


def _layout(tensor: torch.Tensor) -> Layout:
    """A log-sum-exp gets an axis of one column."""
    return Layout((*tensor.shape, 1)[:4], (*tensor.stride(), 1)[:4])


def _allocator(model: torch.Tensor) -> Callable[[], torch.Tensor]:
    place = {"dtype": model.dtype, "device": model.device}
    return functools.partial(torch.empty_strided, tuple(model.shape), model.stride(), **place)


@dataclass(frozen=True)
class _Plan:
    device: int
    context: _PrimaryContext
    allocators: list[Callable[[], torch.Tensor]]
    launch: Callable[[int, Iterable[int]], None]
    """It takes the addresses of the inputs, the outputs and the tables."""


class Conversion:
    """It is loaded on each GPU at its first call there, and stays loaded."""

    def __init__(self, cubin: str) -> None:
        self._cubin = cubin
        self.arguments = read_arguments(cubin)
        inputs = [view for view in self.arguments.views if view.role != "output"]
        if sorted(view.role for view in inputs) != sorted(_INPUTS):
            raise BadFile(f"{cubin} takes other tensors than a query, a key and a value")
        self._inputs = sorted(inputs, key=lambda view: _INPUTS.index(view.role))
        self._outputs = [view for view in self.arguments.views if view.role == "output"]
        self._spreads = own_spreads(self.arguments)
        self._kernels: dict[int, Kernel] = {}
        self._lock = threading.Lock()
        self._plans: dict[tuple[object, ...], _Plan] = {}

    def allocate(self, query: torch.Tensor, value: torch.Tensor) -> list[torch.Tensor]:
        outputs, shape, head_size = [], query.shape, value.shape[-1]
        for view in self._outputs:
            dtype = _DTYPES[view.type]
            if view.width == 1:
                outputs.append(query.new_empty(shape[:3], dtype=dtype))
            elif head_size == shape[-1]:
                # Some kernels use the query's strides for the output too.
                outputs.append(torch.empty_like(query, dtype=dtype))
            else:
                outputs.append(query.new_empty((*shape[:3], head_size), dtype=dtype))
        return outputs

    def run(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        scale: float | None,
        causal: bool | None,
        values: Values,
        tables: dict[int, torch.Tensor],
    ) -> list[torch.Tensor]:
        call = (
            (query.shape, query.stride(), query.dtype, query.device),
            (key.shape, key.stride(), key.dtype, key.device),
            (value.shape, value.stride(), value.dtype, value.device),
            (scale, causal, values),
            tuple((at, table.device) for at, table in tables.items()) if tables else (),
        )
        if (plan := self._plans.get(call)) is None:
            plan = self._plan(query, key, value, scale, causal, values, tables)
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            self._plans[call] = plan
        outputs = [allocate() for allocate in plan.allocators]
        addresses = map(_address, (query, key, value, *outputs, *tables.values()))
        # As Triton and torch.compile get it. torch.cuda.current_stream takes microseconds.
        stream = torch._C._cuda_getCurrentRawStream(plan.device)
        with plan.context:
            plan.launch(stream, addresses)
        return outputs

    def _check(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        tables: dict[int, torch.Tensor],
    ) -> None:
        for view, tensor in zip(self._inputs, (query, key, value), strict=True):
            _check_input(view, tensor, query.device)
        _check_shapes(query.shape, key.shape, value.shape)
        for offset, table in tables.items():
            if self._kind(offset) not in ("integers", "reals") or table.device != query.device:
                raise BadArgument(f"p{offset} is no pointer, or its tensor is on another device")

    def _kind(self, offset: int) -> str:
        parameter = self.arguments.parameters.get(offset)
        if parameter is None or parameter.kind == "tensor":
            raise BadArgument(f"the kernel has no parameter to give at offset {offset}")
        return parameter.kind

    def _scales(self, scale: float | None, head_size: int) -> dict[int, float]:
        factor = head_size**-0.5 if scale is None else scale
        known = self.arguments.parameters.values()
        scales = {p.offset: factor * p.per_scale for p in known if p.per_scale}
        if scale is not None and not scales:
            raise BadArgument("no parameter of this kernel is just the scale")
        return scales

    def _plan(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        scale: float | None,
        causal: bool | None,
        values: Values,
        tables: dict[int, torch.Tensor],
    ) -> _Plan:
        self._check(query, key, value, tables)
        outputs = self.allocate(query, value)
        tensors = (query, key, value, *outputs)
        arguments, views = self.arguments, self._inputs + self._outputs
        given = self._scales(scale, query.shape[3]) | dict(values)
        reals = [at for at in given if self._kind(at) == "real"]
        integers = {at: n for at, n in given.items() if at not in reals and isinstance(n, int)}
        # A kernel tests a table's address for null and for nothing else.
        integers |= dict.fromkeys(tables, 1 << 40)
        by_view = {id(view): tensor for view, tensor in zip(views, tensors, strict=True)}
        layouts = [_layout(by_view[id(view)]) for view in arguments.views]
        binding = bind_call(arguments, layouts, causal, integers, reals, self._spreads)
        block = pack(arguments, {**binding.integers, **given})
        device = query.device.index
        pointers = [view.pointer for view in views] + list(tables)
        launch = self._kernel(device).prepare(binding.grid, arguments.block, block, pointers)
        return _Plan(device, _primary_context(device), list(map(_allocator, outputs)), launch)

    def _kernel(self, device: int) -> Kernel:
        with self._lock:
            if device not in self._kernels:
                with _primary_context(device):
                    self._kernels[device] = Kernel(self._cubin)
            return self._kernels[device]
