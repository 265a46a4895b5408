"""Builds case files (docs/reference/cases.md) from short descriptions of launches."""

import zlib
from dataclasses import dataclass, field


def normal(deviation=1, mean=0):
    return {"kind": "normal", "mean": mean, "deviation": deviation}


def uniform(low, high):
    return {"kind": "uniform", "low": low, "high": high}


def constant(value):
    return {"kind": "constant", "value": value}


def sequence(start, step):
    return {"kind": "sequence", "start": start, "step": step}


BITS = {"kind": "bits"}
PERMUTATION = {"kind": "permutation"}
NULL = {"pointer": None}


def buffer(name, element, shape, contents=None, **fields):
    """An input. Among a launch's parameters it stands for a pointer to itself."""
    result = {"name": name, "type": element, "shape": shape, **fields}
    if contents:
        result["generate"] = dict(contents)
        if contents["kind"] not in ("constant", "sequence"):
            result["generate"]["seed"] = zlib.crc32(name.encode())
    return result


def output(name, element, shape, contents=None, **fields):
    return buffer(name, element, shape, contents, role="output", **fields)


def scalars(element, *values):
    return [{element: value} for value in values]


def at(offset, *values):
    """Values that follow each other from an offset on."""
    return [{**values[0], "offset": offset}, *values[1:]]


@dataclass
class Launch:
    name: str
    # A .cu file of this folder, or a library of the corpus, without its suffix.
    source: str
    # The kernel's symbol, or a regular expression that finds it.
    kernel: str
    grid: int | list[int]
    block: int | list[int]
    # Plain integers are i32, and plain floats are f32.
    parameters: list
    shared: int = 0
    variables: list = field(default_factory=list)

    def case(self, symbol):
        parameters, buffers = [], list(self.variables)
        for value in self.parameters:
            if isinstance(value, int | float):
                value = {"i32" if isinstance(value, int) else "f32": value}
            elif "shape" in value:
                buffers.append({key: item for key, item in value.items() if key != "offset"})
                value = {
                    "pointer": value["name"],
                    **{k: value[k] for k in value.keys() & {"offset"}},
                }
            parameters.append(value)
        return {
            "format": "resass-case",
            "version": 1,
            "kernel": symbol,
            "grid": self.grid,
            "block": self.block,
            "dynamic_shared_bytes": self.shared,
            "parameters": parameters,
            "buffers": buffers,
        }
