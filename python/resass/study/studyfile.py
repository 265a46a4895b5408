"""Reads the file that a person writes, and expands it into a plan."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from resass.study.files import VERSION, Json
from resass.study.flash import HOPPER_TILES, TYPES, Sizes, Traits
from resass.study.plan import BEST, GATES, MODES, ORIGINAL, PEERS, Kernel, Plan, Shape
from resass.study.tables import Table, is_one_line, show, suggest

_TOP = ("version", "title", "modes", "contenders", "gates", "processes", "rounds")
_OWN_OPTIONS = ("-o", "--output", "-k", "--kernel", "--arch", "--image", "--all", "--dump-ir")
_LONGEST, _WIDEST = 2**24, 2**16 - 1


@dataclass(frozen=True)
class _Family:
    """One line of a plot: a given instance, or those that flash-attn picks by length."""

    table: Table
    input: str
    name: str
    traits: Traits
    symbol: str | None

    def kernel_for(self, sizes: Sizes) -> tuple[str, Kernel] | None:
        ours, lengths = self.traits, (sizes.queries, sizes.keys)
        if self.symbol:
            return (self.name, Kernel(self.input, self.symbol)) if ours.serves(*lengths) else None
        traits = Traits.dispatched(ours.type, ours.head_size, ours.causal, *lengths)
        suffix = "-uneven" if traits != ours else ""
        return self.name + suffix, Kernel(self.input, traits.symbol())


def _file_name(table: Table, key: str | None, name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
        table.fail(key, f"{show(name)} names a file. Use up to 64 letters, digits and . _ -")
    return name


def _relative(table: Table, key: str, path: str) -> str:
    if PurePosixPath(path).is_absolute() or path.startswith("~"):
        table.fail(key, f"{show(path)} holds on one machine only. Give a relative path.", path)
    return path


def _input(table: Table) -> Json:
    table.allow("package", "file", "path", "sha256", "licences", above=_TOP)
    sha256 = table.text("sha256").strip().lower()
    if not re.fullmatch("[0-9a-f]{64}", sha256):
        table.fail("sha256", "sha256 takes 64 hexadecimal digits, as sha256sum prints them.")
    if table.one_of("package", "path") == "path":
        table.allow("path", "sha256", "licences")
        licences = [_relative(table, "licences", each) for each in table.texts("licences", ())]
        path = _relative(table, "path", table.text("path"))
        return {"path": path, "sha256": sha256, "licences": licences}
    table.allow("package", "file", "sha256")
    package = table.text("package")
    if not re.fullmatch(r"\w[\w.-]*=[\w.+!]+=[\w.]+", package):
        table.fail("package", "package names one build on conda-forge. Write NAME=VERSION=BUILD.")
    return {"package": package, "sha256": sha256, "file": table.text("file")}


def _families(table: Table, inputs: list[str]) -> Iterator[_Family]:
    table.allow("input", "name", "symbol", "types", "head_sizes", "masks", above=_TOP)
    source = table.text("input", inputs[0] if len(inputs) == 1 else None)
    if source not in inputs:
        table.fail("input", f"there is no input {show(source)}. {suggest(source, inputs)}")
    prefix = _file_name(table, "name", table.text("name")) + "-" if "name" in table else ""

    def family(traits: Traits, symbol: str | None = None) -> _Family:
        name = f"{prefix}{traits.type}-d{traits.head_size}-{traits.mask}"
        return _Family(table, source, name, traits, symbol)

    if table.one_of("head_sizes", "symbol") == "symbol":
        table.allow("input", "name", "symbol")
        try:
            yield family(Traits.from_symbol(table.text("symbol")), table.text("symbol"))
        except ValueError as error:
            table.fail("symbol", f"bad symbol: {error}. `resass list --json` gives the names.")
        return
    for element, size, mask in itertools.product(
        table.choices("types", list(TYPES), ["fp16"]),
        table.choices("head_sizes", list(HOPPER_TILES)),
        table.choices("masks", ["plain", "causal"], ["plain", "causal"]),
    ):
        yield family(Traits.dispatched(element, size, mask == "causal", 128, 128))


def _counts(table: Table, each: str, total: str, unit: int) -> list[int]:
    """Batches or heads: listed, or as many as make up a total."""
    if table.one_of(each, total) == each:
        return table.counts(each, _WIDEST)
    count = round(table.count(total, None, 2**31) / unit)
    if not 1 <= count <= _WIDEST:
        table.fail(total, f"{total} / {unit} makes {count} {each}. It must make 1 to {_WIDEST}.")
    return [count]


def _sizes(table: Table, head_size: int) -> Iterator[Sizes]:
    for length in table.counts("lengths", _LONGEST):
        for batch, heads, queries in itertools.product(
            _counts(table, "batches", "tokens", length),
            _counts(table, "heads", "width", head_size),
            table.counts("queries", _LONGEST) if "queries" in table else [length],
        ):
            if queries > length:
                table.fail("queries", f"{queries} queries exceed the length {length}. Lower them.")
            for shared in table.counts("key_heads", _WIDEST) if "key_heads" in table else [heads]:
                if heads % shared:
                    table.fail("key_heads", f"key_heads must divide {heads}; {shared} doesn't.")
                yield Sizes(batch, heads, shared, queries, length)


def _expand(
    grids: dict[str, Table], families: list[_Family]
) -> tuple[dict[str, Kernel], list[Shape]]:
    kernels: dict[str, Kernel] = {}
    shapes: list[Shape] = []
    known = sorted({family.traits.head_size for family in families})
    for grid, table in grids.items():
        keys = ("lengths", "batches", "tokens", "heads", "width", "key_heads", "queries")
        table.allow(*keys, "head_sizes", above=_TOP)
        if not is_one_line(grid):
            table.fail(None, f"{show(grid)} can't name a grid. Use visible text.")
        wanted = table.choices("head_sizes", known, known)
        for family in (each for each in families if each.traits.head_size in wanted):
            for sizes in _sizes(table, family.traits.head_size):
                found = family.kernel_for(sizes)
                if not found:
                    message = f"{family.name} takes only whole tiles, and {sizes.queries} queries"
                    advice = "Change the lengths, or name an instance for uneven lengths."
                    table.fail("lengths", f"{message} by {sizes.keys} keys aren't. {advice}")
                kernels[found[0]] = found[1]
                shapes.append(Shape(grid, found[0], *sizes))
    return kernels, shapes


def _conversions(top: Table) -> dict[str, list[str]]:
    table = top.table("conversions", {"converted": []})
    if not table.values:
        top.fail("conversions", "conversions is empty. Add a line such as converted = []")
    conversions = {}
    for name in table.values:
        if name in _TOP:
            table.fail(name, f"{name} can't name a conversion. Move it above the first table.")
        if name in (ORIGINAL, BEST, *PEERS):
            table.fail(name, f"{name} names another contender. Choose another name.")
        options = [word for option in table.texts(name) for word in option.split()]
        for option in (each.split("=")[0] for each in options):
            if option in _OWN_OPTIONS:
                table.fail(name, f"prepare sets {option} itself. Remove it.", option)
            if option == "--ptxas":
                table.fail(name, "a path holds on one machine only. Set RESASS_PTXAS.", option)
        conversions[_file_name(table, name, name)] = options
    return conversions


def plan_of(top: Table) -> Plan:
    if top.values.get("version", VERSION) != VERSION:
        found = show(top.values["version"])
        top.fail("version", f"this resass-study reads version = {VERSION}, not {found}.")
    top.allow(*_TOP, "inputs", "kernels", "conversions", "grids")
    top.count("version", None, VERSION)
    inputs = {
        _file_name(table, None, name): _input(table)
        for name, table in top.named_tables("inputs").items()
    }
    families: list[_Family] = []
    for table in top.tables("kernels"):
        for family in _families(table, list(inputs)):
            if any(family.name == other.name for other in families):
                table.fail(None, f'{family.name} is listed twice. Add name = "..." to one.')
            families.append(family)
    conversions = _conversions(top)
    kernels, shapes = _expand(top.named_tables("grids"), families)
    contenders = top.choices("contenders", [*PEERS, ORIGINAL, *conversions], PEERS, True)
    gates = top.choices("gates", GATES, GATES, may_be_empty=True)
    return Plan(
        title=top.text("title", "Study"),
        inputs=inputs,
        kernels=kernels,
        conversions=conversions,
        peers=[name for name in contenders if name in PEERS],
        modes=top.choices("modes", MODES, MODES),
        gates=[gate for gate in GATES if gate in gates or gate == "accuracy"],
        processes=top.count("processes", 3, 16),
        rounds=top.count("rounds", 6, 1000),
        shapes=shapes,
    )
