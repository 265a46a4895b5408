"""What holds for all calls of a kernel, found by binding it to shapes that leave no doubt.

A call's own shape can fit in several ways, of which only one is what the kernel was written for.
"""

from collections.abc import Mapping, Sequence

from resass.arguments import Arguments
from resass.binding import SPREADS, Binding, Layout, Spread, bind
from resass.runtime import BadArgument


def _probe(
    arguments: Arguments,
    causal: bool | None,
    given: Mapping[int, int],
    spreads: Sequence[Spread] = SPREADS[:1],
    counts: tuple[int, int, int] = (1, 1, 1),
) -> Binding | None:
    batches, heads, key_heads = counts
    length, layouts = 24 * arguments.block_rows, []
    for view in arguments.views:
        own = key_heads if view.role in ("key", "value") else heads
        strides = (own * length * view.width, length * view.width, view.width, 1)
        layouts.append(Layout((batches, own, length, view.width), strides))
    try:
        return bind(arguments, layouts, causal, given, spreads)
    except BadArgument:
        return None


def own_mask(arguments: Arguments, given: Mapping[int, int]) -> bool | None:
    """`causal` for the mask that the kernel was built for."""
    return next((causal for causal in (True, False) if _probe(arguments, causal, given)), None)


def own_spreads(arguments: Arguments) -> Sequence[Spread]:
    """Which axis counts heads matters to a table by head. A kernel that groups heads shows it."""
    fitting = (each for each in SPREADS if _probe(arguments, None, {}, [each], (2, 6, 3)))
    return [found] if (found := next(fitting, None)) else SPREADS


def open_parameters(arguments: Arguments) -> list[int]:
    """The offsets of those that change the result, and that tensors and scale don't determine."""
    found = [at for at, p in arguments.parameters.items() if not p.per_scale]
    found = [at for at in found if at not in arguments.placing]
    causal = own_mask(arguments, {})
    if binding := _probe(arguments, causal, {}):
        for at, value in binding.integers.items():
            is_suspect = arguments.parameters[at].element_wise and at not in arguments.flags
            # A length may be overstated without effect, but not understated.
            other = value // 2 if value > 1 else value + arguments.block_rows
            if is_suspect and _probe(arguments, causal, {at: other}):
                found.append(at)
    return sorted(found)
