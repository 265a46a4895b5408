"""Compiles Inputs/instructions.txt into one cubin for an architecture.

Each statement is compiled with its sources in registers, then with all or most of them taken from
the parameters, which draws the constant and uniform forms, and then with an immediate.
"""

import argparse
import random
import re
import subprocess
import sys
from pathlib import Path

BITS = {"p": 32, "h": 16, "r": 32, "f": 32, "s": 32, "l": 64, "d": 64, "g": 64, "q": 128}
IMMEDIATES = {
    "h": "5",
    "r": "16",
    "l": "0x1234567890",
    "f": "0f40490FDB",
    "d": "0d4008000000000000",
}
MODES = ["varying", "mixed", "uniform", "immediate"]
STATEMENTS_PER_KERNEL = 12

KERNEL_START = """.visible .entry {name}(.param .u64 data, .param .align 16 .b8 values[4096])
.maxnreg 168 {{
.reg .b64 base, lane; .reg .b32 id;
ld.param.u64 base, [data]; mov.u32 id, %tid.x; mad.wide.u32 lane, id, 4096, base;"""


def combinations(line: str) -> list[str]:
    choice = re.search(r"\(([^()]*)\)", line)
    if not choice:
        return [line]
    done: dict[str, None] = {}
    for option in choice[1].split("|"):
        done |= dict.fromkeys(combinations(line[: choice.start()] + option + line[choice.end() :]))
    return list(done)


def instantiate(statement: str, mode: str) -> str:
    """One line of PTX that loads the sources, runs the statement and stores the results."""
    before, after = [".reg .b32 T, U, word; .reg .b16 H, K; .reg .b64 L, M;"], []
    sources = 0

    def operand(match: re.Match[str]) -> str:
        nonlocal sources
        role, kind = match[1], match[2]
        if role == "#" and mode == "immediate":
            return IMMEDIATES[kind]
        name, bits, offset = f"v{len(before)}", BITS[kind], 16 * len(before)
        declaration = f".reg .{'pred' if kind == 'p' else f'b{bits}'} {name};"
        held = "word" if kind == "p" else name
        if role == ">":
            before.append(declaration)
            after.append(f"selp.b32 word, 7, 9, {name};" if kind == "p" else "")
            after.append(f"st.global.b{bits} [lane+{offset}], {held};")
            return name
        sources += 1
        is_uniform = mode == "uniform" or (mode == "mixed" and sources > 1)
        load = (
            f"ld.param.b{bits} {held}, [values"
            if is_uniform
            else f"ld.global.b{bits} {held}, [lane"
        )
        test = f"setp.ne.b32 {name}, word, 0;" if kind == "p" else ""
        before.append(f"{declaration} {load}+{offset}]; {test}")
        return name

    text = re.sub(r" (>\w)~(\w+) ", r".\2 \1, ", statement.lstrip("!")).replace("/", "|")
    text = re.sub(r"([$>]\w)\*(\d+)", lambda m: ", ".join([m[1]] * int(m[2])), text)
    text = re.sub(r"([$#>])([a-z])\b", operand, text)
    # Moving the addresses keeps ptxas from merging this statement's accesses with the next one's.
    return f"{{ {' '.join(before)} {text}; {' '.join(after)} ld.global.u64 lane, [lane+4088]; }}"


def assemble(lines: list[tuple[str, bool]], args: argparse.Namespace) -> set[str]:
    """Runs ptxas on (line, needs a kernel to itself) pairs, and returns the lines it rejects."""
    text = [f".version {args.ptx}", f".target {args.arch}", ".address_size 64"]
    text += [".global .texref boundTexture;", ".global .surfref boundSurface;"]
    room = 0
    for index, (line, is_alone) in enumerate(lines):
        if room == 0 or is_alone:
            text += ["}"] if index else []
            text += KERNEL_START.format(name=f"sweep{index}").split("\n")
            room = 1 if is_alone else STATEMENTS_PER_KERNEL
        text.append(line)
        room -= 1
    source = args.output.with_suffix(".ptx")
    source.write_text("\n".join([*text, "}\n"]))
    command = [args.ptxas, f"-arch={args.arch}", "-w", *args.option, source, "-o", args.output]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    rejected = {text[int(n) - 1] for n in re.findall(r"line (\d+); (?:error|fatal)", result.stderr)}
    if result.returncode and not rejected & {line for line, _ in lines}:
        errors = [line for line in result.stderr.splitlines() if "; info" not in line]
        sys.exit("\n".join([f"ptxas ended with {result.returncode} on {source}", *errors[:10]]))
    return rejected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arch")
    parser.add_argument("output", type=Path)
    parser.add_argument("--share", type=float, default=1, help="of the statements, drawn by seed")
    parser.add_argument("--option", action="append", default=[], help="for ptxas")
    parser.add_argument("--ptxas", default="ptxas")
    parser.add_argument("--ptx", default="9.0", help="the PTX version")
    args = parser.parse_args()

    table = (Path(__file__).parent / "Inputs" / "instructions.txt").read_text().splitlines()
    chance = random.Random(args.arch)
    lines: dict[str, bool] = {}
    for row in table:
        if row and not row.startswith("#"):
            for statement in combinations(row):
                # ptxas 13.0 takes these for sm_75, and writes words that nvdisasm rejects.
                if args.arch == "sm_75" and re.match(r"cvt.*satfinite", statement):
                    continue
                if chance.random() < args.share:
                    lines |= {instantiate(statement, mode): row[0] == "!" for mode in MODES}
    while rejected := assemble(list(lines.items()), args):
        lines = {line: is_alone for line, is_alone in lines.items() if line not in rejected}
    print(f"{args.arch}: compiled {len(lines)} statements")


if __name__ == "__main__":
    main()
