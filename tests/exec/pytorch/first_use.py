"""Runs prefill.py as it is, and under resass-exec with an empty cache and then a filled one."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CASES = ["flash:8192", "flash:8001", "default:8192", "default:8001", "default:128"]


def run(cases: list[str], *options: str) -> tuple[dict[str, float], str]:
    """Under resass-exec if there are options. Returns the results and the report."""
    command = [sys.executable, str(Path(__file__).with_name("prefill.py")), *cases]
    env = {**os.environ, "CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
    start = time.time()
    done = subprocess.run(
        ["resass-exec", *options, "--", *command] if options else command,
        env=env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    results["start-up"] = 1e3 * (results.pop("first step ended") - start)
    return results, done.stderr


with tempfile.TemporaryDirectory() as folder:
    cache = f"--cache={folder}/cache"
    results, report = run(["flash:8192", "repeat:8"], cache)
    print(report)
    assert results["different"] == 2 and "Switched to its conversion" in report
    results, report = run(["deterministic", "flash:8192", "repeat:8"], f"--cache={folder}/other")
    assert results["different"] == 1 and "deterministic mode is on" in report, report
    # This length was never seen, and takes a sibling.
    run(["flash:8001"], cache, "--require", "--check")

    plain, fast = [], []
    for _ in range(3):
        plain.append(run(CASES)[0])
        results, report = run(CASES, cache)
        fast.append(results)
    print(report)
    assert "Switched" not in report and "the closed library libcudnn" in report

print(f"{'ms':14}{'as it is':>10}{'resass-exec':>13}")
for case in (*CASES, "start-up"):
    before, after = (statistics.median(each[case] for each in runs) for runs in (plain, fast))
    print(f"{case:14}{before:10.3f}{after:13.3f}{before / after:8.3f} x")
assert after - before < 500
