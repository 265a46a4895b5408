"""The kernels of closed libraries are timed, but not read unless the user asks."""

import json
import shutil

from harness import MOCK, cubin, fatbin, needs_mock
from test_cache import CacheCase, family


@needs_mock
class Closed(CacheCase):
    def setUp(self) -> None:
        super().setUp()
        self.closed = shutil.copy(f"{MOCK}/libtorch_cpu.so", self.scratch / "libcudnn_ops.so.9")

    def test_they_are_not_converted(self) -> None:
        for way in ("its-own", "its-built"):
            steps = f"in={self.closed} {way}={family()} function=scale often"
            self.assertEqual(self.launch(steps), ["original"])
            self.assertReported("left alone: it belongs to the closed library libcudnn_ops")
        self.assertEqual(self.calls(), [])
        self.launch(steps, "--read-closed")
        self.assertEqual(self.launch(steps, "--read-closed"), ["converted"])
        self.assertEqual(self.launch(steps), ["original"])
        open_steps = f"in={MOCK}/libtorch_cpu.so its-built={family()} function=scale launch=4"
        self.assertEqual(self.launch(open_steps), ["converted"])

    def test_a_recording_has_their_times_and_no_image(self) -> None:
        steps = f"context=0 in={self.closed} its-own={family()} function=scale launch=4"
        (kernel,) = self.record(steps)
        self.assertEqual(kernel["problem"], "it belongs to the closed library libcudnn_ops")
        self.assertGreater(kernel["seconds"], 0)
        self.assertEqual(list((self.folder / "images").iterdir()), [])
        self.run_exec("convert", "--all", self.folder, "-o", self.folder, program="resass", code=2)
        listing = self.run_exec("list", self.folder, program="resass")
        self.assertIn("scale (it belongs to the closed library", listing[1])
        self.run_exec("explain", self.folder, program="resass", code=2)
        self.assertReported("can't be read: it belongs to the closed library")
        client = ["exec-client", "proc", *steps.split()]
        self.run_exec("--record", self.folder, "--read-closed", "--", *client)
        kernels = json.loads((self.folder / "record.json").read_text())["kernels"]
        self.assertEqual(sum("image_sha256" in kernel for kernel in kernels), 1)

    def test_a_folders_conversion_needs_the_option_too(self) -> None:
        steps = f"context=0 in={self.closed} its-own={cubin('scale')} function=scale launch=4"
        self.assertEqual(self.use(steps), ["original"])
        self.assertReported("not replaced: it belongs to the closed library")
        self.assertEqual(self.use(steps, "--read-closed"), ["converted"])

    def test_they_are_not_ported(self) -> None:
        steps = f"in={self.closed} its-own={fatbin((80, cubin('scale', arch='sm_80')))}"
        self.assertEqual(self.launch(steps, MOCK_SHOWS_LOADS="1"), ["loaded 90", "loaded 80"])
        self.assertEqual(self.calls(), [])
