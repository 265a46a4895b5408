"""`resass-exec --use`: which launches are replaced."""

import json
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import (
    MOCK,
    Case,
    code_sha256,
    cubin,
    fatbin,
    keep,
    needs_mock,
    ptx,
    sealed,
    tabled_pair,
    write_conversion,
)


class Matching(Case):
    def test_each_way_to_reach_the_driver(self):
        for route in ("link", "dlsym", "proc"):
            steps = f"{self.load} launch=4 with=extra with=config graph=per-thread"
            self.assertEqual(self.use(steps, "--require", route=route), ["converted"] * 4, route)
            self.assertReported("replaced 4 of 4 launches")

    def test_each_way_to_load_code(self):
        both = (80, cubin("scale", arch="sm_80")), (90, cubin("scale"))
        zstd = fatbin(*both, options=("--compress-all", "--compress-mode=size"))
        lz4 = fatbin(*both, options=("--compress-all", "--compress-mode=speed"))
        ways = [
            f"file={cubin('scale')} function=scale",
            f"module={fatbin(*both)} function=scale",
            f"file={lz4} function=scale",
            f"library={cubin('scale')} kernel=scale",
            f"library={cubin('scale')} first-kernel",
            f"wrapper={zstd} kernel=scale",
            f"wrapper={zstd} kernel=scale function-of-kernel",
            f"wrapper={lz4} module-of-library function=scale",
        ]
        steps = "context=0 " + " ".join(f"{way} launch=4" for way in ways)
        self.assertEqual(self.use(steps), ["converted"] * len(ways))

    def test_code_matches_under_any_name_and_in_any_image(self):
        steps = f"context=0 module={cubin('lazy', 'renamed')} function=renamed launch=4"
        self.assertEqual(self.use(steps), ["converted"])

    def test_other_code_under_the_same_name_is_stale(self):
        steps = f"context=0 module={cubin('scale', edited=True)} function=scale launch=4 launch=4"
        self.assertEqual(self.use(steps), ["original"] * 2)
        self.assertReported("a.cubin is stale")
        self.assertEqual(self.use(steps, "--require", code=9), ["error 800"])

    def test_a_handle_that_is_used_again_has_new_code(self):
        other = f"module={cubin('other', edited=True)} function=other"
        again = f"module={cubin('scale')} function=scale"
        steps = f"{self.load} launch=4 unload {other} launch=4 unload {again} launch=4"
        self.assertEqual(self.use(steps, "--require"), ["converted", "original", "converted"])
        self.assertReported("1  left alone: no conversion  [other]")

    def test_what_the_driver_compiles_is_left_alone(self):
        source = keep(ptx("other"), ".ptx")
        old = fatbin((80, cubin("other", arch="sm_80")), (80, source))
        ways = (f"module={image} function=other launch=4" for image in (source, old))
        self.assertEqual(self.use("context=0 " + " ".join(ways)), ["original"] * 2)
        self.assertReported("2  left alone: it comes without machine code for sm_90")

    def test_two_candidates_in_a_fatbin(self):
        image = fatbin((90, cubin("scale")), ("90a", cubin("scale", arch="sm_90a", edited=True)))
        self.assertEqual(
            self.use(f"context=0 module={image} function=scale launch=4"), ["original"]
        )
        self.assertReported("its fatbin has different kernels of this name")

    @unittest.skipIf(MOCK, "the CUDA runtime needs a real driver")
    def test_static_cuda_runtime(self):
        program = self.scratch / "program"
        source = Path(__file__).with_name("static_runtime.cu")
        for options in ([], ["--default-stream=per-thread"]):
            subprocess.run(["nvcc", "-arch=sm_90", *options, source, "-o", program], check=True)
            self.run_exec("--record", self.folder, "--", program)
            write_conversion(self.conversion, code=self.record("")[0]["code_sha256"])
            for loading in ("LAZY", "EAGER"):
                env = {"CUDA_MODULE_LOADING": loading}
                lines = self.run_exec("--use", self.folder, "--require", program, env=env)
                self.assertEqual(lines, ["2.0001"] * 2)


