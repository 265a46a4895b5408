"""Runs clang-tidy on every source of a build.

Nearly all of its time goes into MLIR's and the standard library's headers, so the sources of one
target are read as one translation unit. Their file-local names must therefore differ.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def groups(build: Path, wanted: list[str]) -> list[tuple[list[str], list[str]]]:
    """The compiler flags and the sources of each target."""
    found: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if not source.is_relative_to(ROOT) or source.is_relative_to(build):
            continue
        if source.suffix not in (".c", ".cpp"):
            continue
        if wanted and not any(part in str(source) for part in wanted):
            continue
        words = shlex.split(entry["command"])
        flags = [source.suffix, entry["output"].split(".dir/")[0]]
        for word, following in zip(words, words[1:], strict=False):
            if word == "-isystem":
                flags += [word, following]
            elif word.startswith(("-I", "-D", "-std=")):
                flags.append(word)
        found[tuple(flags)].append(str(source))
    return [(list(flags[2:]), sources) for flags, sources in found.items()]


def tidy(flags: list[str], sources: list[str]) -> str:
    """What clang-tidy objects to, or nothing."""
    with tempfile.NamedTemporaryFile("w", suffix=Path(sources[0]).suffix) as unit:
        unit.writelines(f'#include "{source}"\n' for source in sources)
        unit.flush()
        options = [
            f"--config-file={ROOT / '.clang-tidy'}",
            f"--header-filter=^{re.escape(str(ROOT))}/",
        ]
        command = ["clang-tidy", "--quiet", *options, unit.name, "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    return (result.stdout or result.stderr) if result.returncode else ""


def main() -> int:
    build, toolchain = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    target = "x86_64-conda-linux-gnu"
    # clang-tools comes without the compiler's own headers, such as stddef.h. GCC's serve.
    builtin = next((toolchain / "lib/gcc" / target).glob("*/include"))
    system = [
        f"--target={target}",
        f"--gcc-toolchain={toolchain}",
        f"--sysroot={toolchain / target / 'sysroot'}",
        f"-idirafter{builtin}",
    ]
    work = sorted(groups(build, sys.argv[3:]), key=lambda group: -len(group[1]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        complaints = "".join(pool.map(lambda group: tidy(group[0] + system, group[1]), work))
    sys.stdout.write(complaints)
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
