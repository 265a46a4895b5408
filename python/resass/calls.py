"""From the layouts and options of a call to the original's launch. It needs no PyTorch."""

import functools
from collections.abc import Collection, Mapping, Sequence

from resass.arguments import Arguments
from resass.binding import Binding, Layout, Spread
from resass.packing import Packing, bind_packed
from resass.probes import find_choices, own_mask
from resass.recipes import Recipes
from resass.runtime import BadArgument


@functools.lru_cache(maxsize=256)
def _own_mask(arguments: Arguments, given: tuple[tuple[int, int], ...]) -> bool | None:
    return own_mask(arguments, dict(given))


@functools.lru_cache(maxsize=256)
def _recipes(
    arguments: Arguments,
    causal: bool | None,
    spreads: tuple[Spread, ...],
    is_banded: bool,
    given: frozenset[tuple[int, int]],
) -> Recipes:
    return Recipes(arguments, causal, spreads, is_banded)


def bind_call(
    arguments: Arguments,
    layouts: Sequence[Layout],
    causal: bool | None,
    integers: Mapping[int, int],
    reals: Collection[int],
    spreads: Sequence[Spread],
    packing: Packing | None = None,
) -> Binding:
    """`integers` and `reals` are the parameters that the caller gave.

    Raises BadArgument if the result would depend on a guess, or the kernel can't take the tensors.
    """
    choices = find_choices(arguments, integers, layouts)
    if missing := sorted(choices.needed(causal, arguments.masking) - {*integers, *reals}):
        names = ", ".join(f"{at} ({arguments.parameters[at].kind})" for at in missing)
        raise BadArgument(f"params lacks {names}; resass explain shows what they are for")
    is_banded = bool(choices.free & arguments.masking)
    if causal is None and not is_banded and not choices.causal & integers.keys():
        placing = tuple(item for item in integers.items() if item[0] in arguments.placing)
        causal = _own_mask(arguments, placing)
    if packing:
        return bind_packed(arguments, layouts, packing, causal, integers, spreads, is_banded)
    given = frozenset((at, n if at in arguments.flags else 0) for at, n in integers.items())
    return _recipes(arguments, causal, tuple(spreads), is_banded, given).bind(layouts, integers)
