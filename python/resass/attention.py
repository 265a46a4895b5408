"""The PyTorch operator `resass::attention`, and a conversion as a function that calls it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from resass.arguments import read_arguments
from resass.conversion import Conversion, Options
from resass.probes import open_parameters
from resass.runtime import BadArgument, BadFile

_conversions: dict[str, Conversion] = {}


def _name_of(cubin: str) -> str:
    """With a hash of the conversion, as compiled graphs are cached by their text."""
    return f"{read_arguments(cubin).sha256[:16]}:{cubin}"


def _named(name: str) -> Conversion:
    """An exported program names a conversion that this process may not have loaded."""
    if name not in _conversions:
        cubin = name.partition(":")[2]
        if _name_of(cubin) != name:
            raise BadFile(f"{cubin} has changed since the program was traced")
        _conversions.setdefault(name, Conversion(cubin))
    return _conversions[name]


def _options(
    scale: float | None = None,
    causal: bool | None = None,
    offsets: Sequence[int] | None = None,
    integers: Sequence[int] | None = None,
    reals: Sequence[float] | None = None,
    tables: Sequence[Tensor] | None = None,
    query_starts: Tensor | None = None,
    key_starts: Tensor | None = None,
    longest_query: int = 0,
    longest_key: int = 0,
) -> Options:
    """`offsets` are those of the integers, the reals and the tables, in this order."""
    starts = () if query_starts is None else (query_starts, key_starts)
    if not offsets:
        return Options(scale, causal, (), {}, starts, (longest_query, longest_key))
    numbers = (*(integers or ()), *(reals or ()))
    values = tuple(zip(offsets[: len(numbers)], numbers, strict=True))
    pointed = dict(zip(offsets[len(numbers) :], tables or (), strict=True))
    return Options(scale, causal, values, pointed, starts, (longest_query, longest_key))


def _run(query: Tensor, key: Tensor, value: Tensor, name: str, *options: Any) -> list[Tensor]:
    return _named(name).run(query, key, value, _options(*options))


def _allocate(query: Tensor, key: Tensor, value: Tensor, name: str, *options: Any) -> list[Tensor]:
    return _named(name).allocate(query, value)


def _run_backward(gradient: Tensor, outputs: Sequence[Tensor], *call: Any) -> list[Tensor]:
    inputs, name, options = call[:3], call[3], _options(*call[4:])
    results = _named(name).differentiate(gradient, outputs, inputs, options)
    # Compiled code relies on the strides that `_allocate_gradients` gives.
    return [
        result if result.stride() == room.stride() else room.copy_(result)
        for result, room in zip(results, map(torch.empty_like, inputs), strict=True)
    ]


def _allocate_gradients(gradient: Tensor, outputs: Sequence[Tensor], *call: Any) -> list[Tensor]:
    return list(map(torch.empty_like, call[:3]))


def _save(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    if any(isinstance(each, list) and any(map(torch.is_tensor, each)) for each in inputs):
        raise BadArgument("a call with a tensor in params has no backward pass")
    ctx.mark_non_differentiable(*output[1:])
    ctx.save_for_backward(*filter(torch.is_tensor, inputs), *output)
    ctx.others = [... if torch.is_tensor(each) else each for each in inputs]


def _backward(ctx: Any, gradients: Sequence[Tensor]) -> tuple[Any, ...]:
    saved = iter(ctx.saved_tensors)
    call = [next(saved) if each is ... else each for each in ctx.others]
    results = torch.ops.resass.attention_backward(gradients[0], list(saved), *call)
    # It wants one for each element of a list too.
    rest = ctx.needs_input_grad[3:]
    return *results, *([None] * len(each) if isinstance(each, list) else None for each in rest)


_CALL = (
    "Tensor query, Tensor key, Tensor value, str conversion, float? scale=None, "
    "bool? causal=None, int[]? offsets=None, int[]? integers=None, float[]? reals=None, "
    "Tensor[]? tables=None, Tensor? query_starts=None, Tensor? key_starts=None, "
    "SymInt longest_query=0, SymInt longest_key=0"
)
_library = torch.library.Library("resass", "DEF")
_library.define(f"attention({_CALL}) -> Tensor[]")
_library.define(f"attention_backward(Tensor gradient, Tensor[] outputs, {_CALL}) -> Tensor[]")
_library.impl("attention", _run, "CompositeExplicitAutograd")
_library.impl("attention_backward", _run_backward, "CompositeExplicitAutograd")
torch.library.register_fake("resass::attention", _allocate, lib=_library)
torch.library.register_fake("resass::attention_backward", _allocate_gradients, lib=_library)
torch.library.register_autograd("resass::attention", _backward, setup_context=_save, lib=_library)
_operator = torch.ops.resass.attention.default


def _needs_dispatcher(query: Tensor, key: Tensor, value: Tensor) -> bool:
    """It takes the host as long as the rest of a call, and mostly has nothing to do."""
    return bool(
        torch.compiler.is_compiling()
        or not type(query) is type(key) is type(value) is Tensor
        or torch.is_grad_enabled()
        and (query.requires_grad or key.requires_grad or value.requires_grad)
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )


class Attention:
    def __init__(self, cubin: str | os.PathLike[str]) -> None:
        self._name = _name_of(os.path.abspath(cubin))
        self.arguments = _named(self._name).arguments
        self.open_parameters = open_parameters(self.arguments)
        """The offsets of the parameters that a call without `causal` must give in `params`."""

    def __call__(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        *,
        scale: float | None = None,
        causal: bool | None = None,
        params: Mapping[int, float | Tensor] | None = None,
        starts: Tensor | tuple[Tensor, Tensor] | None = None,
        longest: int | tuple[int, int] | None = None,
    ) -> tuple[Tensor, ...]:
        """Enqueues the kernel on the current stream, and returns its outputs.

        `scale` is 1 / sqrt(head size) by default. With `causal` unset the mask is the kernel's own.
        `params` gives parameters by offset. Packed sequences need `starts` and `longest`, each for
        queries and keys alike or as a pair. Raises BadArgument or Refused, and then nothing ran.
        """
        call = _operator if _needs_dispatcher(query, key, value) else _run
        if not params and starts is None and longest is None:
            return tuple(call(query, key, value, self._name, scale, causal))
        if (starts is None) != (longest is None):
            raise BadArgument("packed sequences need both starts and longest")
        given = params or {}
        tables = {at: n for at, n in given.items() if isinstance(n, Tensor)}
        integers = {at: n for at, n in given.items() if isinstance(n, int)}
        reals = {at: n for at, n in given.items() if at not in tables and at not in integers}
        lists = [list(each.values()) or None for each in (integers, reals, tables)]
        options = scale, causal, [*integers, *reals, *tables] or None, *lists
        packing = starts if isinstance(starts, tuple) else (starts, None)
        lengths = longest if isinstance(longest, tuple) else (longest or 0,) * 2
        return tuple(call(query, key, value, self._name, *options, *packing, *lengths))
