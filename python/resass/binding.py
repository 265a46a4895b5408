"""Finds the launch with which a kernel's views are given tensors.

Nobody says which integer is a length, a stride or a flag. But the receipt says where each view lies
for any parameters, so this looks for those that put each view on its tensor.
"""

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from resass.arguments import ELEMENT_BYTES, Arguments, View
from resass.runtime import BadArgument, Expr
from resass.solver import Condition, Evaluate, Solver, all_hold

Spread = Callable[[int, int, int], tuple[int, int]]
"""From batch, head and the number of heads to a position on the grid's other two axes."""

_ORIGIN = (0, 0, 0, 0)

SPREADS: tuple[Spread, ...] = (
    lambda b, h, heads: (b, h),
    lambda b, h, heads: (h, b),
    lambda b, h, heads: (b * heads + h, 0),
    lambda b, h, heads: (0, b * heads + h),
)


@dataclass(frozen=True)
class Layout:
    """Batch, heads, length and head size. Strides are in elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    starts: tuple[int, ...] = ()
    """For packed sequences: each one's first row, and the last one's end. The first is longest."""

    def length(self, b: int) -> int:
        return self.starts[b + 1] - self.starts[b] if self.starts else self.shape[2]

    def offset(self, b: int, h: int) -> int:
        by_batch, by_head, by_row, _ = self.strides
        return (self.starts[b] * by_row if self.starts else b * by_batch) + h * by_head


@dataclass(frozen=True)
class Binding:
    grid: tuple[int, ...]
    integers: dict[int, int]
    """By offset: the sizes, strides and flags that were found."""
    windows: tuple[tuple[int, int], ...]
    """The first key and the end for some rows, in rising order."""
    spread: Spread
    reach: tuple[int, int]
    """How far those rows see to the left and the right of the diagonal, or -1 for no limit."""


def _stand_in(view: View) -> int:
    """An address for the view's tensor, far from all others."""
    return (view.pointer + 1) << 44


def _block(arguments: Arguments, spread: Spread, heads: int, b: int, h: int) -> tuple[int, ...]:
    others = spread(b, h, heads)
    return (*others[: arguments.row_axis], 0, *others[arguments.row_axis :])


def _equals(expr: Expr, wanted: int, value: Evaluate) -> bool:
    return value(expr) == wanted


def _starts_at(view: View, address: int, value: Evaluate) -> bool:
    return value(view.least_index) >= 0 and value(view.start) == address


def _covers(expr: Expr, wanted: int, limit: int, value: Evaluate) -> bool:
    return min(value(expr), limit) == wanted


def _size_conditions(
    view: View, layout: Layout, b: int, position: tuple[int, ...]
) -> Iterator[Condition]:
    rows, columns = layout.length(b), layout.shape[3]
    has_columns = partial(_equals, view.columns, columns if columns <= view.width else -1)
    yield Condition(f"a head size of {columns}", has_columns, position)
    # Keys are bounded by the window too.
    limit = rows if view.role in ("key", "value") else 1 << 31
    yield Condition(f"a length of {rows}", partial(_covers, view.rows, rows, limit), position)


