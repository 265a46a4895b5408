"""The integer expressions of sidecars and receipts. See docs/reference/sidecar.md."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

Arithmetic = Callable[[int, int], int]


@dataclass(frozen=True, eq=False)
class Expr:
    op: str
    width: int
    operands: tuple["Expr", ...] = ()
    number: int = 0
    """A constant's value, a parameter's offset or an axis."""


def signed(bits: int, width: int) -> int:
    return bits - (bits >> (width - 1) << width)


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_ORDERS = {name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")}
_COMPARISONS: dict[str, Arithmetic] = {
    "eq": operator.eq,
    "ne": operator.ne,
    **{sign + name: order for sign in "su" for name, order in _ORDERS.items()},
}
# Without the "i", "si" or "ui" that says how the operands are read.
_ARITHMETIC: dict[str, Arithmetic] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "mulhigh": operator.mul,
    "div": _quotient,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
    "rem": lambda a, b: a - b * _quotient(a, b),
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "min": min,
    "max": max,
}
_LEAVES = ("param", "grid_dim", "block_dim")
_CASTS = ("extsi", "extui", "trunci")


def _stem(op: str) -> str:
    return op[:-2] if op.endswith(("si", "ui")) else op[:-1]


class Parser:
    """Bad text raises ValueError."""

    def __init__(self, definitions: Iterable[str]) -> None:
        self._names = {"true": Expr("constant", 1, (), 1), "false": Expr("constant", 1)}
        for definition in definitions:
            name, text = definition.split(" = ")
            self._names[name] = self.parse(text)

    def parse(self, text: str) -> Expr:
        try:
            return self._term(iter(re.findall(r"[^\s(),]+", text)))
        except StopIteration:
            raise ValueError(f"the expression '{text}' is cut short") from None

    def _term(self, words: Iterator[str]) -> Expr:
        word = next(words)
        if word in self._names:
            return self._names[word]
        op, *suffix = re.split(r"[.:]i", word)
        width = int(suffix[0]) if suffix else 32
        if op in _LEAVES:
            return Expr(op, width, (), int(next(words)))
        if op in _CASTS:
            return Expr(op, width, (self._term(words),))
        if op == "select" or op in _COMPARISONS or _stem(op) in _ARITHMETIC:
            operands = tuple(self._term(words) for _ in range(3 if op == "select" else 2))
            return Expr(op, 1 if op in _COMPARISONS else operands[1].width, operands)
        return Expr("constant", width, (), int(op))


def leaves(roots: Iterable[Expr], with_conditions: bool = True) -> list[Expr]:
    """The reads of parameters and sizes that `roots` depend on."""
    seen, waiting = set[Expr](), list(roots)
    while waiting:
        if (expr := waiting.pop()) not in seen:
            seen.add(expr)
            waiting += expr.operands if with_conditions or expr.width > 1 else ()
    return [expr for expr in seen if expr.op in _LEAVES]


class Evaluator:
    """Asks `read` only for the leaves that matter: a select's other arm is not evaluated.

    An undefined value raises ArithmeticError.
    """

    def __init__(self, read: Callable[[Expr], int]) -> None:
        self._read = read
        self._known: dict[Expr, int] = {}

    def bits(self, expr: Expr) -> int:
        if expr not in self._known:
            self._known[expr] = self._compute(expr) & ((1 << expr.width) - 1)
        return self._known[expr]

    def signed(self, expr: Expr) -> int:
        return signed(self.bits(expr), expr.width)

    def _compute(self, expr: Expr) -> int:
        op, operands = expr.op, expr.operands
        if not operands:
            return expr.number if op == "constant" else self._read(expr)
        if op == "select":
            return self.bits(operands[1 if self.bits(operands[0]) else 2])
        is_signed = op[0] == "s" if op in _COMPARISONS else op.endswith("si")
        values = [self.signed(each) if is_signed else self.bits(each) for each in operands]
        if op in _CASTS:
            return values[0]
        if op in _COMPARISONS:
            return _COMPARISONS[op](*values)
        if op.startswith("sh") and not 0 <= values[1] < expr.width:
            raise ArithmeticError("a shift by the width or more")
        return _ARITHMETIC[_stem(op)](*values) >> (expr.width if op.startswith("mulhigh") else 0)
