"""pack.py BUILD TOOLCHAIN DIR: writes the wheel into DIR, and prints its path."""

import base64
import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
NATIVE = {
    "resass": "static/resass-static",
    "resass-exec": "bin/resass-exec",
    "libresass_exec.so": "lib/libresass_exec.so",
    "libresass_runtime.so.1": "lib/libresass_runtime.so.1",
}
# The runtime enters Python's process, where this must not stand in for the system's library.
RENAMED = {"libcrypto.so.3": "libresass_crypto.so.3"}
# Those of the toolchain's packages whose code is inside the programs.
LINKED = ("cli11", "libarchive", "llvmdev", "mlir", "nlohmann_json")


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def copy_native(build: Path, toolchain: Path, folder: Path) -> set[Path]:
    """Copies the programs and the toolchain's libraries that they need, and returns the latter."""
    sources = {name: build / path for name, path in NATIVE.items()}
    waiting, libraries = list(sources), set()
    folder.mkdir()
    for name in waiting:
        file = shutil.copyfile(sources[name], folder / RENAMED.get(name, name))
        file.chmod(0o755)
        run("x86_64-conda-linux-gnu-strip", "--strip-unneeded", file)
        for needed in run("patchelf", "--print-needed", file).split():
            if needed not in sources and (library := toolchain / "lib" / needed).exists():
                sources[needed] = library
                libraries.add(library.resolve())
                waiting.append(needed)
            if needed in RENAMED:
                run("patchelf", "--replace-needed", needed, RENAMED[needed], file)
        if name in RENAMED:
            run("patchelf", "--set-soname", RENAMED[name], file)
        run("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", file)
    return libraries


def copy_licences(packages: list[dict[str, Any]], toolchain: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "LICENSE.txt", folder)
    for package in packages:
        own = folder / f"{package['name']}-{package['version']}"
        own.mkdir()
        # GCC's libraries install theirs, and the rest stay in the package cache.
        texts = [
            toolchain / file for file in package["files"] if file.startswith("share/licenses/")
        ]
        texts += Path(package["extracted_package_dir"], "info/licenses").rglob("*")
        if not (texts := [text for text in texts if text.is_file()]):
            sys.exit(f"error: {package['name']} has left the package cache; remove {toolchain}")
        for text in texts:
            shutil.copy(text, own)


def write_metadata(folder: Path, version: str, tag: str) -> None:
    (folder / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: resass\nVersion: {version}\n"
        "Summary: Rebuilds the GPU kernels of a program for Hopper, without their source\n"
        "License: Apache-2.0\nRequires-Python: >=3.11\n"
    )
    (folder / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: resass\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )
    (folder / "entry_points.txt").write_text(
        "[console_scripts]\nresass = resass.programs:resass\n"
        "resass-exec = resass.programs:resass_exec\n"
    )


def write_wheel(tree: Path, record: Path, wheel: Path) -> None:
    files = sorted(path for path in tree.rglob("*") if path.is_file())
    lines = [f"{record.relative_to(tree)},,\n"]
    for file in files:
        digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_bytes()).digest()).rstrip(b"=")
        lines.append(f"{file.relative_to(tree)},sha256={digest.decode()},{file.stat().st_size}\n")
    record.write_text("".join(lines))
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in (*files, record):
            archive.write(file, file.relative_to(tree))


def main(build: Path, toolchain: Path, output: Path) -> None:
    version = run(build / "bin/resass-exec", "--version").split()[1]
    packages = [json.loads(path.read_text()) for path in toolchain.glob("conda-meta/*.json")]
    (glibc,) = (each["version"] for each in packages if each["name"] == "sysroot_linux-64")
    tag = f"py3-none-manylinux_{glibc.replace('.', '_')}_x86_64"
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output) as scratch:
        tree = Path(scratch, "tree")
        skipped = shutil.ignore_patterns("__pycache__", "tuner")
        shutil.copytree(ROOT / "python/resass", tree / "resass", ignore=skipped)
        libraries = copy_native(build, toolchain, tree / "resass/native")
        for program in ("resass", "resass-exec"):
            # With no path into the toolchain left, it starts only if nothing is missing.
            run("env", "-i", tree / "resass/native" / program, "--version")
        files = {str(library.relative_to(toolchain)) for library in libraries}
        used = [each for each in packages if each["name"] in LINKED or files & set(each["files"])]
        about = tree / f"resass-{version}.dist-info"
        copy_licences(used, toolchain, about / "licenses")
        write_metadata(about, version, tag)
        name = f"resass-{version}-{tag}.whl"
        write_wheel(tree, about / "RECORD", Path(scratch, name))
        print(Path(scratch, name).replace(output / name))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
