"""Chooses parameters so that conditions on a kernel's expressions hold."""

import struct
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from resass.arguments import Arguments, Parameter, Word
from resass.runtime import Expr

_POSITIONS = 4

Evaluate = Callable[[Expr], int]
"""Gives an expression's value, or raises an exception that is the solver's to catch."""


class Condition(NamedTuple):
    complaint: str
    """What is wrong if no choice meets it."""
    holds: Callable[[Evaluate], bool]
    position: tuple[int, ...]
    """The block's x, y and z, and the row."""
    strides: tuple[int, ...] = ()
    """The values worth trying for a stride."""


def all_hold(
    arguments: Arguments,
    grid: Sequence[int],
    params: bytes,
    conditions: Sequence[Condition],
    memory: Mapping[int, int] | None = None,
) -> bool:
    """For parameters that are all chosen. It evaluates everything at once for each position.

    `memory` has the words of device memory that are known, by address.
    """
    stored = memory or {}

    def load(word: Word, values: dict[Expr, int]) -> int | None:
        if values.get(word.enabled):
            return stored.get(values.get(word.address, 0))
        return values.get(word.otherwise) if word.enabled in values else None

    evaluate = arguments.expressions.evaluator(arguments.roots, grid, arguments.block)
    head = params.ljust(arguments.extra_offset(0), b"\0")
    tail = struct.Struct(f"<{_POSITIONS}I{len(arguments.words)}i")
    words = [0] * len(arguments.words)
    known: dict[tuple[int, ...], dict[Expr, int]] = {}

    def values_at(position: tuple[int, ...]) -> dict[Expr, int]:
        # A word depends only on those before it, so each round settles at least one more.
        for _ in range(len(words) + 1):
            values = evaluate(head + tail.pack(*position, *words))
            loaded = [load(word, values) for word in arguments.words]
            if (found := [each or 0 for each in loaded]) == words:
                break
            words[:] = found
        else:
            raise KeyError("the words depend on each other")
        if None in loaded:
            raise KeyError("it depends on device memory")
        return values

    try:
        for condition in conditions:
            if condition.position not in known:
                known[condition.position] = values_at(condition.position)
            if not condition.holds(known[condition.position].__getitem__):
                return False
    except KeyError:
        return False
    return True


class _Unchosen(Exception):
    def __init__(self, parameter: Parameter) -> None:
        self.parameter = parameter


class Solver:
    """A parameter is chosen when a condition first reads it, and again if such a one fails."""

    def __init__(
        self,
        arguments: Arguments,
        grid: Sequence[int],
        given: dict[int, int],
        sizes: Sequence[int],
    ) -> None:
        self._arguments, self._grid, self._sizes = arguments, grid, sizes
        self._tries_left = 20_000
        self.values = dict(given)
        """By offset."""
        self.memory: Mapping[int, int] = {}
        """The words of device memory that are known, by address."""
        self._inputs = bytearray(arguments.extra_offset(_POSITIONS + len(arguments.words)))
        self._words = {
            arguments.extra_offset(_POSITIONS + index): word
            for index, word in enumerate(arguments.words)
        }
        for offset, value in given.items():
            self._write(offset, arguments.parameters[offset].bytes, value)
        self.furthest = 0
        """After a failure, the first condition that was never met."""

    def solve(self, conditions: Sequence[Condition]) -> bool:
        return self._solve_from(conditions, 0) is None

    def _solve_from(self, conditions: Sequence[Condition], first: int) -> set[int] | None:
        """None if all hold. Otherwise the parameters whose values are to blame."""
        for index in range(first, len(conditions)):
            self.furthest = max(self.furthest, index)
            self._tries_left -= 1
            blamed: set[int] = set()
            try:
                if self._tries_left < 0 or not self._holds(conditions[index], blamed):
                    return blamed
            except _Unchosen as unchosen:
                return self._choose(unchosen.parameter, conditions, index, blamed)
        return None

    def _choose(
        self, parameter: Parameter, conditions: Sequence[Condition], index: int, blamed: set[int]
    ) -> set[int] | None:
        offset, strides = parameter.offset, conditions[index].strides
        # A pointer to lengths stays null unless it was given.
        options = {"integer": (*self._sizes, *strides), "stride": (*strides, *self._sizes)}
        for value in dict.fromkeys(options.get(parameter.kind, (0,))):
            if value.bit_length() >= 8 * parameter.bytes:
                continue
            self.values[offset] = value
            self._write(offset, parameter.bytes, value)
            if (culprits := self._solve_from(conditions, index)) is None:
                return None
            del self.values[offset]
            if offset not in culprits:
                return culprits
            blamed |= culprits
        return blamed - {offset}

    def _write(self, offset: int, size: int, value: int) -> None:
        self._inputs[offset : offset + size] = (value % (1 << 8 * size)).to_bytes(size, "little")

    def _holds(self, condition: Condition, used: set[int]) -> bool:
        arguments, unknown_words = self._arguments, dict(self._words)
        for index, number in enumerate(condition.position):
            self._write(arguments.extra_offset(index), 4, number)

        def was_known(offset: int) -> bool:
            if parameter := arguments.owner(offset):
                if parameter.offset not in self.values:
                    raise _Unchosen(parameter)
                used.add(parameter.offset)
            elif word := unknown_words.pop(offset, None):
                if not evaluate(word.enabled):
                    self._write(offset, 4, evaluate(word.otherwise))
                elif self.memory and (address := evaluate(word.address)) in self.memory:
                    self._write(offset, 4, self.memory[address])
                else:
                    raise ArithmeticError("it depends on device memory")
                return False
            return True

        def evaluate(expr: Expr) -> int:
            inputs = bytes(self._inputs)
            value = arguments.expressions.evaluate(expr, self._grid, arguments.block, inputs)
            if not all(map(was_known, value.reads)):
                return evaluate(expr)
            if value.number is None:
                raise ArithmeticError("it is undefined")
            return value.number

        try:
            return condition.holds(evaluate)
        except ArithmeticError:
            return False
