"""A conversion runs only on the shapes where it is faster. Here it loses on two elements."""

from pathlib import Path

from harness import MOCK, Case, needs_mock, write_conversion
from test_cache import CacheCase, family

TURNS = [{"C": "converted", "O": "original"}[each] for each in "COOCOCCO"]
SMALL, LARGE = "launch=2 ", "launch=8 "


@needs_mock
class Cached(CacheCase):
    entry = "steep"

    def setUp(self) -> None:
        super().setUp()
        self.launch("often")

    def test_each_shape_keeps_the_faster_and_the_next_run_knows(self) -> None:
        lines = self.launch((SMALL + LARGE) * 12)
        self.assertEqual(lines[0::2], TURNS + ["original"] * 4)
        self.assertEqual(lines[1::2], TURNS + ["converted"] * 4)
        self.assertReported("8  not replaced: it was timed against its conversion")
        self.assertReported("4  not replaced: its conversion is no faster on this shape")
        self.assertEqual(self.launch((SMALL + LARGE) * 3), ["original", "converted"] * 3)
        self.assertReported("1.74 times as fast")

    def test_a_close_race_goes_on_for_longer(self) -> None:
        lines = self.launch("launch=4 " * 40)
        self.assertEqual(lines[:32].count("original"), 16)
        self.assertEqual(lines[32:], ["converted"] * 8)

    def test_each_model_of_gpu_has_its_own_times(self) -> None:
        self.launch(SMALL * 9)
        self.assertEqual(
            self.launch(f"context=1 module={family()} function=scale {SMALL * 8}"), TURNS
        )

    def test_a_graph_goes_by_the_launches_before_it(self) -> None:
        # Its node has four elements, and no launch of that shape was timed.
        self.assertEqual(self.launch(SMALL * 9 + "graph=stream")[-1], "original")
        self.assertReported("1  not replaced: its conversion seems no faster")
        self.assertEqual(self.launch("launch=4 " * 6 + "graph=stream")[-1], "converted")

    def test_deterministic_mode_never_changes_a_shapes_kernel(self) -> None:
        mode = f"in={MOCK}/libtorch_cpu.so deterministic=on "
        self.assertEqual(self.launch(mode + SMALL * 10), ["converted"] * 10)
        self.assertEqual(len(set(self.launch(SMALL * 2 + mode + SMALL * 10)[2:])), 1)
        self.launch(SMALL * 9)
        self.assertEqual(self.launch(mode + SMALL * 3), ["original"] * 3)

    def test_require_and_check_take_every_conversion(self) -> None:
        self.launch(SMALL * 9)
        self.assertEqual(self.launch(SMALL * 3, "--require"), ["converted"] * 3)
        self.assertEqual(self.launch(SMALL * 3, "--check=1")[1:], ["converted"] * 2)

    def test_a_refused_launch_is_no_lap(self) -> None:
        self.assertEqual(self.launch("launch=9 " * 10), ["original"] * 10)
        self.assertReported("10  not replaced: guard 'short'")

    def test_times_that_were_cut_short_are_taken_again(self) -> None:
        self.launch(SMALL * 9)
        (times,) = self.cache.glob("*/*/*.times")
        times.write_text(times.read_text()[:-4] + "\n")
        self.assertEqual(self.launch(SMALL * 8), TURNS)


@needs_mock
class Folder(Case):
    def test_only_compare_changes_kernels_and_its_times_stay(self) -> None:
        write_conversion(self.conversion, "steep")
        steps = f"{self.load} {SMALL * 9}"
        self.assertEqual(self.use(steps), ["converted"] * 9)
        self.assertFalse(Path(f"{self.conversion}.times").exists())
        self.assertEqual(self.use(steps, "--compare"), [*TURNS, "original"])
        self.assertEqual(self.use(steps), ["original"] * 9)
        write_conversion(self.conversion, padding=8)
        self.assertEqual(self.use(steps, "--compare"), [*TURNS, "converted"])

    def test_compare_needs_a_choice(self) -> None:
        self.use("", "--compare", "--require", code=2)
        self.assertReported("--compare needs --use")
