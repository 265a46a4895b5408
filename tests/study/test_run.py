import csv
import signal

from resass.study.journal import lock

from support import KERNEL, Case, contents, finished, prepared, run_on_mock, study, summary_of


def verdicts(folder):
    return {gate: each["status"] for gate, each in summary_of(folder)["gates"].items()}


class ResultsTest(Case):
    def test_the_summary_has_the_mocks_figures(self):
        summary = summary_of(finished())
        found = {(c["mode"], c["contender"], c["against"]): c for c in summary["comparisons"]}
        ours = found["graph", "converted", "original"]
        self.assertAlmostEqual(ours["geomean"], 512**0.5 / 2, 2)
        self.assertAlmostEqual(ours["worst"][0]["speedup"], 128**0.5 / 2, 2)
        self.assertEqual(ours["worst"][0]["cell"], f"{KERNEL} b1 h2 n128")
        self.assertAlmostEqual(found["both", "converted", "best"]["geomean"], 512**0.5 / 4, 2)
        self.assertEqual(found["both", "converted", "best"]["cells"], 6)
        stream = found["stream", "converted", "cudnn"]
        self.assertEqual(stream["host_bound"], 1)
        self.assertAlmostEqual(stream["geomean_without_host_bound"], 1024**0.5 / 4, 2)
        self.assertAlmostEqual(summary["contenders"]["cudnn"]["median_spread"], 0.5 / 1.1, 3)
        self.assertEqual(summary["contenders"]["fa3"], {"cells": {"absent": 6}})
        self.assertEqual(set(verdicts(finished()).values()), {"passed"})

    def test_the_table_has_every_process_mean_and_no_formula(self):
        rows = list(csv.DictReader((finished() / "timings.csv").read_text().splitlines()))
        self.assertEqual(len(rows), 6 * 4 * 3)
        wanted = {"length": "512", "mode": "graph", "contender": "original"}
        means = [float(row["mean_us"]) for row in rows if wanted.items() <= row.items()]
        self.assertEqual(means, [512, 563.2, 768])
        self.assertEqual((rows[0]["grid"], rows[0]["ran"]), ("'=1+1 <b>", "'@<i>original"))

    def test_the_report_shows_names_as_text_and_needs_no_other_file(self):
        page = (finished() / "report.html").read_text()
        for markup in ("<script", "<b>", "<i>", "<H100>", " src=", " href="):
            self.assertNotIn(markup, page + (finished() / "speedup.svg").read_text())
        for text in (
            "&lt;script&gt;alert(1)",
            "=1+1 &lt;b&gt;",
            "TFLOP/s: ",
            "<td>fa3</td><td>absent",
        ):
            self.assertIn(text, page)

    def test_report_writes_the_same_again(self):
        folder = self.copy(finished())
        (folder / "report.html").unlink()
        self.assertExits(study("report", folder, "--cells"), 0, "563.20 (45.5%)")
        self.assertEqual(contents(folder), contents(finished()))


class RunTest(Case):
    def setUp(self):
        super().setUp()
        self.out = self.scratch / "out"

    def test_a_killed_run_resumes(self):
        self.assertExits(run_on_mock(self.out, kill=[1, 2]), -signal.SIGKILL)
        self.assertExits(study("check", self.out), 1, "interrupted")
        with (self.out / "records.jsonl").open("a") as records:
            records.write('{"kind":"measurement","sha')
        self.assertExits(study("report", self.out), 0, "Incomplete: 4 of 9")
        self.assertEqual(verdicts(self.out)["accuracy"], "not run")

        self.assertExits(run_on_mock(self.out, exclusive=True), 0)
        self.assertExits(run_on_mock(self.out, crash=[0, 1]), 0)
        steps = (self.scratch / "out.log").read_text().splitlines()
        self.assertEqual(steps, [f"{s} {p}" for p in (1, 2, 3) for s in (0, 1, 2)])
        self.assertEqual(summary_of(self.out), summary_of(finished()))
        self.assertExits(study("check", self.out), 0)

    def test_shards_merge_into_the_whole(self):
        shards = [self.scratch / name for name in "ab"]
        for index, shard in enumerate(shards, 1):
            self.assertExits(run_on_mock(shard, "--shard", f"{index}/2"), 0, "Incomplete")
        self.assertExits(study("merge", *shards, "-o", self.out), 0)
        self.assertEqual(contents(self.out)["timings.csv"], contents(finished())["timings.csv"])
        self.assertEqual(summary_of(self.out), summary_of(finished()))
        self.assertExits(study("check", self.out), 0)
        self.assertExits(study("merge", *shards, "-o", self.out), 2, "isn't empty")
        self.assertExits(run_on_mock(self.out, "--shard", "0/2"), 2, "from 1 to N")

    def test_unlike_runs_are_not_mixed(self):
        first, again, other = (self.scratch / name for name in "abc")
        run_on_mock(first, "--shard", "1/3", tools=False)
        run_on_mock(again, "--shard", "1/3", tools=False, seed=1)
        run_on_mock(other, "--shard", "2/3", tools=False, gpu="Other")
        self.assertExits(study("merge", first, again, "-o", self.out), 2, "both measured")
        self.assertExits(study("merge", first, other, "-o", self.out), 2, "different GPUs")
        self.assertExits(run_on_mock(other), 2, "was begun on Other")
        with lock(first):
            self.assertExits(run_on_mock(first), 2, "another run is writing")

    def test_an_altered_kernel_is_not_run(self):
        folder = self.copy(prepared())
        (folder / f"kernels/converted/{KERNEL}.cubin").write_bytes(b"")
        self.assertExits(run_on_mock(self.out, folder=folder), 1, f"{KERNEL}.cubin: altered")
        self.assertFalse(self.out.exists())

    def test_an_inaccurate_cell_fails_and_has_no_time(self):
        self.assertExits(run_on_mock(self.out, wrong=[2, 3]), 1, "n2048: inaccurate")
        summary = summary_of(self.out)
        self.assertEqual(summary["contenders"]["converted"]["cells"], {"inaccurate": 2, "timed": 4})
        self.assertEqual(summary["comparisons"][0]["cells"], 2)

    def test_a_shared_gpu_is_reported(self):
        # Each of our own processes leaves when it is done, so only the last finds a stranger.
        self.assertExits(run_on_mock(self.out, users=2), 0, "GPU open in 3 of the measurements")

    def test_hard_data_counts_for_accuracy(self):
        self.assertExits(run_on_mock(self.out, stress={"lse": 0.5}), 1, "on outliers: log-sum-exp")

    def test_a_crash_or_a_hang_costs_one_cell(self):
        done = run_on_mock(self.out, "--timeout", 3, crash=[0, 1], hang=[1, 3], tools=False)
        self.assertExits(done, 1, "illegal address in PREPARED", "no answer in 3 s", "7 of 9")
        self.assertEqual(verdicts(self.out)["accuracy"], "failed")

    def test_gates_are_reported_separately(self):
        self.assertExits(run_on_mock(self.out, tools=False), 0, "ncu isn't on PATH")
        self.assertEqual(list(verdicts(self.out).values()), ["passed"] + 4 * ["not run"])
        done = run_on_mock(self.out, "--gates", "memcheck", "--timeout", 1, hangs="memcheck")
        self.assertExits(done, 1, "didn't finish in 1 seconds")
        done = run_on_mock(self.out, "--gates", "memcheck,synccheck,ncu", finds="synccheck")
        self.assertExits(done, 1, "ERROR SUMMARY: 2 errors")
        expected = ["passed", "passed", "failed", "not run", "passed"]
        self.assertEqual(list(verdicts(self.out).values()), expected)
