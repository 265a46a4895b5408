"""The functions of runtime/exec/interposer/Route.cpp."""

import ctypes


class Prospect(ctypes.Structure):
    _fields_ = (
        ("contest", ctypes.c_void_p),
        ("reason", ctypes.c_char_p),
        ("is_awaited", ctypes.c_bool),
    )


class Turn(ctypes.Structure):
    _fields_ = (
        ("saved_seconds", ctypes.c_double),
        ("converts", ctypes.c_bool),
        ("is_final", ctypes.c_bool),
    )


def open_interposer(path: str | None = None) -> ctypes.CDLL | None:
    """Without a path, it is the one that resass-exec has preloaded, if any."""
    library = ctypes.CDLL(path)
    address, text = ctypes.c_void_p, ctypes.c_char_p
    for name, result, *arguments in (
        ("attach", ctypes.c_bool),
        ("news", ctypes.c_uint64),
        ("begin_probe", None),
        ("end_probe", Prospect),
        ("begin_call", Turn, address, address, ctypes.c_size_t, address),
        ("end_call", None, ctypes.c_bool),
        ("is_idle", ctypes.c_bool, address),
        ("keep", None, text, text),
    ):
        if not (function := getattr(library, f"resass_exec_{name}", None)):
            return None
        function.restype, function.argtypes = result, arguments
    return library
