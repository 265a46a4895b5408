"""Kernels, conversions and runs for the tests of resass-exec.

The tests use the mock driver in $MOCK_DRIVER, or else a real one and a Hopper GPU.
"""

import functools
import hashlib
import json
import os
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

MOCK = os.environ.get("MOCK_DRIVER")
needs_mock = unittest.skipUnless(MOCK, "it needs the mock's devices or clock")
images = tempfile.TemporaryDirectory()

# out[i] = factor * in[i], for i below count + more. MockCuda.cpp knows them by name.
KERNEL = """
.visible .entry {name}(.param .u64 out, .param .u64 in, .param .u32 count) {{
  .reg .b32 i, n; .reg .b64 at, from, to; .reg .f32 x; .reg .pred beyond;
  mov.u32 i, %tid.x; ld.param.u32 n, [count]; add.s32 n, n, {more};
  setp.ge.s32 beyond, i, n; @beyond ret;
  mul.wide.u32 at, i, 4; ld.param.u64 from, [in]; ld.param.u64 to, [out];
  add.u64 from, from, at; add.u64 to, to, at;
  ld.global.f32 x, [from]; {extra} mul.f32 x, x, {factor}; st.global.f32 [to], x;
}}
"""
BEHAVIOURS = {"fast": (2.0001, 0), "wrong": (3.0, 0), "overrun": (2.0, 1), "lazy": (2.0, -1)}
# By the mock's clock, it is slower than `scale` below four elements.
BEHAVIOURS["steep"] = BEHAVIOURS["fast"]


def ptx(*names, extra=""):
    text = ".version 8.0\n.target sm_80\n.address_size 64\n"
    for name in names:
        factor, more = BEHAVIOURS.get(name, (2.0, 0))
        text += KERNEL.format(name=name, factor=factor, more=more, extra=extra)
    return text


def keep(text, suffix):
    path = Path(images.name, hashlib.sha256(text.encode()).hexdigest()).with_suffix(suffix)
    path.write_text(text)
    return path


def assembled(source, arch):
    path = source.with_suffix(f".{arch}.cubin")
    subprocess.run(["ptxas", "-arch", arch, source, "-o", path], check=True)
    return path


@functools.cache
def cubin(*names, arch="sm_90", edited=False):
    """An edited kernel gives the same results with other code."""
    return assembled(keep(ptx(*names, extra="abs.f32 x, x;" * edited), ".ptx"), arch)


@functools.cache
def fatbin(*members, options=()):
    """Each member is an architecture's number and a cubin or PTX."""
    path = keep(repr((members, options)), ".fatbin")
    kinds = {".cubin": "elf", ".ptx": "ptx"}
    parts = [f"--image3=kind={kinds[file.suffix]},sm={sm},file={file}" for sm, file in members]
    subprocess.run(["fatbinary", f"--create={path}", *options, *parts], check=True)
    return path


def tabled_pair(folder):
    """Two builds of `tabled` that differ only in its constants, and the hash of the first's."""
    jump = "ways: .branchtargets a, b, c; brx.idx i, ways; a: abs.f32 x, x; b: neg.f32 x, x; c:"
    image = assembled(keep(ptx("tabled", extra=jump), ".ptx"), "sm_90")
    start, size = find_section(image, ".nv.constant2.tabled")
    data = bytearray(image.read_bytes())
    constants = hashlib.sha256(data[start : start + size]).hexdigest()
    data[start] ^= 16
    (other := folder / "other.cubin").write_bytes(data)
    return image, other, constants


def find_section(path: Path, name: str) -> tuple[int, int]:
    """Its start and its size."""
    data = Path(path).read_bytes()
    table, count, names = struct.unpack_from("<Q12xHH", data, 40)
    sections = [struct.unpack_from("<I20xQQ", data, table + 64 * i) for i in range(count)]
    for title, start, size in sections:
        if data.startswith(f"{name}\0".encode(), sections[names][1] + title):
            return start, size
    raise KeyError(name)