class Fallbacks(Case):
    def test_a_guard(self):
        lines = self.use(f"{self.load} launch=8 launch=9 launch=10 launch=8")
        self.assertEqual(lines, ["converted", "original", "original", "converted"])
        self.assertReported("2  not replaced: guard 'short' does not hold: count <= 8  [scale]")

    def test_launches_that_ask_for_more(self):
        steps = f"{self.load} with=cluster with=priority with=cooperative"
        self.assertEqual(self.use(steps), ["original"] * 3)
        for reason in ("has clusters", "has an attribute", "is cooperative"):
            self.assertReported(reason)

    def test_a_function_that_asks_for_clusters(self):
        steps = f"{self.load} with=pair needs-cluster=2 with=pair edit=priority"
        self.assertEqual(self.use(steps), ["converted", "original", "original"])
        self.assertReported("2  not replaced: the launch has clusters")

    @unittest.skipIf(MOCK, "the mock doesn't read a cubin's attributes")
    def test_the_same_code_with_cluster_dims(self):
        text = ptx("scale").replace("sm_80", "sm_90")
        source = keep(text.replace("count) {", "count) .reqnctapercluster 2 {"), ".ptx")
        image = self.scratch / "clustered.cubin"
        subprocess.run(["ptxas", "-arch=sm_90", source, "-o", image], check=True)
        write_conversion(self.conversion, code=code_sha256(image, "scale"))
        self.assertEqual(self.use(f"context=0 file={image} function=scale with=pair"), ["original"])
        self.assertReported("not replaced: the launch has clusters")

    @needs_mock
    def test_the_same_instructions_with_other_constants(self):
        image, other, constants = tabled_pair(self.scratch)
        code = code_sha256(image, "tabled")
        write_conversion(self.conversion, code=code, constants_sha256=constants)
        for each, ran in ((image, "converted"), (other, "original")):
            self.assertEqual(self.use(f"context=0 module={each} function=tabled launch=4"), [ran])

    @needs_mock
    def test_a_driver_that_is_too_old(self):
        lines = self.use(f"{self.load} launch=4", env={"MOCK_OLD_DRIVER": "1"})
        self.assertEqual(lines, ["original"])
        self.assertReported("driver is too old: it supports CUDA 12.4, and the cubin needs 13.0")

    @needs_mock
    def test_a_launch_that_the_driver_rejects(self):
        write_conversion(self.conversion, entry="unlaunchable")
        self.assertEqual(self.use(f"{self.load} launch=4"), ["original"])
        self.assertReported("not replaced: cuLaunchKernelEx failed")

    def test_require_fails_the_launch(self):
        lines = self.use(f"{self.load} launch=4 launch=9", "--require", code=9)
        self.assertEqual(lines, ["converted", "error 800"])
        self.assertReported("error: a launch fails under --require: guard 'short'")

    def test_require_fails_a_program_that_carries_on(self):
        script = f"exec-client proc {self.load} launch=4 launch=9; true"
        self.run_exec("--use", self.folder, "--require", "sh", "-c", script, code=1)

    def test_require_fails_a_run_that_replaces_nothing(self):
        steps = f"context=0 module={cubin('other', edited=True)} function=other launch=4"
        self.assertEqual(self.use(steps, "--require", code=1), ["original"])
        self.assertReported("no launch was replaced")


class Settings(Case):
    def test_contexts_come_and_go(self):
        steps = f"context=0 library={cubin('scale')} kernel=scale launch=4"
        steps += " destroy context=0 launch=4 context=0 launch=4"
        self.assertEqual(self.use(steps), ["converted"] * 3)

    def test_handles_end_with_their_context(self):
        # The new module has the old one's address, and other code under the same name.
        again = f"unseen-module={cubin('scale', edited=True)} function=scale launch=4"
        for end in ("destroy context=0", "reset", "reset=unseen")[: 3 if MOCK else 1]:
            lines = self.use(f"{self.load} launch=4 {end} {again}")
            self.assertEqual(lines, ["converted", "original"], end)
        lines = self.use(f"{self.load} launch=4 destroy {self.load} launch=4", "--require")
        self.assertEqual(lines, ["converted"] * 2)

    def test_a_kernel_runs_in_its_streams_context(self):
        steps = f"context=0 stream context=0 library={cubin('scale')} kernel=scale launch=4"
        self.assertEqual(self.use(steps), ["converted"])

    @needs_mock
    def test_devices(self):
        steps = f"library={cubin('scale')} kernel=scale"
        steps += "".join(f" context={device} launch=4" for device in range(3))
        self.assertEqual(self.use(steps), ["converted", "converted", "original"])
        self.assertReported("the GPU is not Hopper")

    def test_child_processes_count_however_they_end(self):
        client = f"exec-client proc {self.load} launch=4"
        script = f"cd /; {client} fork launch=4 & {client} vanish; wait"
        lines = self.run_exec("--use", self.folder, "sh", "-c", script)
        self.assertEqual(lines, ["converted"] * 3)
        self.assertReported("replaced 3 of 3 launches")

    def test_threads(self):
        lines = self.use(f"{self.load} threads={cubin('scale')}")
        self.assertEqual(lines, ["converted/original"] * 8)
        self.assertReported("replaced 400 of 800 launches")

    @needs_mock
    def test_threads_under_thread_sanitizer(self):
        program = shutil.copy(shutil.which("resass-exec"), self.scratch)
        shutil.copy(Path(MOCK).parent / "tsan/libresass_exec.so", self.scratch)
        client = ["exec-client-tsan", "proc", *self.load.split(), f"threads={cubin('scale')}"]
        for options, report in (
            (["--use", self.folder], "replaced 400 of 800"),
            (["--use", self.folder, "--check=40"], "replaced 360 of 800"),
            (["--record", self.folder], "recorded 800 launches"),
        ):
            self.run_exec(*options, *client, "destroy", program=program)
            self.assertReported(report)
            self.assertReported("ThreadSanitizer", times=0)

    def test_dlsym_still_knows_its_caller(self):
        # Only a lookup that starts behind the program finds the interposer's own function.
        lines = self.use("next=cuLibraryLoadFromFile next=nothing")
        self.assertEqual(lines[0], "found")
        self.assertRegex(lines[1], "exec-client: undefined symbol: nothing")

    def test_the_cost_of_a_launch_that_is_left_alone(self):
        steps = f"context=0 module={cubin('other', edited=True)} function=other time=4"
        without, _, _, with_it, *_ = self.use(steps)[0].split()
        self.assertLess(int(with_it) - int(without), 1000)
        self.assertReported("40100  left alone")


