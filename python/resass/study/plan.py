"""A study with every choice made: what `prepare` stores as plan.json and the GPU host follows."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from resass.study.errors import CheckFailed
from resass.study.files import Json, json_text, read_versioned, versioned
from resass.study.flash import Sizes, Traits

PLAN = "plan.json"
STUDY = "study.toml"
RUNNER = "resass-study"

ORIGINAL = "original"
BEST = "best"
PEERS = ("cudnn", "fa3")
MODES = ("graph", "stream")
SANITIZERS = ("memcheck", "synccheck", "racecheck")
GATES = ("accuracy", *SANITIZERS, "ncu")

_FORMAT = "resass-study-plan"


@dataclass(frozen=True)
class Kernel:
    input: str
    symbol: str

    @property
    def traits(self) -> Traits:
        return Traits.from_symbol(self.symbol)

    def gate_sizes(self) -> Sizes:
        """Small, yet with several steps in a tile and more tiles than the GPU has blocks."""
        length = 512 if self.traits.even else 461
        return Sizes(batch=2, heads=36, key_heads=18, queries=length, keys=length)


@dataclass(frozen=True)
class Shape:
    """One kernel on one problem. Each launch mode makes a cell of it."""

    grid: str
    kernel: str
    batch: int
    heads: int
    key_heads: int
    queries: int
    length: int

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.batch, self.heads, self.key_heads, self.queries, self.length)

    def label(self) -> str:
        heads = f"{self.heads}" + (f"/{self.key_heads}" if self.key_heads != self.heads else "")
        length = (f"{self.queries}x" if self.queries != self.length else "") + f"{self.length}"
        return f"{self.kernel} b{self.batch} h{heads} n{length}"


@dataclass(frozen=True)
class Plan:
    title: str
    inputs: dict[str, Json]
    kernels: dict[str, Kernel]
    conversions: dict[str, list[str]]
    """The options of `resass convert`, by the name of the contender that they make."""
    peers: list[str]
    modes: list[str]
    gates: list[str]
    processes: int
    rounds: int
    shapes: list[Shape]

    @property
    def contenders(self) -> list[str]:
        return [ORIGINAL, *self.conversions, *self.peers]

    def traits(self, shape: Shape) -> Traits:
        return self.kernels[shape.kernel].traits

    def operations(self, shape: Shape) -> float:
        """Of both products. A causal mask takes half of a square away, as is the custom."""
        traits = self.traits(shape)
        keys = shape.length - (shape.queries / 2 if traits.causal else 0)
        return 4 * shape.batch * shape.heads * shape.queries * keys * traits.head_size

    def text(self) -> str:
        return json_text(versioned(_FORMAT, asdict(self)))

    @classmethod
    def read(cls, folder: Path) -> Self:
        fields = read_versioned(folder / PLAN, _FORMAT)
        try:
            fields["kernels"] = {name: Kernel(**each) for name, each in fields["kernels"].items()}
            fields["shapes"] = [Shape(**each) for each in fields["shapes"]]
            return cls(**{name: fields[name] for name in cls.__dataclass_fields__})
        except (AttributeError, KeyError, TypeError) as error:
            raise CheckFailed(f"{folder / PLAN}: it is damaged: {error!r}") from None


def original_path(folder: Path, kernel: str) -> Path:
    return folder / "originals" / f"{kernel}.cubin"


def converted_path(folder: Path, conversion: str, kernel: str) -> Path:
    return folder / "kernels" / conversion / f"{kernel}.cubin"
