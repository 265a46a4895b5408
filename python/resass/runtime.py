"""The runtime's C API (runtime/resass.h) through ctypes. It needs only the standard library."""

import ctypes
import functools
import os
import struct
import weakref
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from operator import itemgetter
from pathlib import Path
from types import TracebackType
from typing import NamedTuple, NewType, Self

LIBRARY_NAME = "libresass_runtime.so.1"
_ELEMENTS = {"fp16": 0, "bf16": 1, "fp32": 2}
_REFUSED = 3


class Error(RuntimeError):
    """A call into the runtime failed."""


class BadArgument(Error, ValueError):
    """No such entry, parameters of the wrong size, or an impossible grid or block."""


class BadFile(Error):
    """The cubin or its sidecar is missing or damaged, or they don't belong together."""


class DriverError(Error):
    """The CUDA driver is missing or too old, has no current context, or returned an error."""


class Refused(Error):
    """The converted kernel doesn't cover this launch, and nothing ran."""

    def __init__(self, message: str, guard: str) -> None:
        super().__init__(message, guard)
        self.guard = guard
        """The name of the guard that doesn't hold."""

    def __str__(self) -> str:
        return str(self.args[0])


class _Launch(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("params", ctypes.c_char_p),
        ("param_bytes", ctypes.c_size_t),
        ("stream", ctypes.c_void_p),
    )


class _Reads(ctypes.Structure):
    _fields_ = (("count", ctypes.c_uint), ("offsets", ctypes.c_uint * 4096))


def library_path() -> str:
    """$RESASS_RUNTIME, or the library that came with this package, or a name for the loader."""
    if chosen := os.environ.get("RESASS_RUNTIME"):
        return chosen
    package = Path(__file__).resolve().parent
    # An installed package is in PREFIX/lib/pythonX.Y/site-packages, and a checkout's in python/.
    folders = [package / "native", package, package.parent, *package.parents[2:3]]
    folders.append(package.parent.parent / "build/lib")
    found = (folder / LIBRARY_NAME for folder in folders)
    return str(next((path for path in found if path.is_file()), LIBRARY_NAME))


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(library_path())
    except OSError as error:
        raise Error(f"cannot load the runtime: {error}. RESASS_RUNTIME gives its path") from None
    status, text, handle = ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p
    unsigned, launch = ctypes.c_uint, ctypes.POINTER(_Launch)
    real, element = ctypes.c_double, ctypes.c_int
    value, reads = ctypes.POINTER(ctypes.c_int64), ctypes.POINTER(_Reads)
    for name, result, *arguments in (
        ("load", status, text, ctypes.POINTER(handle)),
        ("unload", None, handle),
        ("launch", status, handle, launch),
        ("launch_entry", status, handle, launch, unsigned),
        ("select_entry", status, handle, launch, ctypes.POINTER(unsigned)),
        ("last_error", text),
        ("failed_guard", text),
        ("entry_count", unsigned, handle),
        ("entry_symbol", text, handle, unsigned),
        ("original_symbol", text, handle),
        ("original_image_sha256", text, handle),
        ("original_code_sha256", text, handle),
        ("original_param_bytes", ctypes.c_size_t, handle),
        ("new_expressions", status, ctypes.POINTER(text), ctypes.c_size_t, ctypes.POINTER(handle)),
        ("free_expressions", None, handle),
        ("parse_expression", status, handle, text, ctypes.POINTER(unsigned)),
        ("list_reads", status, handle, unsigned, ctypes.c_int, reads),
        ("evaluate", status, handle, unsigned, launch, unsigned, value, reads),
        ("evaluate_all", status, handle, handle, ctypes.c_size_t, launch, unsigned, handle, handle),
        ("output_limit", real, real, real),
        ("row_rounding", real, element, real, real, real),
        ("logsum_limit", real, element, real, real),
        ("row_limit", real, element, real, real),
        ("plausible_error", real, element),
    ):
        function = getattr(library, f"resass_{name}")
        function.restype, function.argtypes = result, arguments
    return library


def _check(status: int) -> None:
    if status == 0:
        return
    message = _library().resass_last_error().decode(errors="replace")
    if status == _REFUSED:
        raise Refused(message, _library().resass_failed_guard().decode(errors="replace"))
    kinds = {1: BadArgument, 2: BadFile, 4: DriverError, 5: MemoryError}
    raise kinds.get(status, Error)(message)


