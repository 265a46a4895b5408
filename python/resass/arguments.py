"""What a receipt says about a kernel's parameters and views. See docs/reference/receipt.md."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resass.runtime import BadFile, Expr, Expressions

ELEMENT_BYTES = {"f16": 2, "bf16": 2, "f32": 4, "f64": 8}
_PLACE = ("start", "stride", "rows", "columns", "least_index")
_WORD = ("address", "enabled", "otherwise")


@dataclass(frozen=True)
class Parameter:
    offset: int
    bytes: int
    kind: str
    per_scale: float | None
    element_wise: bool


@dataclass(frozen=True)
class Word:
    address: Expr
    enabled: Expr
    otherwise: Expr


@dataclass(frozen=True)
class View:
    role: str
    type: str
    pointer: int
    width: int
    start: Expr
    stride: Expr
    rows: Expr
    columns: Expr
    least_index: Expr


class Arguments:
    def __init__(self, field: dict[str, Any], sha256: str) -> None:
        self.sha256 = sha256
        """Of the receipt, which has the hashes of the conversion's other files."""
        self.expressions = Expressions(field["values"])
        parse = self.expressions.parse
        self.param_bytes: int = field["param_bytes"]
        self.block: tuple[int, ...] = tuple(field["block"])
        self.row_axis: int = field["row_axis"]
        self.block_rows: int = field["block_rows"]
        self.parameters = {
            each["offset"]: Parameter(
                each["offset"],
                each["bytes"],
                each["kind"],
                float(each["per_scale"]) if "per_scale" in each else None,
                each.get("element_wise", False),
            )
            for each in field["parameters"]
        }
        self._owners = {
            offset: each
            for each in self.parameters.values()
            for offset in range(each.offset, min(each.offset + each.bytes, self.param_bytes))
        }
        self.words = [Word(*(parse(word[name]) for name in _WORD)) for word in field["words"]]
        self.first_key, self.end_key = parse(field["first_key"]), parse(field["end_key"])
        self.views = [
            View(
                view["role"],
                view["type"],
                view["pointer"],
                view["width"],
                *(parse(view[name]) for name in _PLACE),
            )
            for view in field["views"]
        ]

        window = [self.first_key, self.end_key]
        places = [getattr(view, name) for view in self.views for name in _PLACE]
        roots = window + places
        roots += (expr for word in self.words for expr in (word.enabled, word.otherwise))
        self.roots = roots + [word.address for word in self.words]
        """All the expressions above."""
        self.placing = self._read_by(roots)
        """The offsets of the parameters that the views and the window depend on."""
        self.flags = self.placing - self._read_by(roots, with_conditions=False)
        """Those of them that only choose between alternatives."""
        self.masking = self._read_by(window) - self._read_by(places)
        """Those of them that only the window depends on."""

    def _read_by(self, roots: list[Expr], with_conditions: bool = True) -> set[int]:
        reads = (at for root in roots for at in self.expressions.reads(root, with_conditions))
        return {owner.offset for owner in map(self.owner, reads) if owner}

    def owner(self, offset: int) -> Parameter | None:
        """The parameter that holds a byte. None behind the parameters."""
        return self._owners.get(offset)

    def extra_offset(self, index: int) -> int:
        """Of a word behind the parameters: the block's x, y and z, the row, then `words`."""
        return (self.param_bytes + 7) // 8 * 8 + 4 * index


def read_arguments(cubin: str | os.PathLike[str]) -> Arguments:
    """From the receipt beside `cubin`. Raises BadFile."""
    path = f"{os.fspath(cubin)}.receipt.json"
    try:
        cubin_sha256 = hashlib.sha256(Path(cubin).read_bytes()).hexdigest()
        receipt = json.loads(text := Path(path).read_bytes())
        if (receipt["format"], receipt["version"]) != ("resass-receipt", 1):
            raise BadFile(f"{path} is not a resass receipt of version 1")
        if receipt["output"]["cubin_sha256"] != cubin_sha256:
            raise BadFile(f"{path} was written for another cubin")
        if "arguments" not in receipt:
            raise BadFile(f"{path} doesn't describe the kernel's arguments: convert it again")
        if (field := receipt["arguments"]) is None:
            why = receipt.get("arguments_problem", "convert it again to see why")
            raise BadFile(
                f"{path} can't describe this kernel's arguments ({why}): use resass.runtime"
            )
        checksum = field.pop("checksum")
        compact = json.dumps(field, separators=(",", ":"))
        if checksum != hashlib.sha256(compact.encode()).hexdigest():
            raise BadFile(f"{path}: its checksum is wrong: it was damaged or edited")
        return Arguments(field, hashlib.sha256(text).hexdigest())
    except OSError as error:
        raise BadFile(f"cannot read {error.filename}: {error.strerror}") from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise BadFile(f"{path} is damaged: {error!r}") from None
