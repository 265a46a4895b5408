"""Runs clang-tidy on every source of a build.

Nearly all of its time goes into parsing MLIR's and the standard library's headers, so the sources
of one target are read as one translation unit, as in a unity build. Their file-local names must
therefore differ.
"""

import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Unit:
    # Each is one or two words. They are the union over the sources, in their order.
    flags: dict[tuple[str, ...], None] = field(default_factory=dict)
    sources: list[Path] = field(default_factory=list)


def own_sources(file: Path, build: Path) -> list[Path]:
    """The project's sources behind a file that the build compiles."""
    files = [file]
    if file.parent.name == "Unity":
        files = [Path(name) for name in re.findall(r'#include "(.*)"', file.read_text())]
    return [
        source
        for source in map(Path.resolve, files)
        if source.is_relative_to(ROOT)
        and not source.is_relative_to(build)
        and source.suffix in (".c", ".cpp")
    ]


def units(build: Path, wanted: list[str]) -> list[Unit]:
    found: dict[tuple[str, str], Unit] = defaultdict(Unit)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        for source in own_sources(Path(entry["file"]), build):
            if wanted and not any(part in str(source) for part in wanted):
                continue
            unit = found[entry["output"].split(".dir/")[0], source.suffix]
            unit.sources.append(source)
            for word, following in itertools.pairwise(shlex.split(entry["command"])):
                if word == "-isystem":
                    unit.flags[word, following] = None
                elif word.startswith(("-I", "-D", "-std=")):
                    unit.flags[word,] = None
    return list(found.values())


def tidy(unit: Unit, system: list[str]) -> str:
    """What clang-tidy objects to, or nothing."""
    with tempfile.NamedTemporaryFile("w", suffix=unit.sources[0].suffix) as file:
        file.writelines(f'#include "{source}"\n' for source in unit.sources)
        file.flush()
        options = [
            f"--config-file={ROOT / '.clang-tidy'}",
            f"--header-filter=^{re.escape(str(ROOT))}/",
        ]
        flags = [*itertools.chain(*unit.flags), *system]
        command = ["clang-tidy-22", "--quiet", *options, file.name, "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    return (result.stdout or result.stderr) if result.returncode else ""


def main() -> int:
    build, toolchain = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    target = "x86_64-conda-linux-gnu"
    system = [
        f"--target={target}",
        f"--gcc-toolchain={toolchain}",
        f"--sysroot={toolchain / target / 'sysroot'}",
    ]
    work = sorted(units(build, sys.argv[3:]), key=lambda unit: -len(unit.sources))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        complaints = "".join(pool.map(lambda unit: tidy(unit, system), work))
    sys.stdout.write(complaints)
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
