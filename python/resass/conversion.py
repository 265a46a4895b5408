"""Launches a conversion on PyTorch tensors. What depends only on their layouts is done once."""

import ctypes
import functools
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from resass.arguments import View, read_arguments
from resass.binding import Layout, pack
from resass.calls import bind_call
from resass.gradients import Attending, compare_kernels
from resass.packing import KEY_STARTS, QUERY_STARTS, Packing
from resass.probes import own_spreads
from resass.runtime import BadArgument, BadFile, DriverError, Kernel

_INPUTS = ("query", "key", "value")
_DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}
_MOST_PLANS = 4096
_address = torch.Tensor.data_ptr


class Options(NamedTuple):
    scale: float | None
    causal: bool | None
    values: tuple[tuple[int, float], ...]
    """Pairs of a parameter's offset and its value."""
    tables: dict[int, torch.Tensor]
    starts: tuple[Any, ...]
    """Of packed queries and of their keys, which have None if they are alike. Or else empty."""
    longest: tuple[int, int]

    def signature(self) -> tuple[object, ...]:
        tables = [(at, table.device) for at, table in self.tables.items()]
        starts = [(x.shape, x.stride(), x.dtype, x.device) for x in self.starts if x is not None]
        return *self[:3], self.longest, *tables, *starts

    def start_tables(self) -> tuple[Any, Any]:
        queries, keys = self.starts or (None, None)
        return queries, queries if keys is None else keys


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


def _check_input(view: View, tensor: torch.Tensor, device: torch.device, is_packed: bool) -> None:
    if not tensor.is_cuda or tensor.device != device:
        places = f"the query is on {device} and the {view.role} on {tensor.device}"
        raise BadArgument(f"the tensors must be on one GPU: {places}")
    if tensor.dtype != _DTYPES[view.type]:
        raise BadArgument(f"the {view.role} is {tensor.dtype}, not {_DTYPES[view.type]}")
    if tensor.dim() != 4 - is_packed or tensor.numel() == 0 or tensor.stride(-1) != 1:
        axes = "tokens, heads" if is_packed else "batch, heads, length"
        raise BadArgument(
            f"the {view.role} must be [{axes}, head size], not empty, and contiguous "
            f"in its last axis; it has shape {tuple(tensor.shape)} and strides {tensor.stride()}"
        )


def _check_shapes(query: tuple[int, ...], key: tuple[int, ...], value: tuple[int, ...]) -> None:
    if key[:3] != value[:3] or (query[0], query[3]) != (key[0], key[3]) or query[1] % key[1]:
        shapes = ", ".join(str(tuple(shape)) for shape in (query, key, value))
        raise BadArgument(f"the shapes of query, key and value don't fit together: {shapes}")


def _packing(options: Options, device: torch.device) -> Packing:
    queries, keys = options.start_tables()
    for table in (queries, keys):
        is_list = table.dim() == 1 and table.is_contiguous() and table.shape == queries.shape
        if not is_list or len(table) < 2 or (table.dtype, table.device) != (torch.int32, device):
            raise BadArgument(
                "starts must be contiguous int32 on the query's GPU, "
                "with one more element than there are sequences"
            )
    return Packing(len(queries) - 1, *options.longest, is_shared=options.starts[1] is None)


def _layout(tensor: torch.Tensor, view: View, is_packed: bool) -> Layout:
    """A log-sum-exp gets an axis of one column, and packed sequences become one batch."""
    shape, strides = (*tensor.shape, 1), (*tensor.stride(), 1)
    if not is_packed:
        return Layout(shape[:4], strides[:4])
    axes = (0, 1, 2) if view.width == 1 else (1, 0, 2)
    return Layout((1, *(shape[n] for n in axes)), (0, *(strides[n] for n in axes)))


def _allocator(model: torch.Tensor) -> Callable[[], torch.Tensor]:
    place = {"dtype": model.dtype, "device": model.device}
    return functools.partial(torch.empty_strided, tuple(model.shape), model.stride(), **place)


