"""Compares the decoder with nvdisasm, which cuobjdump runs for its listings.

Each command prints its counts and the first few differences, and exits with 1 if there are any.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

UNKNOWN = "(unknown)"
NOP = (0x000FE2 << 104 | 0x7918).to_bytes(16, "little")
BATCH = 100_000
# What nvdisasm can print, and no CUDA or PTX statement that we tried gives.
UNDESCRIBED_ON_TURING = "PRIVATE ZD U PAUSE PAUSE_QUIET DRAIN MMIO"
UNDESCRIBED_ON_BLACKWELL = """IMUL IADD XOR X FDV DXY COUNTED A0TX WAKEUP NOT_TID0 F16x2 U4x2 S4x2
    QFAULT RML2 UAI ULL ULC ULB UAOFFI UMS HDRUNPACK BF16 RELU"""


def resass_words(*args: object, stdin: bytes = b"") -> bytes:
    command = ["resass-words", *map(str, args)]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def number_of(arch: str) -> int:
    return int(arch.strip("sm_af"))


def split_words(code: bytes) -> list[bytes]:
    return [code[at : at + 16] for at in range(0, len(code), 16)]


def ours(arch: str, words: list[bytes], command: str = "print") -> list[str]:
    return resass_words(command, arch, stdin=b"".join(words)).decode().splitlines()


def theirs(arch: str, words: list[bytes]) -> list[str]:
    """nvdisasm prints nothing if any word is illegal, so it runs again with NOPs in their place."""
    illegal: set[int] = set()
    while True:
        with tempfile.NamedTemporaryFile() as file:
            file.write(b"".join(NOP if i in illegal else word for i, word in enumerate(words)))
            file.flush()
            command = ["nvdisasm", "-ndf", "-b", arch.replace("sm_", "SM"), file.name]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode == 0:
            break
        named = {int(at, 16) // 16 for at in re.findall(r"at address (0x\w+)", result.stderr)}
        if named <= illegal:
            raise RuntimeError(result.stderr[:1000])
        illegal |= named
    texts = [UNKNOWN] * len(words)
    for address, text in re.findall(r"^\s+/\*(\w+)\*/\s+(.*;)", result.stdout, re.MULTILINE):
        index = int(address, 16) // 16
        if index not in illegal and "INVALID" not in text and "???" not in text:
            texts[index] = text
    return texts


def describe(word: bytes, our_text: str, their_text: str) -> str:
    return f"{word[::-1].hex()}\n    resass:   {our_text}\n    nvdisasm: {their_text}"


def report(summary: str, differences: list[str]) -> bool:
    print(f"{summary}, {len(differences):,} differ", *differences[:8], sep="\n  ", flush=True)
    return not differences


def compare_batch(job: tuple[str, bytes]) -> list[str]:
    arch, words = job[0], split_words(job[1])
    rows = zip(words, ours(arch, words), theirs(arch, words), strict=True)
    return [describe(*row) for row in rows if row[1] != row[2] or row[1] == UNKNOWN]


def compare_files(args: argparse.Namespace) -> bool:
    """Every distinct word of the files prints as nvdisasm's text and encodes to itself."""
    is_equal = True
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool,
    ):
        for line in resass_words("distinct", folder, *args.files).decode().splitlines():
            arch, images, instructions, distinct = line.split()
            code = (Path(folder) / arch).read_bytes()
            if args.sample and args.sample < int(distinct):
                chosen = random.Random(arch).sample(range(0, len(code), 16), args.sample)
                code = b"".join(code[at : at + 16] for at in chosen)
            jobs = [(arch, code[at : at + 16 * BATCH]) for at in range(0, len(code), 16 * BATCH)]
            is_equal &= report(
                f"{arch}: {int(images):,} images, {int(instructions):,} instructions, "
                f"{int(distinct):,} distinct words, {len(code) // 16:,} compared",
                [difference for batch in pool.map(compare_batch, jobs) for difference in batch],
            )
    return is_equal