class Checks(Case):
    def test_the_first_launches_of_each_shape_keep_the_originals_result(self):
        steps = f"{self.load} launch=4 launch=4 launch=4 launch=5 launch=9"
        lines = self.use(steps, "--check")
        self.assertEqual(lines, ["original", "original", "converted", "original", "original"])
        self.assertReported("3  checked, and both agree")
        self.assertEqual(self.use(steps, "--check=1")[:2], ["original", "converted"])

    def test_a_difference_stops_the_conversion_and_harms_nothing(self):
        for entry, finding in (
            ("wrong", "the output at p0 has 3 in place of 2, in row 0"),
            ("lazy", "nan in place of 2, in row 3"),
            ("overrun", "it writes beside the output at p0"),
        ):
            write_conversion(self.conversion, entry)
            lines = self.use(f"{self.load} launch=4 launch=4", "--check=1", code=1)
            self.assertEqual(lines, ["original"] * 2)
            self.assertReported(finding)
            self.assertReported("1  not replaced: its conversion failed a check")

    def test_a_capture_is_neither_checked_nor_disturbed(self):
        self.assertEqual(self.use(f"{self.load} stream graph=beside", "--check"), ["converted"])
        self.assertReported("2  checked, and both agree")
        self.assertReported("1  replaced, but not checked: it is in a graph")

    def without_rows(self, entry, element="f32"):
        """As for a product or a weighted sum."""
        write_conversion(self.conversion, entry)
        outputs = sealed(dict(pointers=[dict(offset=0, type=element)], has_bf16=False))
        path = Path(f"{self.conversion}.receipt.json")
        changes = {"arguments": None, "outputs": outputs}
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    def test_without_rows_whole_allocations_are_compared(self):
        self.without_rows("fast")
        lines = self.use(f"{self.load} launch=4 launch=4 launch=5", "--check=1")
        self.assertEqual(lines, ["original", "converted", "original"])
        self.assertReported("2  checked, and both agree")
        for entry, element, finding in (
            ("wrong", "f32", "3 in place of 2, at byte 0"),
            ("lazy", "f32", "0 in place of 2, at byte 12"),
            ("overrun", "f32", "2 in place of 0, at byte 16"),
            ("fast", "integer", "in place of 0, at byte 0"),
        ):
            self.without_rows(entry, element)
            self.assertEqual(self.use(f"{self.load} launch=4", "--check", code=1), ["original"])
            self.assertReported(finding)

    @needs_mock
    def test_memory_that_is_mapped_in_pieces(self):
        self.without_rows("fast")
        lines = self.use(f"{self.load} launch=4", "--check", env={"MOCK_MAPS_PIECES": "1"})
        self.assertEqual(lines, ["original"])
        self.assertReported("the launch couldn't be checked: an output's memory is mapped")

    def test_a_conversion_whose_outputs_are_unknown(self):
        path = Path(f"{self.conversion}.receipt.json")
        path.write_text(json.dumps(json.loads(path.read_text()) | {"arguments": None}))
        self.assertEqual(self.use(f"{self.load} launch=4", "--check"), ["original"])
        self.assertReported("1  not replaced: --check needs a receipt that says where the outputs")

    def test_a_damaged_receipt(self):
        receipt = Path(f"{self.conversion}.receipt.json")
        receipt.write_text(receipt.read_text().replace("4:i64", "2:i64"))
        self.assertEqual(self.use(f"{self.load} launch=4", "--check"), ["original"])
        self.assertReported("receipt.json: its checksum is wrong")
        self.assertEqual(self.use(f"{self.load} launch=4"), ["converted"])
