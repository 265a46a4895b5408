"""From the layouts and options of a call to the original's launch. It needs no PyTorch."""

from collections.abc import Collection, Mapping, Sequence

from resass.arguments import Arguments
from resass.binding import Binding, Layout, Spread, bind
from resass.probes import find_choices, own_mask
from resass.runtime import BadArgument


def bind_call(
    arguments: Arguments,
    layouts: Sequence[Layout],
    causal: bool | None,
    integers: Mapping[int, int],
    reals: Collection[int],
    spreads: Sequence[Spread],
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
        causal = own_mask(arguments, integers)
    return bind(arguments, layouts, causal, integers, spreads, is_banded)