def code_sha256(path, name):
    start, size = find_section(path, f".text.{name}")
    return hashlib.sha256(Path(path).read_bytes()[start : start + size]).hexdigest()


def sealed(document):
    compact = json.dumps(document, separators=(",", ":"))
    return {**document, "checksum": hashlib.sha256(compact.encode()).hexdigest()}


def write_conversion(path, entry="fast", code=None, version=1, padding=0, **original):
    """A conversion of `scale` that serves up to eight elements."""
    path.write_bytes(cubin(*BEHAVIOURS).read_bytes() + bytes(padding))
    cubin_sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    code = code or code_sha256(cubin("scale"), "scale")
    places = [(0, 8, "tensor"), (8, 8, "tensor"), (16, 4, "integer")]
    launch = dict(symbol=entry, when="true", grid=["1"] * 3, block=[32, 1, 1], programmatic=False)
    launch["dynamic_shared_bytes"] = 0
    launch["parameters"] = [dict(kind="original_bytes", offset=o, size=n) for o, n, _ in places]
    sidecar = dict(format="resass-launch", version=version, cubin_sha256=cubin_sha256, values=[])
    sidecar["original"] = dict(image_sha256=code, symbol="scale", code_sha256=code, param_bytes=20)
    sidecar["original"] |= original
    sidecar["guards"] = [dict(name="short", text="count <= 8", condition="sle(param.i32(16), 8)")]
    Path(f"{path}.launch.json").write_text(json.dumps(sealed({**sidecar, "entries": [launch]})))

    # The number of rows also depends on a word in memory: the input's first, which is 1.0.
    view = dict(role="output", type="f32", pointer=0, width=1, start="param.i64(0)", columns="1")
    view |= dict(stride="4:i64", least_index="0")
    view |= dict(rows="select(eq(param.i32(40), 1065353216), param.i32(16), 0)")
    arguments = dict(param_bytes=20, block=[32, 1, 1], row_axis=0, block_rows=32, values=[])
    arguments["parameters"] = [dict(offset=o, bytes=n, kind=kind) for o, n, kind in places]
    arguments["words"] = [dict(address="param.i64(8)", enabled="true", otherwise="0")]
    arguments |= dict(first_key="0", end_key="0", views=[view])
    receipt = dict(format="resass-receipt", version=1, arguments=sealed(arguments))
    receipt |= dict(input=dict(code_sha256=code), output=dict(cubin_sha256=cubin_sha256))
    Path(f"{path}.receipt.json").write_text(json.dumps(receipt))


class Case(unittest.TestCase):
    """`self.folder` starts with a conversion, and `self.load` are the steps up to its original."""

    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder = self.scratch / "kernels"
        self.folder.mkdir(0o755)
        self.conversion = self.folder / "a.cubin"
        write_conversion(self.conversion)
        self.load = f"context=0 module={cubin('scale')} function=scale"

    def run_exec(self, *arguments, code=0, program="resass-exec", env=None):
        """Returns the lines of standard output, and keeps standard error in `self.report`."""
        env = {**os.environ, **({"LD_LIBRARY_PATH": MOCK} if MOCK else {}), **(env or {})}
        command = [program, *map(str, arguments)]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
        self.report = done.stderr
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done.stdout.splitlines()

    def use(self, steps, *options, route="proc", **more):
        client = ["exec-client", route, *steps.split()]
        return self.run_exec("--use", self.folder, *options, "--", *client, **more)

    def record(self, steps, **more):
        self.run_exec("--record", self.folder, "--", "exec-client", "proc", *steps.split(), **more)
        return json.loads((self.folder / "record.json").read_text())["kernels"]

    def assertReported(self, pattern, times=1):
        lines = [line for line in self.report.splitlines() if pattern in line]
        self.assertEqual(len(lines), times, self.report)
