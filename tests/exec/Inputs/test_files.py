"""resass-exec's folder, its command line, and how it starts and ends a program."""

import hashlib
import os
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from harness import Case, code_sha256, cubin, fatbin, keep, needs_mock, ptx, write_conversion


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def make_a_pipe(path):
    path.unlink()
    os.mkfifo(path)


DAMAGES = {
    "flipped": flip_a_byte,
    "truncated": lambda path: os.truncate(path, 100),
    "empty": lambda path: os.truncate(path, 0),
    "missing": Path.unlink,
    "pipe": make_a_pipe,
    "writable": lambda path: path.chmod(0o666),
}


@needs_mock
class Damage(Case):
    def assertOneWarningAndTheOriginal(self):
        client = f"exec-client proc {self.load} launch=4 launch=4"
        lines = self.run_exec("--use", self.folder, "sh", "-c", f"{client}; {client}")
        self.assertEqual(lines, ["original"] * 4)
        self.assertReported("warning:")

    def test_each_damage_to_each_file(self):
        for name, damage in DAMAGES.items():
            for suffix in ("", ".launch.json"):
                with self.subTest(damage=name, file=suffix):
                    for file in self.folder.iterdir():
                        file.unlink()
                    write_conversion(self.conversion)
                    damage(Path(f"{self.conversion}{suffix}"))
                    self.assertOneWarningAndTheOriginal()
                    self.assertEqual(self.use(f"{self.load} launch=4", "--require", code=2), [])

    def test_a_later_version(self):
        write_conversion(self.conversion, version=2)
        self.assertOneWarningAndTheOriginal()

    def test_a_cubin_without_the_sidecars_entry(self):
        write_conversion(self.conversion, entry="absent")
        self.assertOneWarningAndTheOriginal()

    def test_damage_while_the_program_runs(self):
        steps = [*self.load.split(), "launch=4", f"shell=echo >> {self.conversion}"]
        steps += [*self.load.split(), "launch=4"]
        lines = self.run_exec("--use", self.folder, "exec-client", "proc", *steps)
        self.assertEqual(lines, ["converted", "original"])
        self.assertReported("warning:")

    def test_the_interposers_own_sha256_at_each_length_of_the_last_block(self):
        for padding in range(64):
            write_conversion(self.folder / f"{padding}.cubin", padding=padding)
        self.assertEqual(self.use(f"{self.load} launch=4"), ["converted"])
        self.assertReported("warning:", times=0)

    def test_a_whole_conversion_beside_a_damaged_one(self):
        write_conversion(self.folder / "b.cubin")
        flip_a_byte(self.conversion)
        self.assertEqual(self.use(f"{self.load} launch=4"), ["converted"])


@needs_mock
class Trust(Case):
    def test_a_folder_that_all_can_write_to(self):
        for mode in (0o757, 0o1777):
            self.folder.chmod(mode)
            for option in ("--use", "--record"):
                self.assertEqual(self.run_exec(option, self.folder, "echo", "ran", code=2), [])
                self.assertReported("other users can write to")

    def test_a_folder_that_is_opened_up_later(self):
        script = f"chmod 777 {self.folder}; exec-client proc {self.load} launch=4"
        self.assertEqual(self.run_exec("--use", self.folder, "sh", "-c", script), ["original"])
        self.assertReported("other users can write to")

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a folder away")
    def test_other_owners_and_groups(self):
        for owner, group, mode, code in ((1, 0, 0o755, 2), (0, 1, 0o775, 2), (0, 1, 0o755, 0)):
            os.chown(self.folder, owner, group)
            self.folder.chmod(mode)
            self.run_exec("--use", self.folder, "true", code=code)


