"""`resass-exec -- PROGRAM`: conversions are made in the background, and kept in the cache."""

import functools
import os
import shutil
import signal
import subprocess
import time
import unittest
from collections.abc import Callable
from pathlib import Path

from harness import (
    KERNEL,
    MOCK,
    Case,
    assembled,
    code_sha256,
    cubin,
    keep,
    needs_mock,
    ptx,
    tabled_pair,
    write_conversion,
)

# `twin` differs from `scale` in a bound, and the others in their arithmetic too.
FAMILY = {
    "scale": (0, ""),
    "twin": (1, ""),
    "cousin": (0, "ex2.approx.ftz.f32 x, x;"),
    "flash_dropout": (0, "add.f32 x, x, 1.0;"),
    "plain": (0, "fma.rn.f32 x, x, x, 1.0;"),
}


@functools.cache
def family() -> Path:
    kernels = (KERNEL.format(name=n, factor=3.0, more=m, extra=e) for n, (m, e) in FAMILY.items())
    return assembled(keep(ptx() + "".join(kernels), ".ptx"), "sm_90")


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def is_running(process: int) -> bool:
    try:
        return Path(f"/proc/{process}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


class CacheCase(Case):
    """`self.tools` has resass-exec, and beside it a stand-in for the converter."""

    entry = "fast"

    def setUp(self) -> None:
        super().setUp()
        self.cache, self.tools = self.scratch / "cache", self.scratch / "bin"
        for name in ("scale", "twin", "cousin"):
            (ready := self.tools / "ready" / name).mkdir(parents=True)
            write_conversion(ready / "kernel.cubin", self.entry, code_sha256(family(), name))
        built = Path(shutil.which("resass-exec") or "")
        self.program = shutil.copy(built, self.tools)
        (self.tools / "libresass_exec.so").symlink_to(built.parents[1] / "lib/libresass_exec.so")
        shutil.copy(Path(__file__).with_name("converter.sh"), self.tools / "resass")
        self.hold = self.tools / "hold"

    def arguments(self, steps: str, *options: str) -> list[str]:
        client = f"exec-client proc warps context=0 module={family()} function=scale".split()
        return [f"--cache={self.cache}", *options, "--", *client, *steps.split()]

    def launch(self, steps: str, *options: str, code: int = 0, **env: str) -> list[str]:
        arguments = self.arguments(steps, *options)
        return self.run_exec(*arguments, program=self.program, code=code, env=env)

    def start(self, steps: str, *options: str) -> "subprocess.Popen[str]":
        # lit ignores SIGINT, which resass-exec would then do too.
        command = ["env", "--default-signal", self.program, *self.arguments(steps, *options)]
        env = {**os.environ, "LD_LIBRARY_PATH": MOCK or ""}
        process = subprocess.Popen(command, env=env, text=True, stdout=-1, stderr=-1)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def calls(self) -> list[list[str]]:
        """Of the converter: its process, its parent, the kernel, and then its arguments."""
        path = self.tools / "calls"
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    def converted(self) -> list[str]:
        return [call[2] for call in self.calls()]

    def entries(self) -> list[Path]:
        return sorted(self.cache.glob("*/*"))


@needs_mock
class FirstUse(CacheCase):
    def test_a_run_switches_and_the_next_starts_converted(self) -> None:
        self.assertEqual(self.launch("launch=4 until=never"), ["original", "converted"])
        self.assertRegex(self.report, r"Switched to its conversion [\d.]+ s into .*: scale")
        self.assertIn("--threads=32x1", self.calls()[0])
        self.assertEqual(self.launch("launch=4 graph=stream", "--require"), ["converted"] * 2)
        self.assertReported("Switched", times=0)

    def test_a_short_run_ends_with_the_conversion_and_its_siblings(self) -> None:
        self.assertEqual(self.launch("often"), ["original"])
        self.assertReported("the next run starts with it")
        lines = self.launch("launch=4 function=twin launch=4 function=cousin launch=4")
        self.assertEqual(lines, ["converted", "converted", "original"])
        self.assertReported("left alone: it took too little time  [cousin]")
        self.assertEqual(self.converted(), ["scale", "twin"])

    def test_what_goes_into_a_graph_counts_as_taking_time(self) -> None:
        self.assertEqual(self.launch("function=cousin graph=stream"), ["original"])
        self.assertEqual(self.launch("function=cousin graph=stream"), ["converted"])

    def test_kernels_that_cant_gain_are_not_tried(self) -> None:
        ampere = cubin("scale", arch="sm_80")
        self.launch(f"function=plain often context=2 module={ampere} function=scale often")
        self.assertReported("it keeps no tiles in shared memory  [plain]")
        self.assertReported("the GPU is not Hopper  [scale]")
        self.assertFalse(self.calls() or self.cache.exists())

    def test_a_decline_is_kept(self) -> None:
        for _ in range(2):
            self.assertEqual(self.launch("function=flash_dropout often"), ["original"])
            self.assertReported("left alone: declined [dropout]: random numbers reach a product")
            self.assertReported("Without dropout")
        self.assertEqual(self.converted(), ["flash_dropout"])

    def test_options_and_builds_have_entries_of_their_own(self) -> None:
        self.launch("function=cousin often")
        self.assertEqual(self.launch("function=cousin often", "--strict"), ["original"])
        self.assertIn("--strict", self.calls()[-1])
        self.assertEqual(self.launch("function=cousin launch=4", RESASS_PTXAS="a"), ["original"])
        with (self.tools / "resass").open("a") as converter:
            converter.write("# A later build.\n")
        self.assertEqual(self.launch("function=cousin launch=4"), ["original"])

    def test_the_same_instructions_with_other_constants_are_another_kernel(self) -> None:
        image, other, _ = tabled_pair(self.scratch)
        for each in (image, other, image):
            self.launch(f"module={each} function=tabled often")
        self.assertEqual(self.converted(), ["tabled"] * 2)

    def test_deterministic_mode_takes_only_what_was_there_at_the_start(self) -> None:
        mode = f"in={MOCK}/libtorch_cpu.so deterministic=on"
        process = self.start(f"{mode} until={self.scratch}/stop function=twin launch=4")
        wait_for(lambda: len(list(self.cache.glob("*/*x1/entry.json"))) == 2)
        (self.scratch / "stop").touch()
        output, self.report = process.communicate(timeout=30)
        self.assertEqual(output.split(), ["original"] * 2)
        self.assertReported("left alone: PyTorch's deterministic mode is on", times=2)
        self.assertEqual(self.launch(f"{mode} launch=4"), ["converted"])
        off = f"{mode} deterministic=off function=cousin until=never"
        self.assertEqual(self.launch(off), ["converted"])

    def test_a_warm_start_with_the_real_converter_is_quick(self) -> None:
        (self.tools / "resass").unlink()
        (self.tools / "resass").symlink_to(shutil.which("resass") or "")
        self.launch("often")
        self.assertReported("left alone: declined [not-attention]")
        # What it would have left, had the kernel been attention.
        (entry,) = self.entries()
        shutil.copytree(self.tools / "ready/scale", entry, dirs_exist_ok=True)
        (entry / "entry.json").write_text('{"title": "scale", "problem": ""}')
        seconds = []
        for _ in range(3):
            start = time.monotonic()
            self.assertEqual(self.launch("launch=4"), ["converted"])
            seconds.append(time.monotonic() - start)
        self.assertLess(min(seconds), 0.5)


@needs_mock
class Interruptions(CacheCase):
    def test_eight_processes_of_which_one_is_killed(self) -> None:
        self.hold.touch()
        processes = [self.start("until=never") for _ in range(8)]
        wait_for(self.calls)
        converter, victim = map(int, self.calls()[0][:2])
        os.kill(victim, signal.SIGKILL)
        wait_for(lambda: not is_running(converter) and len(self.calls()) == 2)
        self.hold.unlink()
        for process in processes:
            output, self.report = process.communicate(timeout=30)
            ending = (-signal.SIGKILL, "") if process.pid == victim else (0, "converted\n")
            self.assertEqual((process.returncode, output), ending)
            self.assertReported("warning", times=0)
        self.assertEqual(self.converted(), ["scale", "scale", "twin"])
        self.assertEqual([entry.suffix for entry in self.entries()], ["", ""])
        self.assertEqual(self.launch("launch=4 function=twin launch=4"), ["converted"] * 2)

    def test_a_run_that_is_cut_short_leaves_nothing(self) -> None:
        self.hold.touch()
        for options, number in ((["--no-wait"], 0), ([], signal.SIGTERM), ([], signal.SIGINT)):
            (stop := self.scratch / "stop").unlink(missing_ok=True)
            (self.tools / "calls").unlink(missing_ok=True)
            process = self.start(f"until={stop}", *options)
            wait_for(self.calls)
            stop.touch()
            if number and process.stderr:
                self.assertIn("finishing 1 conversion", process.stderr.readline())
                process.send_signal(number)
            _, self.report = process.communicate(timeout=30)
            self.assertEqual(process.returncode, 0)
            self.assertReported("the run ended before its conversion")
            self.assertFalse(is_running(int(self.calls()[0][0])) or self.entries())

    def test_a_damaged_entry_is_made_again(self) -> None:
        self.launch("function=cousin often")
        (entry,) = self.entries()
        for damage in (
            lambda: os.truncate(entry / "kernel.cubin", 100),
            lambda: os.truncate(entry / "entry.json", 0),
            lambda: (entry / "kernel.cubin").chmod(0o666),
            lambda: shutil.copytree(self.tools / "ready/scale", entry, dirs_exist_ok=True),
        ):
            damage()
            lines = self.launch("function=cousin launch=4 until=never")
            self.assertEqual(lines, ["original", "converted"])


@needs_mock
class NoRoom(CacheCase):
    steps = "often function=cousin often"

    def assertOneWarning(self, lines: list[str], cause: str) -> None:
        self.assertEqual(lines, ["original"] * 2)
        self.assertReported("warning:")
        self.assertReported(cause)

    def launch_after(self, mounts: str, steps: str) -> list[str]:
        """In a namespace, where the mounts hold for root too, and end with the run."""
        if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
            raise unittest.SkipTest("this system gives no namespace for mounts")
        script = f'{mounts} && TMPDIR={self.cache} exec "$@"'
        command = ["-rm", "sh", "-c", script, "sh", self.program, *self.arguments(steps)]
        return self.run_exec(*command, program="unshare")

    def test_a_cache_that_cant_be_made(self) -> None:
        self.cache = self.conversion / "cache"
        self.assertOneWarning(self.launch(self.steps), "Not a directory")

    def test_a_converter_that_fails_is_tried_in_the_next_run(self) -> None:
        (self.tools / "complaint").write_text("resass: error: can't write: No space left\n")
        self.assertOneWarning(self.launch(self.steps), "No space left")
        self.assertEqual(self.entries(), [])
        (self.tools / "complaint").unlink()
        self.assertEqual(self.launch("until=never"), ["converted"])

    def test_a_full_disk(self) -> None:
        self.cache.mkdir(0o755)
        mount = f"mount -t tmpfs -o size=4k,mode=755 none {self.cache}"
        lines = self.launch_after(f"{mount} && echo > {self.cache}/other", self.steps)
        self.assertOneWarning(lines, "No space left on device")

    def test_a_read_only_cache_serves_what_it_has(self) -> None:
        self.launch("function=cousin often")
        mount = f"mount --bind -o ro {self.cache} {self.cache}"
        lines = self.launch_after(mount, "often function=twin often function=cousin often")
        self.assertEqual(lines.pop(), "converted")
        self.assertOneWarning(lines, "Read-only file system")


@needs_mock
class Upkeep(CacheCase):
    def manage(self, option: str) -> str:
        return "\n".join(self.run_exec("--cache", self.cache, option))

    def test_showing_and_clearing(self) -> None:
        self.assertIn("holds 0 entries in 0.0 of at most 4096.0 MiB", self.manage("--show-cache"))
        self.launch("often function=flash_dropout often")
        shown = self.manage("--show-cache")
        for line in ("3 entries", "converted  [twin]", "declined [dropout]  [flash_dropout]"):
            self.assertIn(line, shown)
        (others := self.cache / "resass-notes/a").mkdir(parents=True)
        self.manage("--clear-cache")
        self.assertEqual(sorted(self.cache.rglob("*")), [others.parent, others])

    def test_the_entry_that_was_used_longest_ago_goes_first(self) -> None:
        for name in ("scale", "twin", "cousin"):
            code = code_sha256(family(), name)
            write_conversion(self.tools / f"ready/{name}/kernel.cubin", code=code, padding=400_000)
        self.launch("often", RESASS_CACHE_LIMIT="1M")
        for entry in self.entries():
            os.utime(entry, (0, 0))
        self.launch("function=twin launch=4 function=cousin often", RESASS_CACHE_LIMIT="1M")
        lines = self.launch("launch=4 function=twin launch=4 function=cousin launch=4")
        self.assertEqual(lines, ["original", "converted", "converted"])

    def test_bad_settings(self) -> None:
        self.launch("launch=4", code=2, RESASS_CACHE_LIMIT="much")
        self.assertReported("RESASS_CACHE_LIMIT takes a size")
        (self.tools / "resass").unlink()
        self.launch("launch=4", code=2)
        self.assertReported("without it, see --record and --use")
