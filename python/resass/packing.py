"""Finds the launch for packed sequences, whose lengths only the device knows.

The search runs once, on sequences whose lengths leave no doubt about what each parameter is. A
call's launch follows from that, and is confirmed on sequences that the call could have.
"""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from resass.arguments import Arguments
from resass.binding import Binding, Demands, Layout, Spread, bind, pack, query_and_key, sizes_of
from resass.runtime import BadArgument
from resass.solver import Solver, all_hold

QUERY_STARTS, KEY_STARTS = 1 << 41, 1 << 42
"""Stand in for the addresses of the two tables."""
# Several flags may share a word.
_FLAGS = (1, 1 << 8, 1 << 16, 1 << 24)


class Packing(NamedTuple):
    sequences: int
    longest_query: int
    longest_key: int
    is_shared: bool
    """Whether queries and keys have one table."""


def _with_starts(
    arguments: Arguments, layouts: Sequence[Layout], queries: Sequence[int], keys: Sequence[int]
) -> list[Layout]:
    """The first sequence must be the longest."""
    packed = []
    for view, layout in zip(arguments.views, layouts, strict=True):
        starts = tuple(keys if view.role in ("key", "value") else queries)
        _, heads, _, columns = layout.shape
        # A log-sum-exp is [heads, tokens].
        strides = layout.strides if view.width > 1 else (0, starts[-1], 1, 1)
        packed.append(Layout((len(starts) - 1, heads, starts[1], columns), strides, starts))
    return packed


def _memory(arguments: Arguments, layouts: Sequence[Layout]) -> dict[int, int]:
    tables = zip((QUERY_STARTS, KEY_STARTS), query_and_key(arguments, layouts), strict=True)
    return {at + 4 * i: start for at, each in tables for i, start in enumerate(each.starts)}


def _lengths(arguments: Arguments, layouts: Sequence[Layout]) -> list[int]:
    """What changes between calls, in a fixed order."""
    query, key = query_and_key(arguments, layouts)
    tokens = query.starts[-1]
    return [query.shape[0], query.shape[2], key.shape[2], tokens, key.starts[-1], 4 * tokens]


def _settings(arguments: Arguments, given: dict[int, int]) -> Iterator[dict[int, int]]:
    """The ways to place the tables and to set at most two flags. Left open, they stall a search."""
    free = sorted(arguments.placing - given.keys())
    pointers = [at for at in free if arguments.parameters[at].kind == "integers"]
    flags = [at for at in free if at in arguments.flags and at not in pointers]
    switches = list(itertools.product(flags, _FLAGS))
    # A kernel may have one pointer for both tables.
    for chosen in (*itertools.permutations(pointers, 2), *itertools.permutations(pointers, 1)):
        tables = dict(zip(chosen, (QUERY_STARTS, KEY_STARTS), strict=False))
        for count in range(3):
            for on in itertools.combinations(switches, count):
                yield dict.fromkeys(flags, 0) | dict(on) | tables | given


def _longest(
    arguments: Arguments,
    example: Sequence[Layout],
    causal: bool | None,
    given: dict[int, int],
    is_banded: bool,
) -> dict[int, int]:
    """The parameters that hold a plain launch's lengths. They still choose the entry point."""
    plain = [Layout((1, *each.shape[1:]), each.strides) for each in example]
    plain = [
        each if view.width > 1 else Layout(each.shape, (0, each.shape[2], 1, 1))
        for view, each in zip(arguments.views, plain, strict=True)
    ]
    try:
        found = bind(arguments, plain, causal, given, is_banded=is_banded).integers
    except BadArgument:
        return {}
    return {at: n for at, n in found.items() if n in _lengths(arguments, example)[1:3]}


@functools.lru_cache(maxsize=256)
def _search(
    arguments: Arguments,
    layouts: tuple[Layout, ...],
    is_shared: bool,
    causal: bool | None,
    given: tuple[tuple[int, int], ...],
    spreads: tuple[Spread, ...],
    is_banded: bool,
) -> tuple[Binding, list[int]]:
    """A binding of the example, and the example's `_lengths`."""
    tile = arguments.block_rows
    queries = list(itertools.accumulate((0, 9 * tile + 5, 17, 3 * tile + 2, 1, 7, 3, tile + 9)))
    keys = list(itertools.accumulate((0, 7 * tile + 3, 5 * tile + 1, 29, 2, 5, 11, 2 * tile + 8)))
    example = _with_starts(arguments, layouts, queries, queries if is_shared else keys)
    lengths, memory = _lengths(arguments, example), _memory(arguments, example)
    sizes = (*sizes_of(arguments, example), *lengths, *_FLAGS)
    for spread in spreads:
        demands = Demands(arguments, example, causal, spread, is_banded, at_every_head=True)
        for setting in _settings(arguments, dict(given)):
            solver = Solver(arguments, demands.grid, setting | demands.pointers, sizes)
            solver.memory = memory
            if solver.solve(demands.conditions):
                values = _longest(arguments, example, causal, dict(given), is_banded)
                return demands.met_by(values | solver.values), lengths
    raise BadArgument("the kernel can't take packed sequences with these tensors and this mask")


def bind_packed(
    arguments: Arguments,
    layouts: Sequence[Layout],
    packing: Packing,
    causal: bool | None,
    given: Mapping[int, int],
    spreads: Sequence[Spread],
    is_banded: bool,
) -> Binding:
    """As `binding.bind`, for layouts of one batch with all tokens. Tables get their stand-ins."""
    longest = packing.longest_query, packing.longest_key
    starts = []
    for layout, length in zip(query_and_key(arguments, layouts), longest, strict=True):
        if not 0 < (tokens := layout.shape[2]) <= length * packing.sequences:
            raise BadArgument(
                f"{packing.sequences} sequences of {length} can't hold {tokens} tokens"
            )
        starts.append([min(tokens, i * length) for i in range(packing.sequences + 1)])
    packed = _with_starts(arguments, layouts, *starts)
    unsized = tuple(_with_starts(arguments, layouts, (0, 1), (0, 1)))
    options = causal, tuple(sorted(given.items())), tuple(spreads), is_banded
    example, lengths = _search(arguments, unsized, packing.is_shared, *options)
    # Of equal lengths, the queries' wins.
    new = dict(reversed(list(zip(lengths, _lengths(arguments, packed), strict=True))))
    integers = {at: new.get(value, value) for at, value in example.integers.items()}
    integers.update(given)
    demands = Demands(arguments, packed, causal, example.spread, is_banded, at_every_head=False)
    params = pack(arguments, {**integers, **demands.pointers})
    if not all_hold(
        arguments, demands.grid, params, demands.conditions, _memory(arguments, packed)
    ):
        raise BadArgument("the kernel can't take packed sequences of these lengths")
    return demands.met_by(integers)