def compare_fields(args: argparse.Namespace) -> bool:
    """Random words of each form, and the same with a few bits flipped.

    What we decode must be spelled as nvdisasm spells it. What only nvdisasm decodes, because it
    ignores bits, must have no modifier that the description lacks.
    """
    chance = random.Random(args.seed)
    words = split_words(resass_words("sample", args.arch, args.seed, args.count))
    for word in list(words):
        number = int.from_bytes(word, "little")
        for bits in (range(9, 105), range(54, 92), range(72, 91)):
            number ^= 1 << chance.choice(bits)
            words.append(number.to_bytes(16, "little"))
    lines = map(str.split, resass_words("modifiers", args.arch).decode().splitlines())
    known = {line[0]: {*line[1:], "MOV", "SHL", "IADD"} for line in lines}
    undescribed = set(UNDESCRIBED_ON_TURING.split()) if number_of(args.arch) < 80 else set()
    if number_of(args.arch) >= 100:
        undescribed = set(UNDESCRIBED_ON_BLACKWELL.split())

    differences, decoded = [], 0
    for at in range(0, len(words), BATCH):
        batch = words[at : at + BATCH]
        for row in zip(batch, ours(args.arch, batch), theirs(args.arch, batch), strict=True):
            _, our_text, their_text = row
            decoded += our_text != UNKNOWN
            name, *modifiers = re.sub(r"^@\S+ ", "", their_text).split()[0].split(".")
            is_covered = our_text == UNKNOWN and (
                name in undescribed or known.get(name, set()) | undescribed >= set(modifiers)
            )
            if our_text != their_text and not is_covered:
                differences.append(describe(*row))
    return report(f"{args.arch}: {len(words):,} words, {decoded:,} decoded", differences)


def life_ranges(cubin: Path) -> dict[bytes, tuple[str, set[str]]]:
    """Each word's text, and its registers as `resass-words registers` names them."""
    command = ["nvdisasm", "-c", "-hex", "-plr", "-lrm", "narrow", cubin]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    prefixes = {"GPR": "R", "PRED": "P", "UGPR": "UR", "UPRED": "UP"}
    found: dict[bytes, tuple[str, set[str]]] = {}
    files: list[str] = []
    starts: list[int] = []
    first_half = None
    for line in listing.splitlines():
        code, _, table = line.partition("// |")
        columns = table.split("|")[:-1]
        if "GPR" in table:
            files = [prefixes[column.strip()] for column in columns]
        elif "#" in table:
            starts = [column.index("#") + 2 for column in columns]
        elif match := re.match(r"\s+/\*\w+\*/\s+(.*;).*0x(\w{16})", code):
            first_half = match
        elif first_half and (high := re.match(r"\s+/\* 0x(\w{16})", code)):
            marks = {
                f"{use}{file}{mark.start()}"
                for file, start, column in zip(files, starts, columns, strict=True)
                for mark in re.finditer(r"[v^x]", column[start:])
                for use in mark[0].replace("x", "v^")
            }
            found[bytes.fromhex(high[1] + first_half[2])[::-1]] = first_half[1], marks
    return found


def compare_registers(args: argparse.Namespace) -> bool:
    """The registers that each instruction reads and writes are those in nvdisasm's life ranges."""
    found = life_ranges(args.cubin)
    differences = []
    shown: Counter[str] = Counter()
    for (word, (text, marks)), line in zip(
        found.items(), ours(args.arch, list(found), "registers"), strict=True
    ):
        # The life ranges leave out barriers, the reserved UR2 of sm_87, and UR79.
        our_marks = {mark for mark in line.split() if mark[1] != "B"}
        our_marks -= {"vUR2", "^UR2", "vUR79", "^UR79"} - marks
        # From sm_100 on they give a texture's operands one register each, though code uses more.
        if number_of(args.arch) >= 100 and re.search(r"\b(TEX|TLD4?|TXD)\b", text):
            our_marks &= marks
        # nvdisasm marks LDGSTS's predicate as written too, nothing for PR and UPR, and for a call
        # or return what the calling convention passes.
        if "LDGSTS" in text:
            marks = {mark for mark in marks if not mark.startswith("^P")}
        if our_marks != marks and not re.search(r"\b(CALL|RET|U?PR)\b", text):
            name = re.sub(r"^@\S+ ", "", text).split()[0]
            shown[name] += 1
            only = [" ".join(sorted(a - b)) for a, b in ((our_marks, marks), (marks, our_marks))]
            differences.append((shown[name], f"{text} {describe(word, *only)}"))
    return report(f"{args.arch}: {len(found):,} words", [text for _, text in sorted(differences)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)

    files = commands.add_parser("files", help=compare_files.__doc__)
    files.add_argument("files", nargs="+")
    files.add_argument("--sample", type=int, help="this many words of each architecture, by seed")
    files.set_defaults(run=compare_files)

    fields = commands.add_parser("fields", help=compare_fields.__doc__)
    fields.add_argument("arch")
    fields.add_argument("--count", type=int, default=2, help="words of each form")
    fields.add_argument("--seed", type=int, default=1)
    fields.set_defaults(run=compare_fields)

    registers = commands.add_parser("registers", help=compare_registers.__doc__)
    registers.add_argument("arch")
    registers.add_argument("cubin", type=Path)
    registers.set_defaults(run=compare_registers)

    args = parser.parse_args()
    return 0 if args.run(args) else 1


if __name__ == "__main__":
    sys.exit(main())
