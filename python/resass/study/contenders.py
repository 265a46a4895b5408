"""The kernels that a study compares, each bound to the same problem behind one interface."""

import contextlib
import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from resass import runtime
from resass.study import driver
from resass.study.flash import Addresses, Launch, build_launch
from resass.study.plan import ORIGINAL, Plan, converted_path, original_path
from resass.study.reference import Problem, Result


class Unavailable(Exception):
    """The contender can't take this problem."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Bound:
    enqueue: Callable[[], object]
    result: Callable[[], Result]
    """What the last launch computed. A peer, which allocates its own output, launches again."""
    is_expected: Callable[[list[str]], bool]
    """Whether these are the kernels that one launch should run."""


class Contenders:
    """They all launch on the stream that is current when this is made."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self.plan = folder, plan
        self.stream: int = torch.cuda.current_stream().cuda_stream
        self._original = functools.cache(driver.Function)
        self._converted = functools.cache(runtime.Kernel)
        self._fa3: Any = None
        self.versions: dict[str, str | None] = dict.fromkeys(plan.peers)

        # For the life of the process: entering it for each launch would be timed as cuDNN's.
        self._backend = contextlib.ExitStack()
        if "cudnn" in plan.peers and torch.backends.cudnn.is_available():
            self._backend.enter_context(sdpa_kernel(SDPBackend.CUDNN_ATTENTION))
            number = torch.backends.cudnn.version()
            self.versions["cudnn"] = f"{number // 10000}.{number // 100 % 100}.{number % 100}"
        if "fa3" in plan.peers:
            with contextlib.suppress(ImportError, OSError):
                self._fa3 = importlib.import_module("flash_attn_interface")
                self.versions["fa3"] = str(getattr(self._fa3, "__version__", "installed"))

    def converted(self, conversion: str, kernel: str) -> runtime.Kernel:
        return self._converted(converted_path(self.folder, conversion, kernel))

    def bind(self, name: str, kernel: str, problem: Problem, entry: int | None = None) -> Bound:
        if name in self.versions:
            return self._bind_peer(name, problem)
        output, lse = problem.poisoned()
        tensors = (problem.q, problem.k, problem.v, output, lse)
        addresses = Addresses(*(tensor.data_ptr() for tensor in tensors))
        launch = build_launch(problem.traits, problem.sizes, addresses)
        if name == ORIGINAL:
            symbol = self.plan.kernels[kernel].symbol
            function = self._original(original_path(self.folder, kernel), symbol)
            enqueue = function.bind(launch, self.stream)
        else:
            symbol, enqueue = self._bind_converted(self.converted(name, kernel), launch, entry)
        return Bound(enqueue, lambda: Result(output, lse), lambda names: names == [symbol])

    def _bind_converted(
        self, kernel: runtime.Kernel, launch: Launch, entry: int | None
    ) -> tuple[str, Callable[[], None]]:
        request = (launch.grid, launch.block, launch.params)
        try:
            chosen = kernel.select_entry(*request) if entry is None else entry
        except runtime.Refused as refusal:
            raise Unavailable("refused", str(refusal)) from None
        return kernel.entries[chosen], kernel.bind(*request, self.stream, entry)

    def _bind_peer(self, name: str, problem: Problem) -> Bound:
        if not self.versions[name]:
            raise Unavailable("absent", "it isn't installed")
        bound = self._bind_cudnn(problem) if name == "cudnn" else self._bind_fa3(problem)
        try:
            bound.enqueue()
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise Unavailable("unsupported", str(error).strip().split("\n")[0]) from None
        return bound

    def _bind_cudnn(self, problem: Problem) -> Bound:
        sizes = problem.sizes
        causal = problem.traits.causal and sizes.queries > 1
        if causal and sizes.queries != sizes.keys:
            raise Unavailable("unsupported", "PyTorch aligns a causal mask with the first key")
        attend = functools.partial(
            torch.nn.functional.scaled_dot_product_attention,
            *(tensor.transpose(1, 2) for tensor in (problem.q, problem.k, problem.v)),
            is_causal=causal,
            enable_gqa=sizes.heads != sizes.key_heads,
        )
        return Bound(
            attend,
            lambda: Result(attend().transpose(1, 2), None),
            lambda names: any("cudnn" in name for name in names),
        )

    def _bind_fa3(self, problem: Problem) -> Bound:
        inputs = (problem.q, problem.k, problem.v)
        attend = functools.partial(self._fa3.flash_attn_func, *inputs, causal=problem.traits.causal)

        def result() -> Result:
            # Older versions return log-sum-exp as well.
            returned = attend()
            return Result(returned[0] if isinstance(returned, tuple) else returned, None)

        return Bound(attend, result, lambda names: any("FlashAttnFwd" in name for name in names))
