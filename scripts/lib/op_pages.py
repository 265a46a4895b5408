"""op_pages.py MLIR_INCLUDE [--check]: writes docs/reference/ops from the dialects' definitions.

With --check it only says whether the pages are current. mlir-tblgen's own pages take some thirty
lines for each op, so this one reads TableGen's records and gives each op a row.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from figures import ROOT, Json, table

PAGES = ROOT / "docs/reference/ops"
NOTICE = "<!-- scripts/docs writes this page. Edit the definitions, and run it again. -->\n"
INSTRUCTION = re.compile(r'^op (\S+)\((.*?)\)([^"]*)"([^"]*)"', re.MULTILINE)


def cell(text: str) -> str:
    """One line, in which Markdown's signs outside code stand for themselves."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = (re.sub(r"[*<\[]", r"\\\g<0>", part) for part in parts[::2])
    return "`".join(parts).replace("|", r"\|")


def meaning(record: Json) -> str:
    summary = record["summary"][:1].upper() + record["summary"][1:]
    return cell(f"{summary}. {record['description']}")


def syntax(op: Json) -> str:
    if not op["assemblyFormat"]:
        return "custom"
    # The empty literal only removes a space.
    words = re.sub(r"attr-dict(-with-keyword)?|``|\^", "", op["assemblyFormat"])
    words = re.sub(r"qualified\((type\(\$\w+\))\)", r"\1", words).replace("`", "").strip()
    return cell(f"`{words}`") if words else ""


def records_of(file: Path, include: str) -> list[Json]:
    """Those that the file itself defines, in its order."""
    command = ["llvm-tblgen", "--dump-json", f"-I{include}", f"-I{ROOT}", str(file)]
    everything = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    by_line = []
    for name, record in everything.items():
        if not name.startswith("!") and not record["!anonymous"]:
            source, line = record["!locs"][0].split(":")
            if source == file.name:
                cases = [everything[case["def"]]["str"] for case in record.get("enumerants", [])]
                by_line.append((int(line), record | {"cases": cases}))
    return [record for _, record in sorted(by_line, key=lambda pair: pair[0])]


def section(file: Path, tables: Iterator[str]) -> str:
    body = "\n".join(tables)
    link = f"[`{file.name}`](../../../{file.relative_to(ROOT)})"
    return f"\n## {link}\n\n{body}" if body else ""


def definitions(file: Path, include: str) -> Iterator[str]:
    types, ops, enums = [], [], []
    dialect = file.parent.name
    for each in records_of(file, include):
        if "TypeDef" in each["!superclasses"]:
            name = f"{dialect}.{each['mnemonic']}" if each["mnemonic"] else each["typeName"]
            types.append([f"`!{name}`", meaning(each)])
        elif "Op" in each["!superclasses"]:
            ops.append([f"`{dialect}.{each['opName']}`", meaning(each), syntax(each)])
        elif each["cases"]:
            enums.append([each["className"], " ".join(f"`{case}`" for case in each["cases"])])
    if types:
        yield table(["Type", "Meaning"], types)
    if ops:
        yield table(["Op", "Meaning", "Syntax"], ops)
    if enums:
        yield table(["Enumeration", "Values"], enums)


def instructions(file: Path) -> Iterator[str]:
    rows = [
        [f"`sass.{name.lower()}`", cell(text), slots and f"`{slots}`", cell(properties)]
        for name, slots, properties, text in INSTRUCTION.findall(file.read_text())
    ]
    if rows:
        yield table(["Op", "Meaning", "Slots", "Properties"], rows)


def dialect_page(folder: Path, include: str) -> str:
    name = folder.name
    return (
        f"# Ops of the {name} dialect\n\n{NOTICE}\n"
        f"[The dialect's rationale](../../design/{name}-dialect.md) says what these are for. In "
        "the syntax,\n`$name` is an operand, attribute or region, and `( )?` is optional. Each "
        "heading links to the\ndefinitions, whose comments give the conventions of their ops.\n"
    ) + "".join(section(file, definitions(file, include)) for file in sorted(folder.glob("*.td")))


def instruction_page() -> str:
    files = sorted(ROOT.glob("lifter/isa/families/*.isa"))
    return (
        f"# Instructions of the sass dialect\n\n{NOTICE}\n"
        "[All instructions share one syntax](../sass-syntax.md), which names each operand by its "
        "slot. A slot is\nread, written (`>`) or both (`<>`). The properties give the control "
        "flow and the effects on memory,\nand `variable` means that the result needs a "
        "scoreboard.\n"
    ) + "".join(section(file, instructions(file)) for file in files)


def main() -> int:
    folders = {file.parent for file in ROOT.glob("dialects/*/*.td")}
    wanted = {PAGES / f"{each.name}.md": dialect_page(each, sys.argv[1]) for each in folders}
    wanted[PAGES / "instructions.md"] = instruction_page()
    present = {page: page.read_text() for page in PAGES.glob("*.md")}
    stale = sorted({page for page, _ in wanted.items() ^ present.items()})
    for page in stale:
        if "--check" in sys.argv:
            print(f"{page.relative_to(ROOT)} is out of date. Run scripts/docs.")
        elif page in wanted:
            page.write_text(wanted[page])
        else:
            page.unlink()
    return int("--check" in sys.argv and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
