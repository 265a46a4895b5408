"""Routes, without PyTorch. tests/exec/pytorch/routing.py tests PyTorch's own on a GPU."""

import shutil
import sys
from pathlib import Path

from harness import MOCK, Case, needs_mock
from test_cache import CacheCase, family

PACKAGE = Path(__file__).resolve().parents[3] / "python/resass"


@needs_mock
class Routes(CacheCase):
    """The conversion of `scale` loses to the default on two elements."""

    entry = "steep"

    def setUp(self) -> None:
        super().setUp()
        runtime = shutil.copy(f"{MOCK}/libtorch_cpu.so", self.scratch / "libcudart.so.13")
        self.script = [
            sys.executable,
            "-B",
            Path(__file__).with_name("routed.py"),
            runtime,
            family(),
        ]
        # A copy, so that it finds this test's resass-exec and not the checkout's.
        shutil.copytree(PACKAGE, self.scratch / "site/resass")
        self.env = {"PYTHONPATH": str(self.scratch / "site"), "RESASS_CACHE": str(self.cache)}

    def route(self, steps: str, *options: str) -> list[str]:
        command = [*options, "--", *self.script, *steps.split()]
        return self.run_exec(*command, program=self.program, env=self.env)

    def test_the_default_runs_until_there_is_a_conversion(self) -> None:
        self.assertEqual(self.route("scale:8:3", "--no-route")[0][0], "D")
        self.assertReported("PyTorch's default ran 1 shape of scale: its conversion wasn't ready")
        self.assertEqual(self.converted(), ["scale", "twin"])
        self.route("cousin:8:wait")
        self.assertRegex(self.report, r"Switched to its conversion [\d.]+ s into the run: cousin")

    def test_each_shape_keeps_the_faster_and_the_next_run_knows(self) -> None:
        self.route("scale:8:1")
        self.assertEqual(self.route("scale:8:12 scale:2:12"), ["CDDCDCCDCCCC", "CDDCDCCDDDDD"])
        self.assertEqual(self.route("scale:8:3 scale:2:3"), ["CCC", "DDD"])
        self.assertReported("3  replaced, in place of PyTorch's default  [scale]")
        self.assertReported("1.74 times as fast")
        self.assertReported("1 shape of scale: the conversion is no faster")
        self.assertEqual(self.route("scale:2:3", "--require"), ["CCC"])

    def test_what_stays_with_the_default_is_explained(self) -> None:
        self.route("scale:8:1 flash_dropout:8:1")
        lines = self.route("scale:1:2 scale:9:2 flash_dropout:8:2 failing:8:2")
        self.assertEqual(lines, ["DD"] * 4)
        for reason in ("it has one", "guard 'short'", "declined [dropout]", "the other kernel"):
            self.assertReported(f"1 shape of scale: {reason}")
        self.assertReported("replaced 0 of 8 launches")

    def test_a_route_that_only_costs_is_withdrawn(self) -> None:
        self.assertEqual(self.route("scale:1:400 scale:1:400"), ["D" * 400, "withdrawn"])
        self.assertReported("Routing of scale ended")
        self.env["MOCK_IS_BUSY"] = "1"
        self.assertEqual(self.route("scale:1:800"), ["D" * 800])

    def test_enabling_needs_no_wrapper(self) -> None:
        def run(step: str, code: int = 0) -> list[str]:
            env = self.env | {"PATH": f"{self.tools}:/usr/bin:/bin"}
            return self.run_exec(*self.script[1:], step, program=sys.executable, env=env, code=code)

        run("scale:8:1")
        self.assertEqual(run("scale:8:10"), ["CDDCDCCDCC"])
        self.assertReported("6  replaced, in place of PyTorch's default")
        run("late", code=1)
        self.assertReported("must come before the first use of CUDA")


class Startup(Case):
    def python(self, text: str, *options: str) -> list[str]:
        """With a PyTorch that has nothing, and another sitecustomize."""
        (self.scratch / "torch.py").write_text("version = 1")
        (self.scratch / "sitecustomize.py").write_text("print('own')")
        command = [f"--cache={self.scratch}/cache", *options, "--", sys.executable, "-Bc", text]
        return self.run_exec(*command, env={"PYTHONPATH": str(self.scratch)})

    def test_a_program_without_pytorch_sees_no_change(self) -> None:
        text = (
            "import sys, sitecustomize as own; print(own.__file__, sys.path, sorted(sys.modules))"
        )
        self.assertEqual(self.python(text), self.python(text, "--no-route"))

    def test_a_pytorch_that_cant_be_routed_still_loads(self) -> None:
        text = (
            "import importlib.util as u; u.find_spec('torch'); import torch; print(torch.version)"
        )
        self.assertEqual(self.python(text), ["own", "1"])
        self.assertReported("warning: attention isn't routed")
        self.python(text, "--no-route")
        self.assertReported("warning", times=0)
