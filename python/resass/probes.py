"""What holds for all calls of a kernel, found by binding it to shapes that leave no doubt.

A call's own shape can fit in several ways, of which only one is what the kernel was written for.
"""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from resass.arguments import Arguments
from resass.binding import SPREADS, Binding, Layout, Spread, bind
from resass.runtime import BadArgument


def _plain_layouts(arguments: Arguments, counts: tuple[int, int, int] = (1, 1, 1)) -> list[Layout]:
    batches, heads, key_heads = counts
    length, layouts = 24 * arguments.block_rows, []
    for view in arguments.views:
        own = key_heads if view.role in ("key", "value") else heads
        strides = (own * length * view.width, length * view.width, view.width, 1)
        layouts.append(Layout((batches, own, length, view.width), strides))
    return layouts


def _probe(
    arguments: Arguments,
    causal: bool | None,
    given: Mapping[int, int],
    spreads: Sequence[Spread] = SPREADS[:1],
    layouts: Sequence[Layout] = (),
) -> Binding | None:
    try:
        return bind(arguments, layouts or _plain_layouts(arguments), causal, given, spreads)
    except BadArgument:
        return None


def own_mask(arguments: Arguments, given: Mapping[int, int]) -> bool | None:
    """`causal` for the mask that the kernel was built for."""
    return next((causal for causal in (True, False) if _probe(arguments, causal, given)), None)


def own_spreads(arguments: Arguments) -> Sequence[Spread]:
    """Which axis counts heads matters to a table by head. A kernel that groups heads shows it."""
    layouts = _plain_layouts(arguments, (2, 6, 3))
    fitting = (each for each in SPREADS if _probe(arguments, None, {}, [each], layouts))
    return [found] if (found := next(fitting, None)) else SPREADS


@dataclass(frozen=True)
class Choices:
    """The offsets of the parameters that change the result, and that no tensor or scale gives."""

    free: frozenset[int]
    """Only the caller can give them."""
    causal: frozenset[int] = frozenset()
    """Each turns a causal mask into none, so `causal` gives it too."""
    diagonal: frozenset[int] = frozenset()
    """Those of `causal` that only move the diagonal. At zero the mask is causal."""

    def needed(self, causal: bool | None, masking: set[int]) -> frozenset[int]:
        """A kernel whose only choice of mask is its diagonal is a causal one."""
        is_causal = self.causal == self.diagonal and not self.free & masking
        return self.free if causal is not None or is_causal else self.free | self.causal


def _has_other_windows(usual: Binding, others: Iterable[Binding | None]) -> bool:
    return any(other and other.windows != usual.windows for other in others)


@functools.lru_cache(maxsize=256)
def _try_other_values(
    arguments: Arguments, flags: tuple[tuple[int, int], ...], layouts: tuple[Layout, ...]
) -> Choices | None:
    """Among the parameters that a binding gives. None if the kernel can't take `layouts`."""
    spreads = SPREADS if layouts else SPREADS[:1]
    probe = functools.partial(_probe, arguments, spreads=spreads, layouts=layouts)
    for mask in (True, False, None):
        if usual := probe(mask, dict(flags)):
            break
    else:
        return None

    free, causal, diagonal = set[int](), set[int](), set[int]()
    tile, keys = arguments.block_rows, usual.windows[-1][1]
    for at, value in usual.integers.items():
        parameter = arguments.parameters[at]
        if parameter.kind not in ("integer", "stride"):
            continue
        rest = {other: n for other, n in usual.integers.items() if other != at}
        # A length may be overstated without effect on the scores, but not understated.
        less = value // 2 if value > 1 else value + tile
        scores = parameter.element_wise and at not in arguments.flags
        others = (probe(None, {**rest, at: n}) for n in {0, 1, less, value + tile} - {value})
        if scores and probe(mask, {**dict(flags), at: less}):
            free.add(at)
        elif at in arguments.masking and _has_other_windows(usual, others):
            (causal if mask and probe(False, rest) else free).add(at)
        if at in causal and value == 0:
            # By whole tiles, since a kernel may mask only its last steps.
            moved = probe(None, {**rest, at: 4 * tile})
            shifted = tuple((0, min(end + 4 * tile, keys)) for _, end in usual.windows)
            if moved and moved.windows == shifted:
                diagonal.add(at)
    return Choices(frozenset(free), frozenset(causal), frozenset(diagonal))


def find_choices(
    arguments: Arguments, given: Mapping[int, int], call: Sequence[Layout] = ()
) -> Choices:
    """`given` may hold flags that bring other parameters into play.

    The layouts of a `call` serve for a kernel that takes no plain shape, as with a fixed length.
    """
    flags = tuple((at, n) for at, n in sorted(given.items()) if at in arguments.flags)
    found = _try_other_values(arguments, flags, ()) or _try_other_values(
        arguments, flags, tuple(call)
    )
    unplaced = {at for at, p in arguments.parameters.items() if not p.per_scale} - arguments.placing
    return replace(found, free=found.free | unplaced) if found else Choices(frozenset(unplaced))


def open_parameters(arguments: Arguments) -> list[int]:
    """The offsets of those that a call without `causal` must give."""
    return sorted(find_choices(arguments, {}).needed(None, arguments.masking))
