"""Chooses parameters so that conditions on a kernel's expressions hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from resass.arguments import Arguments, Parameter
from resass.expressions import Evaluator, Expr


@dataclass(frozen=True)
class Condition:
    complaint: str
    """What is wrong if no choice meets it."""
    holds: Callable[[Evaluator], bool]
    position: tuple[int, ...]
    """The block's x, y and z, and the row."""
    strides: tuple[int, ...] = ()
    """The values worth trying for a stride."""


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
        # A pointer to lengths stays null: the tensors' shapes say all.
        options = {"integer": (*self._sizes, *strides), "stride": (*strides, *self._sizes)}
        for value in dict.fromkeys(options.get(parameter.kind, (0,))):
            if value.bit_length() >= 8 * parameter.bytes:
                continue
            self.values[offset] = value
            if (culprits := self._solve_from(conditions, index)) is None:
                return None
            del self.values[offset]
            if offset not in culprits:
                return culprits
            blamed |= culprits
        return blamed - {offset}

    def _holds(self, condition: Condition, used: set[int]) -> bool:
        arguments = self._arguments

        def read(leaf: Expr) -> int:
            if leaf.op != "param":
                return (self._grid if leaf.op == "grid_dim" else arguments.block)[leaf.number]
            if parameter := arguments.owner(leaf.number):
                if parameter.offset not in self.values:
                    raise _Unchosen(parameter)
                used.add(parameter.offset)
                return self.values[parameter.offset] >> 8 * (leaf.number - parameter.offset)
            index = arguments.extra_index(leaf.number)
            if index < len(condition.position):
                return condition.position[index]
            word = arguments.words[index - len(condition.position)]
            if evaluator.bits(word.enabled):
                raise ArithmeticError("it depends on device memory")
            return evaluator.bits(word.otherwise)

        evaluator = Evaluator(read)
        try:
            return condition.holds(evaluator)
        except ArithmeticError:
            return False
