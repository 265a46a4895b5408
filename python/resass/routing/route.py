"""Gives each call of an operator to its default kernel, or to an alternative with a conversion.

The interposer knows what is converted, and times both. This file needs no PyTorch.
"""

import ctypes
import threading
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

_MOST_PLANS = 4096


class Operator(Protocol):
    """The methods with arguments take those of a call."""

    name: str

    def signature(self, *call: Any, **options: Any) -> Hashable:
        """All that `assess` and the choice of a kernel depend on."""

    def assess(self, *call: Any, **options: Any) -> Sequence[int] | str:
        """The sizes that decide the call's time, or why the alternative can't take it."""

    def default(self, *call: Any, **options: Any) -> Any: ...

    def alternative(self, *call: Any, **options: Any) -> Any:
        """It changes none of its arguments."""

    def stream(self, *call: Any, **options: Any) -> int | None:
        """None unless the call is for the thread's current GPU."""

    def withdraw(self) -> bool:
        """Gives all further calls straight to the default, unless kernels must not change now."""


@dataclass
class _Plan:
    """For the calls of one signature."""

    sizes: "ctypes.Array[ctypes.c_uint64] | None" = None
    """None once it is certain that they stay with the default."""
    contest: int | None = None
    news: int | None = None
    """The interposer's, at the last probe."""
    reasons: set[str] = field(default_factory=set)


class _Account:
    """A call that passes through Python for nothing costs the host time, and so a model whose GPU
    waits for the host. This tells when that exceeds a small share of the run and all savings.
    """

    CALL_SECONDS, SHARE, MOST_DEBT = 40e-6, 0.005, 0.02
    STRIDE = 7
    """One call in so many is looked at. A prime doesn't meet the same layer each time."""

    def __init__(self) -> None:
        self.balance, self.calls = 0.0, 0
        self._time = time.monotonic()

    def is_overdrawn_by(self, calls: int) -> bool:
        before, self._time = self._time, time.monotonic()
        # A long pause, such as for loading a model, doesn't pay for the calls after it.
        self.balance += min(self.SHARE * (self._time - before), self.STRIDE * self.CALL_SECONDS)
        self.balance -= calls * self.CALL_SECONDS
        return self.balance < -self.MOST_DEBT


class Route:
    def __init__(self, operator: Operator, interposer: ctypes.CDLL) -> None:
        self._operator, self._interposer = operator, interposer
        self._plans: dict[Hashable, _Plan] = {}
        self._account = _Account()
        self._threads: set[int] = set()

    def __call__(self, *call: Any, **options: Any) -> Any:
        operator = self._operator
        self._threads.add(threading.get_ident())
        signature = operator.signature(*call, **options)
        plan = self._plans.get(signature) or self._plan(signature, call, options)
        if plan.sizes is None:
            return self._pass_through(call, options)
        if (stream := operator.stream(*call, **options)) is None:
            return operator.default(*call, **options)
        if not plan.contest and plan.news != (news := self._interposer.resass_exec_news()):
            plan.news = news
            self._probe(plan, call, options)
        if plan.contest:
            return self._race(plan, stream, call, options)
        return operator.default(*call, **options)

    def _plan(self, signature: Hashable, call: Sequence[Any], options: dict[str, Any]) -> _Plan:
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        plan, sizes = _Plan(), self._operator.assess(*call, **options)
        if isinstance(sizes, str):
            self._keep(plan, sizes)
        else:
            plan.sizes = (ctypes.c_uint64 * len(sizes))(*sizes)
        self._plans[signature] = plan
        return plan

    def _keep(self, plan: _Plan, reason: str, is_final: bool = True) -> None:
        if is_final:
            plan.sizes = plan.contest = None
        if reason not in plan.reasons:
            plan.reasons.add(reason)
            self._interposer.resass_exec_keep(self._operator.name.encode(), reason.encode())

    def _keep_after(self, plan: _Plan, error: Exception) -> None:
        self._keep(plan, "the other kernel failed: " + str(error).partition("\n")[0])

    def _probe(self, plan: _Plan, call: Sequence[Any], options: dict[str, Any]) -> None:
        self._interposer.resass_exec_begin_probe()
        try:
            self._operator.alternative(*call, **options)
        except RuntimeError as error:
            return self._keep_after(plan, error)
        finally:
            prospect = self._interposer.resass_exec_end_probe()
        plan.contest = prospect.contest
        if not plan.contest:
            reason = prospect.reason.decode(errors="replace") or "its launches aren't seen"
            self._keep(plan, reason, is_final=not prospect.is_awaited)

    def _race(self, plan: _Plan, stream: int, call: Sequence[Any], options: dict[str, Any]) -> Any:
        # Another thread may settle the plan at any time.
        contest, sizes = plan.contest, plan.sizes
        if not contest or not sizes:
            return self._operator.default(*call, **options)
        turn = self._interposer.resass_exec_begin_call(contest, sizes, len(sizes), stream)
        result = None
        try:
            side = self._operator.alternative if turn.converts else self._operator.default
            result = side(*call, **options)
        except RuntimeError as error:
            if not turn.converts:
                raise
            # It may need more memory than the default does.
            self._keep_after(plan, error)
        finally:
            self._interposer.resass_exec_end_call(result is not None)
        if turn.converts:
            self._account.balance += turn.saved_seconds
        elif turn.is_final:
            reason = "no faster" if turn.saved_seconds else "not timed, and kernels must not change"
            self._keep(plan, f"the conversion is {reason}")
        return self._operator.default(*call, **options) if result is None else result

    def _pass_through(self, call: Sequence[Any], options: dict[str, Any]) -> Any:
        account = self._account
        account.calls += 1
        if account.calls % account.STRIDE == 0:
            stream = self._operator.stream(*call, **options)
            is_felt = stream is None or self._interposer.resass_exec_is_idle(stream)
            # A framework's table of kernels can't change while another thread may be reading it.
            is_alone = len(self._threads) == 1
            if account.is_overdrawn_by(account.STRIDE * is_felt) and is_alone:
                self._withdraw()
        return self._operator.default(*call, **options)

    def _withdraw(self) -> None:
        if self._operator.withdraw():
            self._keep(_Plan(), reason="")