def _place_conditions(
    view: View, layout: Layout, heads: int, places: Mapping[tuple[int, int], tuple[int, ...]]
) -> Iterator[Condition]:
    """`places` has the position of some pairs of a batch and a head."""
    _, own_heads, rows, _ = layout.shape
    size = ELEMENT_BYTES[view.type]
    by_batch, by_head, by_row, _ = layout.strides
    strides = (by_row, by_head, by_batch, by_row * size, by_head * size, by_batch * size)
    tensor = f"(shape {layout.shape}, strides {layout.strides})"
    if rows > 1:
        complaint = f"the {view.role}'s stride between rows {tensor}"
        yield Condition(complaint, partial(_equals, view.stride, by_row * size), _ORIGIN, strides)
    complaint, first = f"the {view.role}'s batches and heads {tensor}", _stand_in(view)
    for (b, h), position in places.items():
        start = first + layout.offset(b, h * own_heads // heads) * size
        yield Condition(complaint, partial(_starts_at, view, start), position, strides)


def _window_conditions(
    arguments: Arguments,
    rows: int,
    keys: int,
    causal: bool | None,
    is_banded: bool,
    block: tuple[int, ...],
    windows: dict[int, tuple[int, int]],
) -> Iterator[Condition]:
    """With `is_banded`, the caller has said where windows begin. `windows` gets each row's."""
    keyed = [view for view in arguments.views if view.role in ("key", "value")]

    def holds(row: int, value: Evaluate) -> bool:
        first, end = value(arguments.first_key), value(arguments.end_key)
        windows[row] = (first, end) if first < end else (0, 0)
        if causal is None:
            # Such a kernel may walk whole tiles, and leave the bound to its views.
            end = min(end, max(value(view.rows) for view in keyed))
            return first >= 0 and (end == keys if row == rows - 1 else end <= keys)
        wanted = row + 1 + keys - rows if causal else keys
        if wanted <= 0:
            return end <= first
        return end == wanted and (first >= 0 if is_banded else first == 0)

    mask = {True: "a causal mask", False: "no mask", None: "its own mask"}[causal]
    tile = arguments.block_rows
    last_tile = (rows - 1) // tile * tile
    complaint = f"{rows} queries on {keys} keys with {mask}"
    for row in (rows - 1, 0, 1, tile - 1, tile, rows // 2, last_tile - tile, last_tile, rows - 2):
        if 0 <= row < rows:
            yield Condition(complaint, partial(holds, row), (*block, row))


def query_and_key(arguments: Arguments, layouts: Sequence[Layout]) -> tuple[Layout, Layout]:
    by_role = {view.role: layout for view, layout in zip(arguments.views, layouts, strict=True)}
    return by_role["query"], by_role["key"]


def sizes_of(arguments: Arguments, layouts: Sequence[Layout]) -> tuple[int, ...]:
    """The values worth trying for a parameter that is no stride."""
    query, key = query_and_key(arguments, layouts)
    (batches, heads, rows, columns), (_, key_heads, keys, _) = query.shape, key.shape
    return (0, 1, rows, keys, heads, key_heads, heads // key_heads, columns, batches)


class Demands:
    """The grid and the conditions under which a launch puts the views on `layouts`."""

    def __init__(
        self,
        arguments: Arguments,
        layouts: Sequence[Layout],
        causal: bool | None,
        spread: Spread,
        is_banded: bool,
        at_every_head: bool,
    ) -> None:
        query, key = query_and_key(arguments, layouts)
        (batches, heads, rows, _), (_, key_heads, keys, _) = query.shape, key.shape
        self._spread, place = spread, partial(_block, arguments, spread, heads)
        self.grid = [last + 1 for last in place(batches - 1, heads - 1)]
        self.grid[arguments.row_axis] = -(-rows // arguments.block_rows)
        self.pointers = {view.pointer: _stand_in(view) for view in arguments.views}

        # The first three expose most wrong choices, and the next two a wrong size of a group.
        group, last = heads // key_heads, batches - 1
        tried = [(0, heads - 1), (min(1, last), 0), (last, heads - 1)]
        tried += ((0, h) for h in (range(heads) if at_every_head else (group - 1, group % heads)))
        lengths = {last: (rows, keys)}
        if query.starts:
            # Only the tables give the second one's length. An empty one has no place to look at.
            lengths = {b: (query.length(b), key.length(b)) for b in (min(1, last), 0, last)}
            lengths = {b: each for b, each in lengths.items() if all(each)}
            tried = [(b, h) for b, h in tried if b in lengths]
        places = {pair: (*place(*pair), 0) for pair in tried}
        pairs = list(zip(arguments.views, layouts, strict=True))
        self._windows: dict[int, tuple[int, int]] = {}
        self._lengths = rows, keys
        self.conditions: list[Condition] = []
        for b, own in lengths.items():
            block, windows = place(b, heads - 1), self._windows if own == (rows, keys) else {}
            position = (*block, 0) if query.starts else _ORIGIN
            for pair in pairs:
                self.conditions += _size_conditions(*pair, b, position)
            self.conditions += _window_conditions(
                arguments, *own, causal, is_banded, block, windows
            )
        self.conditions += (
            each for pair in pairs for each in _place_conditions(*pair, heads, places)
        )

    def met_by(self, values: Mapping[int, int]) -> Binding:
        integers = {at: n for at, n in values.items() if at not in self.pointers}
        windows = tuple(self._windows[row] for row in sorted(self._windows))
        rows, keys = self._lengths
        seen = [(row + keys - rows, *each) for row, each in self._windows.items() if each[1]]
        left = max((own - first for own, first, _ in seen if first > 0), default=-1)
        right = max((end - 1 - own for own, _, end in seen if end < keys), default=-1)
        return Binding(tuple(self.grid), integers, windows, self._spread, (left, right))


def bind(
    arguments: Arguments,
    layouts: Sequence[Layout],
    causal: bool | None,
    given: Mapping[int, int],
    spreads: Sequence[Spread] = SPREADS,
    is_banded: bool = False,
) -> Binding:
    """`layouts` has one item for each view. Raises BadArgument if the kernel can't take them.

    If `causal` is None, any mask will do that stays within the keys. With `is_banded`, `given`
    decides where a row's keys begin, and `causal` only where they end.
    """
    sizes = sizes_of(arguments, layouts)
    furthest, complaint = -1, ""
    for flags in (dict.fromkeys(arguments.flags, 0), {}):
        for spread in spreads:
            demands = Demands(arguments, layouts, causal, spread, is_banded, at_every_head=True)
            solver = Solver(arguments, demands.grid, {**flags, **given, **demands.pointers}, sizes)
            if solver.solve(demands.conditions):
                return demands.met_by(solver.values)
            if solver.furthest >= furthest:
                furthest, complaint = solver.furthest, demands.conditions[solver.furthest].complaint
    raise BadArgument(f"the kernel can't take {complaint}")


def confirm(
    arguments: Arguments,
    layouts: Sequence[Layout],
    causal: bool | None,
    integers: Mapping[int, int],
    spread: Spread,
    is_banded: bool,
) -> Binding | None:
    """As `bind`, where `integers` has all parameters that aren't zero. None if they don't fit."""
    demands = Demands(arguments, layouts, causal, spread, is_banded, at_every_head=False)
    try:
        block = pack(arguments, {**integers, **demands.pointers})
    except BadArgument:
        return None
    fits = all_hold(arguments, demands.grid, block, demands.conditions)
    return demands.met_by(integers) if fits else None


def pack(arguments: Arguments, values: Mapping[int, float]) -> bytes:
    """The original's parameter bytes: `values` at their offsets, and zero elsewhere."""
    block = bytearray(arguments.param_bytes + 8)
    for offset, value in values.items():
        parameter = arguments.parameters[offset]
        try:
            if parameter.kind == "real":
                data = struct.pack("<f" if parameter.bytes == 4 else "<d", value)
            elif isinstance(value, int):
                data = value.to_bytes(parameter.bytes, "little", signed=value < 0)
            else:
                raise BadArgument(f"p{offset} takes an integer, not {value!r}")
        except (OverflowError, struct.error):
            raise BadArgument(f"p{offset} can't hold {value!r}") from None
        block[offset : offset + parameter.bytes] = data
    return bytes(block[: arguments.param_bytes])
