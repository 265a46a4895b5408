"""What the report says of a run, and what `--require` makes of it. The mock's clock is exact."""

import shutil

from harness import MOCK, cubin, needs_mock
from test_cache import CacheCase, family


@needs_mock
class Report(CacheCase):
    def test_time_share_and_gain(self) -> None:
        for steps in ("often", "often", "often function=plain often"):
            self.launch(steps)
        self.assertReported("replaced 150 of 300 launches, with 33.3% of about 18.000 ms")
        self.assertRegex(
            self.report, r"66.7% +12.000 +150  left alone.*\n +33.3% +6.000 +150  repl"
        )
        self.assertReported("2.00 times as fast as what they replaced")
        self.assertReported("saved 6.000 ms, or 25.0% of the GPU's time")

    def test_the_gain_of_a_folder_comes_from_its_record(self) -> None:
        self.use(f"{self.load} launch=4")
        self.assertReported("The gain is unknown")
        self.record(f"{self.load} launch=4")
        self.use(f"{self.load} launch=4 launch=2 launch=2")
        self.assertReported("2.00 times as fast")
        self.assertReported("It covers 50% of their time")

    def test_the_smaller_kernels_are_counted_together(self) -> None:
        names = [f"k{i}" for i in range(14)]
        steps = "".join(f" function={name} launch={i + 1}" for i, name in enumerate(names))
        self.use(f"context=0 module={cubin(*names, edited=True)}{steps}")
        self.assertRegex(
            self.report, r"\[k4\]\n.* 0.100 +4  left alone: no conversion  \[4 kernels"
        )

    def test_the_instances_of_a_template_are_told_apart(self) -> None:
        flags = [(0, 0), (1, 0), (1, 1)]
        names = [f"_Z6kernelI{'Li12345E' * 12}Lb{a}E{'Li12345E' * 12}Lb{b}EEvv" for a, b in flags]
        steps = "".join(f" function={name} launch=4" for name in names)
        self.use(f"context=0 module={cubin(*names, edited=True)}{steps}")
        for ending in ("..false...]", "..true...false...]", "..true...true...]"):
            self.assertReported(f"12345.{ending}")

    def test_require_fails_for_attention_that_took_time(self) -> None:
        self.launch("often")
        self.launch("often function=plain often function=flash_dropout launch=4", "--require")
        steps = "often function=flash_dropout often"
        self.assertEqual(self.launch(steps, "--require", code=1), ["converted", "original"])
        self.assertReported("--require: attention ran unconverted: flash_dropout")
        self.launch(steps, "--require=conversions")

    def test_closed_attention_gets_advice(self) -> None:
        closed = shutil.copy(f"{MOCK}/libtorch_cpu.so", self.scratch / "libcudnn.so.9")
        self.launch(f"in={closed} its-own={family()} function=flash_dropout often")
        self.assertReported("Only PyTorch's scaled_dot_product_attention is routed")
