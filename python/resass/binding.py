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
from resass.solver import Condition, Evaluate, Solver

Place = Callable[[int, int], tuple[int, ...]]
Spread = Callable[[int, int, int], tuple[int, int]]
"""From batch, head and the number of heads to a position on the grid's other two axes."""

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


@dataclass(frozen=True)
class Binding:
    grid: tuple[int, ...]
    integers: dict[int, int]
    """By offset: the sizes, strides and flags that were found."""
    windows: tuple[tuple[int, int], ...]
    """The first key and the end for some rows, in rising order."""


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


def _size_conditions(view: View, layout: Layout) -> Iterator[Condition]:
    _, _, rows, columns = layout.shape
    origin = (0, 0, 0, 0)
    has_columns = partial(_equals, view.columns, columns if columns <= view.width else -1)
    yield Condition(f"a head size of {columns}", has_columns, origin)
    # Keys are bounded by the window too.
    limit = rows if view.role in ("key", "value") else 1 << 31
    yield Condition(f"a length of {rows}", partial(_covers, view.rows, rows, limit), origin)


def _place_conditions(view: View, layout: Layout, heads: int, place: Place) -> Iterator[Condition]:
    batches, own_heads, rows, _ = layout.shape
    size = ELEMENT_BYTES[view.type]
    by_batch, by_head, by_row, _ = layout.strides
    strides = tuple(n * unit for unit in (1, size) for n in (by_row, by_head, by_batch))

    def needs(what: str, holds: Callable[[Evaluate], bool], b: int = 0, h: int = 0) -> Condition:
        complaint = f"the {view.role}'s {what} (shape {layout.shape}, strides {layout.strides})"
        return Condition(complaint, holds, (*place(b, h), 0), strides)

    if rows > 1:
        yield needs("stride between rows", partial(_equals, view.stride, by_row * size))
    last = batches - 1
    # The first three expose most wrong choices.
    telling = [(0, heads - 1), (min(1, last), 0), (last, heads - 1)]
    for b, h in telling + [(0, h) for h in range(heads - 1)]:
        start = _stand_in(view) + (b * by_batch + h * own_heads // heads * by_head) * size
        yield needs("batches and heads", partial(_starts_at, view, start), b, h)


def _window_conditions(
    arguments: Arguments,
    query: Layout,
    keys: int,
    causal: bool | None,
    is_banded: bool,
    place: Place,
    windows: dict[int, tuple[int, int]],
) -> Iterator[Condition]:
    """With `is_banded`, the caller has said where windows begin. `windows` gets each row's."""
    batches, heads, rows, _ = query.shape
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
    for row in (rows - 1, 0, 1, tile - 1, tile, rows // 2, last_tile - tile, last_tile, rows - 2):
        if 0 <= row < rows:
            position = (*place(batches - 1, heads - 1), row)
            yield Condition(
                f"{rows} queries on {keys} keys with {mask}", partial(holds, row), position
            )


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
    pairs = list(zip(arguments.views, layouts, strict=True))
    by_role = {view.role: layout for view, layout in pairs}
    query, key = by_role["query"], by_role["key"]
    (batches, heads, rows, columns), (_, key_heads, keys, _) = query.shape, key.shape
    sizes = (0, 1, rows, keys, heads, key_heads, heads // key_heads, columns, batches)
    pointers = {view.pointer: _stand_in(view) for view in arguments.views}
    furthest, complaint = -1, ""
    for flags in (dict.fromkeys(arguments.flags, 0), {}):
        for spread in spreads:
            place = partial(_block, arguments, spread, heads)
            grid = [last + 1 for last in place(batches - 1, heads - 1)]
            grid[arguments.row_axis] = -(-rows // arguments.block_rows)
            conditions = [each for pair in pairs for each in _size_conditions(*pair)]
            windows: dict[int, tuple[int, int]] = {}
            conditions += _window_conditions(
                arguments, query, keys, causal, is_banded, place, windows
            )
            conditions += (
                each for pair in pairs for each in _place_conditions(*pair, heads, place)
            )
            solver = Solver(arguments, grid, {**flags, **given, **pointers}, sizes)
            if solver.solve(conditions):
                found = {at: n for at, n in solver.values.items() if at not in pointers}
                return Binding(tuple(grid), found, tuple(windows[row] for row in sorted(windows)))
            if solver.furthest >= furthest:
                furthest, complaint = solver.furthest, conditions[solver.furthest].complaint
    raise BadArgument(f"the kernel can't take {complaint}")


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
