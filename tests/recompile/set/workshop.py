"""Runs resass and nvcc, and keeps what they make in one folder."""

import functools
import hashlib
import json
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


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
        listing = require(self.resass, "list", self.library(source), "--arch", arch, "--json")
        return json.loads(listing)["kernels"]

    def locate(self, launch, arch):
        """The cubin that holds a launch's kernel as built for `arch`, and the kernel's symbol."""
        source = HERE / f"{launch.source}.cu"
        if source.exists():
            cubin = self.path(arch, f"{launch.source}.cubin")
            if not cubin.exists() or cubin.stat().st_mtime < source.stat().st_mtime:
                require("nvcc", "-std=c++20", "-cubin", f"-arch={arch}", source, "-o", cubin)
            return cubin, launch.kernel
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
            "sm_80",
            *selection,
        ]
        code, text = run(*command, "--target", "sm_90", "-o", cubin, timeout=self.timeout)
        if code == 0:
            return None
        declined = re.search(r"declined \[(.*?)\]", text)
        return (declined[1] if declined else "timeout" if code is None else f"exit {code}"), text
