"""The PyTorch operator `resass::attention`, and a conversion as a function that calls it."""

import os
from collections.abc import Mapping, Sequence

import torch

from resass.arguments import read_arguments
from resass.conversion import Conversion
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


def _run(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    conversion: str,
    scale: float | None = None,
    causal: bool | None = None,
    offsets: Sequence[int] | None = None,
    integers: Sequence[int] | None = None,
    reals: Sequence[float] | None = None,
    tables: Sequence[torch.Tensor] | None = None,
) -> list[torch.Tensor]:
    """`offsets` are those of the integers, the reals and the tables, in this order."""
    if not offsets:
        return _named(conversion).run(query, key, value, scale, causal, (), {})
    numbers = (*(integers or ()), *(reals or ()))
    values = tuple(zip(offsets[: len(numbers)], numbers, strict=True))
    pointed = dict(zip(offsets[len(numbers) :], tables or (), strict=True))
    return _named(conversion).run(query, key, value, scale, causal, values, pointed)


def _allocate(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, conversion: str, *options: object
) -> list[torch.Tensor]:
    return _named(conversion).allocate(query, value)


# torch.library.custom_op would wrap each call in several microseconds of Python.
_library = torch.library.Library("resass", "DEF")
_library.define(
    "attention(Tensor query, Tensor key, Tensor value, str conversion, float? scale=None, "
    "bool? causal=None, int[]? offsets=None, int[]? integers=None, float[]? reals=None, "
    "Tensor[]? tables=None) -> Tensor[]"
)
_library.impl("attention", _run, "CompositeExplicitAutograd")
torch.library.register_fake("resass::attention", _allocate, lib=_library)
_operator = torch.ops.resass.attention.default


class Attention:
    def __init__(self, cubin: str | os.PathLike[str]) -> None:
        self._name = _name_of(os.path.abspath(cubin))
        self.arguments = _named(self._name).arguments
        self.open_parameters = open_parameters(self.arguments)
        """The offsets of the parameters that a call without `causal` must give in `params`."""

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
        if (
            query.requires_grad or key.requires_grad or value.requires_grad
        ) and torch.is_grad_enabled():
            raise BadArgument("a tensor requires a gradient, and a conversion has no backward")
        if not params:
            return tuple(_operator(query, key, value, self._name, scale, causal))
        tables = {at: n for at, n in params.items() if isinstance(n, torch.Tensor)}
        integers = {at: n for at, n in params.items() if isinstance(n, int)}
        reals = {at: n for at, n in params.items() if at not in tables and at not in integers}
        lists = [list(each.values()) for each in (integers, reals, tables)]
        offsets = [*integers, *reals, *tables]
        return tuple(_operator(query, key, value, self._name, scale, causal, offsets, *lists))
