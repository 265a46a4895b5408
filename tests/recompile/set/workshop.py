"""Runs resass and nvcc, and keeps what they make in one folder."""

import functools
import hashlib
import json
import re
import subprocess
import sys
from pathlib import Path

from launches import Launch

HERE = Path(__file__).parent
# nvcc's flag for each way to build our own kernels.
BUILDS = {"plain": "", "separate": "-rdc=true", "debug": "-G"}


def fail(message):
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)


def run(*command, timeout=None):
    """The exit code and the output. The code is None if time ran out."""
    try:
        done = subprocess.run(
            [str(word) for word in command],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        return None, f"no result after {timeout} s"
    return done.returncode, done.stdout.strip()


def require(*command):
    code, text = run(*command)
    if code != 0:
        fail(f"{' '.join(map(str, command))}\n{text}")
    return text


class Workshop:
    def __init__(self, options):
        self.folder, self.inputs, self.timeout = options.work, options.inputs, options.timeout
        self.resass = options.resass
        self.source, self.target, self.build = options.source, options.target, options.build
        self.kernels = functools.cache(self._kernels)

    @functools.cached_property
    def version(self):
        return hashlib.sha256(self.resass.read_bytes()).hexdigest()[:16]

    def path(self, *parts):
        path = self.folder.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def library(self, source):
        return self.inputs / f"{source}.so"

    def _kernels(self, source, arch):
        if arch == "sm_75":  # The corpus has none.
            return []
        listing = require(self.resass, "list", self.library(source), "--arch", arch, "--json")
        return json.loads(listing)["kernels"]

    def compiled(self, source: Path, arch: str, build: str) -> Path:
        cubin = self.path(arch + BUILDS[build], f"{source.stem}.cubin")
        if not cubin.exists() or cubin.stat().st_mtime < source.stat().st_mtime:
            flags = BUILDS[build].split()
            require("nvcc", "-std=c++20", "-cubin", f"-arch={arch}", *flags, source, "-o", cubin)
            if build == "separate":
                require("nvlink", f"-arch={arch}", cubin, "-o", cubin.with_suffix(".linked"))
                cubin.with_suffix(".linked").replace(cubin)
        return cubin

    def has(self, launch: Launch) -> bool:
        """Whether the launch's kernel was built for the source architecture in the chosen way."""
        source = HERE / f"{launch.source}.cu"
        if source.exists():
            cubin = self.compiled(source, self.source, self.build)
            return f".text.{launch.kernel}\0".encode() in cubin.read_bytes()
        kernels = self.kernels(launch.source, self.source) if self.build == "plain" else []
        return any(re.search(launch.kernel, kernel["name"]) for kernel in kernels)

    def reorders_products(self, launch):
        """sm_75 has shorter products, whose sums are rounded more often."""
        cubin, symbol = self.original(launch)
        return self.target == "sm_75" and "HMMA" in require(
            self.resass, "disasm", cubin, "-k", symbol
        )

    def original(self, launch: Launch) -> tuple[Path, str]:
        return self.locate(launch, self.source, self.build)

    def locate(self, launch: Launch, arch: str, build: str = "plain") -> tuple[Path, str]:
        """The cubin that holds a launch's kernel as built for `arch`, and the kernel's symbol."""
        source = HERE / f"{launch.source}.cu"
        if source.exists():
            return self.compiled(source, arch, build), launch.kernel
        found = [
            k for k in self.kernels(launch.source, arch) if re.search(launch.kernel, k["name"])
        ]
        if len(names := {kernel["name"] for kernel in found}) != 1:
            fail(f"{len(names)} kernels for {arch} match {launch.kernel}")
        # Where several images hold a copy, any will do.
        kernel = found[-1]
        cubin = self.path(arch, f"{launch.source}-{kernel['image']}.cubin")
        if not cubin.exists():
            library = self.library(launch.source)
            require(self.resass, "extract", library, "--image", kernel["image"], "-o", cubin)
        return cubin, kernel["name"]

    def recompile(self, file, symbol, cubin, *selection):
        """The cause and the message if it fails, and otherwise None."""
        cubin.unlink(missing_ok=True)
        command = [
            self.resass,
            "recompile",
            file,
            "--kernel",
            symbol,
            "--arch",
            self.source,
            *selection,
        ]
        code, text = run(*command, "--target", self.target, "-o", cubin, timeout=self.timeout)
        if code == 0:
            return None
        declined = re.search(r"declined \[(.*?)\]", text)
        return (declined[1] if declined else "timeout" if code is None else f"exit {code}"), text