def _unsigned(value: int, what: str) -> int:
    # ctypes would wrap it silently.
    if not 0 <= value < 2**32:
        raise BadArgument(f"{what} is out of range: {value}")
    return value


def _axes(sizes: Sequence[int], what: str) -> tuple[int, ...]:
    if not 1 <= len(sizes) <= 3:
        raise BadArgument(f"{what} has one to three axes, not {len(sizes)}")
    return (*(_unsigned(size, f"an axis of {what}") for size in sizes), 1, 1)[:3]


def _describe(grid: Sequence[int], block: Sequence[int], params: bytes, stream: int) -> _Launch:
    params = bytes(params)
    return _Launch(_axes(grid, "the grid"), _axes(block, "the block"), params, len(params), stream)


class Kernel:
    """A converted kernel, loaded for the device of the calling thread's current CUDA context.

    It stays loaded until `close`, because a launch or a graph can outlive the object.
    """

    def __init__(self, cubin: str | os.PathLike[str]) -> None:
        library, handle = _library(), ctypes.c_void_p()
        _check(library.resass_load(os.fsencode(cubin), ctypes.byref(handle)))
        self._handle: ctypes.c_void_p | None = handle
        self.entries: tuple[str, ...] = tuple(
            library.resass_entry_symbol(handle, entry).decode()
            for entry in range(library.resass_entry_count(handle))
        )
        """The symbols of the entry points, in the order in which they are numbered."""
        self.original_symbol: str = library.resass_original_symbol(handle).decode()
        self.original_image_sha256: str = library.resass_original_image_sha256(handle).decode()
        self.original_code_sha256: str = library.resass_original_code_sha256(handle).decode()
        self.param_bytes: int = library.resass_original_param_bytes(handle)

    def launch(
        self,
        grid: Sequence[int],
        block: Sequence[int],
        params: bytes,
        stream: int = 0,
        entry: int | None = None,
    ) -> None:
        """Enqueues the converted kernel, given the launch that the original would get.

        `stream` is a CUstream's value. `entry` overrides the sidecar's choice of entry point.
        """
        self.bind(grid, block, params, stream, entry)()

    def bind(
        self,
        grid: Sequence[int],
        block: Sequence[int],
        params: bytes,
        stream: int = 0,
        entry: int | None = None,
    ) -> Callable[[], None]:
        """A function that does `launch`. Converting the arguments once saves microseconds."""
        launch, library = ctypes.byref(_describe(grid, block, params, stream)), _library()
        if entry is None:
            return lambda: _check(library.resass_launch(self._loaded(), launch))
        forced = _unsigned(entry, "the entry")
        return lambda: _check(library.resass_launch_entry(self._loaded(), launch, forced))

    def prepare(
        self, grid: Sequence[int], block: Sequence[int], params: bytes, pointers: Sequence[int]
    ) -> Callable[[int, Iterable[int]], None]:
        """A function that does `launch` on a stream, with addresses at the offsets `pointers`."""
        edges = [0, *(edge for at in sorted(pointers) for edge in (at, at + 8)), len(params)]
        if edges != sorted(edges):
            raise BadArgument(f"the offsets {pointers} aren't apart and within the parameters")
        # One call puts the addresses between the stretches that never change.
        between = [params[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        pack = struct.Struct("<" + "Q".join(f"{len(each)}s" for each in between)).pack
        order = [0]
        for index, at in enumerate(sorted(pointers), 1):
            order += (len(between) + pointers.index(at), index)
        arrange = itemgetter(*order) if pointers else tuple
        same, run = _describe(grid, block, params, 0), _library().resass_launch
        same_grid, same_block, size = same.grid, same.block, len(params)

        def launch(stream: int, addresses: Iterable[int]) -> None:
            filled = pack(*arrange((*between, *addresses)))
            if status := run(self._loaded(), _Launch(same_grid, same_block, filled, size, stream)):
                _check(status)

        return launch

    def select_entry(self, grid: Sequence[int], block: Sequence[int], params: bytes) -> int:
        """The index in `entries` that `launch` would use. It raises what `launch` would."""
        launch, entry = _describe(grid, block, params, 0), ctypes.c_uint()
        _check(_library().resass_select_entry(self._loaded(), launch, ctypes.byref(entry)))
        return entry.value

    def close(self) -> None:
        """Unloads the kernel. Its launches must have ended, and its graphs must not run again."""
        handle, self._handle = self._handle, None
        _library().resass_unload(handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def _loaded(self) -> ctypes.c_void_p:
        if self._handle is None:
            raise BadArgument("the kernel is closed")
        return self._handle


Expr = NewType("Expr", int)
"""One of an `Expressions`."""


class Value(NamedTuple):
    number: int | None
    """Signed, but 0 or 1 for a condition. None if it is undefined."""
    reads: list[int]
    """The offsets of the parameters that decide it. Each matters whatever the later ones hold."""


class Expressions:
    """Those of a sidecar or a receipt, given its `values`. Bad text raises BadArgument."""

    def __init__(self, definitions: Iterable[str] = ()) -> None:
        library, texts = _library(), [each.encode() for each in definitions]
        array, self._handle = (ctypes.c_char_p * len(texts))(*texts), ctypes.c_void_p()
        _check(library.resass_new_expressions(array, len(texts), self._handle))
        release = weakref.finalize(self, library.resass_free_expressions, self._handle)
        release.atexit = False  # type: ignore[misc]  # Other threads may still evaluate then.

    def parse(self, text: str) -> Expr:
        """No other thread may use this object meanwhile."""
        number = ctypes.c_uint()
        _check(_library().resass_parse_expression(self._handle, text.encode(), number))
        return Expr(number.value)

    def reads(self, expr: Expr, with_conditions: bool = True) -> set[int]:
        """The offsets at which it may read the parameters."""
        reads = _Reads()
        _check(_library().resass_list_reads(self._handle, expr, with_conditions, reads))
        return set(reads.offsets[: reads.count])

    def evaluate(
        self,
        expr: Expr,
        grid: Sequence[int],
        block: Sequence[int],
        params: bytes,
        sm_count: int = 0,
    ) -> Value:
        launch, number, reads = _describe(grid, block, params, 0), ctypes.c_int64(), _Reads()
        count = _unsigned(sm_count, "the number of multiprocessors")
        status = _library().resass_evaluate(self._handle, expr, launch, count, number, reads)
        if status != _REFUSED:
            _check(status)
        return Value(None if status else number.value, reads.offsets[: reads.count])

    def evaluator(
        self, exprs: Iterable[Expr], grid: Sequence[int], block: Sequence[int], sm_count: int = 0
    ) -> Callable[[bytes], dict[Expr, int]]:
        """A function from parameters to the value of each of `exprs` that is defined.

        It takes about as long as `evaluate` does for one, and serves one thread at a time.
        """
        unique, launch = list(set(exprs)), _describe(grid, block, b"", 0)
        count, evaluate_all = len(unique), _library().resass_evaluate_all
        numbers = (ctypes.c_uint * count)(*unique)
        values, defined = (ctypes.c_int64 * count)(), (ctypes.c_ubyte * count)()
        sms = _unsigned(sm_count, "the number of multiprocessors")

        def evaluate(params: bytes) -> dict[Expr, int]:
            launch.params, launch.param_bytes = params, len(params)
            _check(evaluate_all(self._handle, numbers, count, launch, sms, values, defined))
            return dict(compress(zip(unique, values[:], strict=True), defined[:]))

        return evaluate


# The accuracy rule. See docs/reference/accuracy.md.


def output_limit(original_error: float, rounding: float = 0) -> float:
    return float(_library().resass_output_limit(original_error, rounding))


def row_rounding(element: str, norm: float, width: int, largest_score: float = 0) -> float:
    return float(_library().resass_row_rounding(_ELEMENTS[element], norm, width, largest_score))


def logsum_limit(element: str = "fp32", exact: float = 0, original_error: float = 0) -> float:
    return float(_library().resass_logsum_limit(_ELEMENTS[element], exact, original_error))


def row_limit(element: str, norm: float = 1, width: int = 0) -> float:
    return float(_library().resass_row_limit(_ELEMENTS[element], norm, width))


def plausible_error(element: str) -> float:
    return float(_library().resass_plausible_error(_ELEMENTS[element]))