class Recording(Case):
    def test_images_and_shapes(self):
        both = fatbin((80, cubin("scale", arch="sm_80")), (90, cubin("scale")))
        steps = f"context=0 wrapper={both} kernel=scale launch=4 launch=4 launch=30 graph=stream"
        (kernel,) = self.record(steps)
        self.assertEqual(kernel["code_sha256"], code_sha256(cubin("scale"), "scale"))
        image = cubin("scale").read_bytes()
        self.assertEqual(kernel["image_sha256"], hashlib.sha256(image).hexdigest())
        self.assertEqual(
            (self.folder / f"images/{kernel['image_sha256']}.cubin").read_bytes(), image
        )
        shapes = [(s["block"][0], s["launches"], s["timed_launches"]) for s in kernel["shapes"]]
        self.assertEqual(shapes, [(5, 3, 2), (31, 1, 1)])
        self.assertReported("recorded 4 launches of 1 kernel")

    @needs_mock
    def test_kernels_are_sorted_by_time_and_runs_add_up(self):
        steps = f"{self.load} launch=4 module={cubin('other', edited=True)} function=other launch=6"
        self.record(steps)
        self.assertRegex(self.report, r"60.0% +0.060 +1 +1  other\n +40.0% +0.040 +1 +1  scale")
        kernels = self.record(f"{self.load} launch=4")
        times = [(kernel["symbol"], round(kernel["seconds"] * 1e6)) for kernel in kernels]
        self.assertEqual(times, [("scale", 80), ("other", 60)])

    @needs_mock
    def test_each_device_has_its_own_code(self):
        members = [(sm, cubin("scale", arch=f"sm_{sm}")) for sm in (80, 86, 90)]
        steps = f"library={fatbin(*members)} kernel=scale context=0 launch=4 context=2 launch=4"
        found = {kernel["code_sha256"] for kernel in self.record(steps)}
        self.assertEqual(found, {code_sha256(image, "scale") for _, image in members[::2]})

    def test_captures_contexts_and_forks_are_not_disturbed(self):
        (kernel,) = self.record(f"{self.load} stream launch=4 fork graph=beside launch=4 destroy")
        self.assertEqual(kernel["launches"], 5)

    @needs_mock
    def test_a_reset_takes_the_events_with_it(self):
        steps = f"context=0 library={cubin('scale')} kernel=scale"
        (kernel,) = self.record(f"{steps} launch=4 reset launch=4 reset=unseen launch=4")
        self.assertEqual(kernel["launches"], 3)
        self.assertEqual(self.use(f"{steps} launch=4 reset=unseen launch=4"), ["converted"] * 2)

    def test_shapes_are_limited(self):
        (kernel,) = self.record(self.load + "".join(f" launch={n}" for n in range(1, 41)))
        self.assertEqual(sum(shape["grid"] != [0, 0, 0] for shape in kernel["shapes"]), 32)
        self.assertEqual(kernel["launches"], 40)

    def test_ptx_has_no_image(self):
        (kernel,) = self.record(f"context=0 module={keep(ptx('a'), '.ptx')} function=a launch=4")
        self.assertNotIn("image_sha256", kernel)
        self.assertReported("No image of 1 kernel: it comes without machine code")

    def test_a_damaged_record_is_kept(self):
        (self.folder / "record.json").write_text("{")
        self.assertEqual(self.run_exec("--record", self.folder, "echo", "ran", code=2), [])
        self.assertEqual((self.folder / "record.json").read_text(), "{")


@needs_mock
class CommandLine(Case):
    def test_bad_usage(self):
        for arguments, message in (
            ("", "give a program"),
            ("--use DIR", "give a program"),
            ("--use", "take a folder"),
            ("--use -- true", "take a folder"),
            ("--use DIR --record DIR true", "only once"),
            ("--record DIR --check true", "need --use"),
            ("--use DIR --strict true", "go with none of"),
            ("--use DIR --cache DIR true", "no use for --cache"),
            ("--use DIR --require=all true", "only =conversions"),
            ("--show-cache true", "take only --cache"),
            ("--show-cache --clear-cache", "only once"),
            ("--use DIR --check=0 true", "positive number"),
            ("--use DIR --fast true", "no option --fast"),
            ("--use DIR/absent true", "No such file"),
            ("--use DIR/a.cubin true", "Not a directory"),
            ("--use DIR no-such-program", "can't run no-such-program"),
        ):
            self.run_exec(*arguments.replace("DIR", str(self.folder)).split(), code=2)
            self.assertReported(message)

    def test_an_empty_folder(self):
        self.assertEqual(self.run_exec("--use", self.scratch, "echo", "--help!"), ["--help!"])
        self.assertReported("holds no conversion")

    def test_the_program_ends_as_it_would(self):
        self.run_exec("--use", self.folder, "sh", "-c", "exit 7", code=7)
        self.run_exec("--use", self.folder, "sh", "-c", "kill -USR1 $$", code=-signal.SIGUSR1)
        self.assertReported("replaced 0 of 0")

    def test_signals_reach_the_program_and_nothing_is_left(self):
        script = "trap 'exit 5' TERM; echo ready; while :; do sleep 0.05; done"
        command = ["resass-exec", "--use", self.folder, "sh", "-c", script]
        env = {**os.environ, "TMPDIR": str(self.scratch)}
        with subprocess.Popen(command, env=env, stdout=-1, stderr=-1) as process:
            process.stdout.readline()
            process.terminate()
            self.assertEqual(process.wait(30), 5)
        self.assertEqual(list(self.scratch.iterdir()), [self.folder])

    def test_an_installation_whose_path_has_a_space(self):
        program = Path(shutil.which("resass-exec"))
        (folder := self.scratch / "my tools").mkdir()
        shutil.copy(program.parents[1] / "lib/libresass_exec.so", folder)
        lines = self.use(f"{self.load} launch=4", program=shutil.copy(program, folder))
        self.assertEqual(lines, ["converted"])