@dataclass(frozen=True)
class _Plan:
    device: int
    context: _PrimaryContext
    allocators: list[Callable[[], torch.Tensor]]
    launch: Callable[[int, Iterable[int]], None]
    """It takes the addresses of the inputs, the outputs, the tables and the starts."""
    starts: list[int]
    """For each pointer to starts: 0 for the queries', and 1 for the keys'."""
    reach: tuple[int, int]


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
        self._has_lse: dict[tuple[object, ...], bool] = {}

    def allocate(self, query: torch.Tensor, value: torch.Tensor) -> list[torch.Tensor]:
        outputs, shape, head_size = [], query.shape, value.shape[-1]
        for view in self._outputs:
            dtype = _DTYPES[view.type]
            if view.width == 1:
                rows = shape[:3] if len(shape) == 4 else shape[:2][::-1]
                outputs.append(query.new_empty(rows, dtype=dtype))
            elif head_size == shape[-1]:
                # Some kernels use the query's strides for the output too.
                outputs.append(torch.empty_like(query, dtype=dtype))
            else:
                outputs.append(query.new_empty((*shape[:-1], head_size), dtype=dtype))
        return outputs

    def run(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, options: Options
    ) -> list[torch.Tensor]:
        plan = self._find_plan(query, key, value, options)
        outputs = [allocate() for allocate in plan.allocators]
        tensors = [query, key, value, *outputs, *options.tables.values()]
        if plan.starts:
            tensors += map(options.start_tables().__getitem__, plan.starts)
        # As Triton and torch.compile get it. torch.cuda.current_stream takes microseconds.
        stream = torch._C._cuda_getCurrentRawStream(plan.device)
        with plan.context:
            plan.launch(stream, map(_address, tensors))
        return outputs

    def differentiate(
        self,
        gradient: torch.Tensor,
        outputs: Sequence[torch.Tensor],
        inputs: Sequence[torch.Tensor],
        options: Options,
    ) -> list[torch.Tensor]:
        """The gradients of the inputs, given that of the first output."""
        query, key, value = inputs
        reach, size = self._find_plan(query, key, value, options).reach, query.shape[-1]
        longest = options.longest if options.starts else (query.shape[2], key.shape[2])
        scale = size**-0.5 if options.scale is None else options.scale
        attending = Attending(scale, reach, options.start_tables(), longest)
        heads = query.shape[1], key.shape[1], size, query.dim()
        kind = (*options[:3], reach, *heads, *(length.bit_length() for length in longest))
        if kind not in self._has_lse:
            run = functools.partial(self.run, options=options)
            self._has_lse[kind] = compare_kernels(run, attending, inputs)
        out, lse = outputs if self._has_lse[kind] else attending.forward(inputs)
        return attending.backward(gradient, inputs, out, lse)

    def _find_plan(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, options: Options
    ) -> _Plan:
        call = (
            (query.shape, query.stride(), query.dtype, query.device),
            (key.shape, key.stride(), key.dtype, key.device),
            (value.shape, value.stride(), value.dtype, value.device),
            options.signature() if options.tables or options.starts else options[:3],
        )
        if (plan := self._plans.get(call)) is None:
            plan = self._plan(query, key, value, options)
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            self._plans[call] = plan
        return plan

    def _check(self, inputs: Sequence[torch.Tensor], options: Options) -> None:
        device, is_packed = inputs[0].device, bool(options.starts)
        pairs = list(zip(self._inputs, inputs, strict=True))
        for view, tensor in pairs:
            _check_input(view, tensor, device, is_packed)
        _check_shapes(*(_layout(tensor, view, is_packed).shape for view, tensor in pairs))
        for offset, table in options.tables.items():
            if self._kind(offset) not in ("integers", "reals") or table.device != device:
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
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, options: Options
    ) -> _Plan:
        scale, causal, values, tables, starts, _ = options
        self._check((query, key, value), options)
        packing = _packing(options, query.device) if starts else None
        outputs = self.allocate(query, value)
        tensors = (query, key, value, *outputs)
        arguments, views = self.arguments, self._inputs + self._outputs
        given = self._scales(scale, query.shape[-1]) | dict(values)
        reals = [at for at in given if self._kind(at) == "real"]
        integers = {at: n for at, n in given.items() if at not in reals and isinstance(n, int)}
        # A kernel tests a table's address for null and for nothing else.
        integers |= dict.fromkeys(tables, 1 << 40)
        by_view = {id(view): tensor for view, tensor in zip(views, tensors, strict=True)}
        layouts = [_layout(by_view[id(view)], view, bool(starts)) for view in arguments.views]
        binding = bind_call(arguments, layouts, causal, integers, reals, self._spreads, packing)
        block = pack(arguments, {**binding.integers, **given})
        device = query.device.index
        stand_ins = (QUERY_STARTS, KEY_STARTS) if starts else ()
        found = {at: stand_ins.index(n) for at, n in binding.integers.items() if n in stand_ins}
        pointers = [*(view.pointer for view in views), *tables, *found]
        launch = self._kernel(device).prepare(binding.grid, arguments.block, block, pointers)
        context, allocators = _primary_context(device), list(map(_allocator, outputs))
        return _Plan(device, context, allocators, launch, list(found.values()), binding.reach)

    def _kernel(self, device: int) -> Kernel:
        with self._lock:
            if device not in self._kernels:
                with _primary_context(device):
                    self._kernels[device] = Kernel(self._cubin)
            return self._kernels[device]
