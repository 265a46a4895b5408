"""Runs prefill.py as it is, and under resass-exec with an empty, a filled or an unusable cache."""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CASES = ["default:8192", "default:8001", "default:128", "flash:8192", "flash:8001"]


def run(cases, *options, prefix=(), code=0):
    """Under resass-exec if there are options. Returns the results and the report."""
    command = [sys.executable, str(Path(__file__).with_name("prefill.py")), *cases]
    env = {**os.environ, "CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
    start = time.time()
    done = subprocess.run(
        [*prefix, "resass-exec", *options, "--", *command] if options else command,
        env=env,
        capture_output=True,
        text=True,
    )
    if done.returncode == code != 0:
        return None, done.stderr
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    results["start-up"] = 1e3 * (results.pop("first step ended") - start)
    return results, done.stderr


def converters(cache):
    """By process: its parent and its kernel."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            words = (folder / "cmdline").read_text().split("\0")
            parent = (folder / "stat").read_text().rpartition(")")[2].split()[1]
            is_ours = words[1:2] == ["convert"] and words[2].startswith(cache)
            if is_ours and Path(f"/proc/{parent}/comm").read_text() == "resass-exec\n":
                found[int(folder.name)] = int(parent), words[3]
    return found


def share_an_empty_cache(pool, cache):
    """The first of eight to convert is killed as it does so."""
    steps = ["once:8192", "until-changed:60"]
    runs = [pool.submit(run, steps, f"--cache={cache}", code=-signal.SIGKILL) for _ in range(8)]
    seen = {}
    while not all(each.done() for each in runs):
        if (now := converters(cache)) and not seen:
            os.kill(next(iter(now.values()))[0], signal.SIGKILL)
        seen |= now
        time.sleep(0.1)
    ended = [each.result() for each in runs if each.result()[0]]
    assert len(ended) == 7, len(ended)
    for results, report in ended:
        assert results["different"] == 2 and "Switched to its conversion" in report, report
        assert "warning" not in report, report
    kernels = [kernel for _, kernel in seen.values()]
    print(f"Eight processes ran {len(kernels)} conversions of {len(set(kernels))} kernels.")
    assert len(kernels) == len(set(kernels)) + 1


def run_without_room(cache, mount, cause):
    os.mkdir(cache)
    script = f'mount -t tmpfs -o mode=755,{mount} none {cache} && exec "$@"'
    prefix = ["unshare", "-rm", "sh", "-c", script, "sh"]
    if subprocess.run([*prefix, "true"]).returncode:
        return print(f"skipped: '{cause}' needs a namespace for mounts")
    _, report = run(["once:8192", "repeat:1"], f"--cache={cache}", prefix=prefix)
    assert report.count("warning") == 1 and cause in report and "replaced 0 of" in report, report
    print(f"'{cause}' gave one warning.")


with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(16) as pool:
    cache = f"--cache={folder}/cache"
    steps = ["deterministic", "flash:8192", "repeat:12"]
    others = [
        pool.submit(run, steps, f"--cache={folder}/other"),
        pool.submit(run_without_room, f"{folder}/full", "size=4k", "No space left on device"),
        pool.submit(run_without_room, f"{folder}/sealed", "ro", "Read-only file system"),
    ]
    share_an_empty_cache(pool, f"{folder}/cache")
    (results, report), *_ = [each.result() for each in others]
    assert results["different"] == 1 and "deterministic mode is on" in report, report
    # This length was never seen, and takes a sibling.
    run(["once:8001"], cache, "--require", "--check")
    # The eight shared the GPU as they timed their conversion.
    for times in Path(folder).glob("cache/*/*/*.routes"):
        times.unlink()

    plain, fast = [], []
    for _ in range(3):
        plain.append(run(CASES)[0])
        results, report = run(CASES, cache)
        fast.append(results)
    print(report)
    assert "Switched" not in report and "in place of PyTorch's default" in report

print(f"{'ms':14}{'as it is':>10}{'resass-exec':>13}")
for case in (*CASES, "start-up"):
    before, after = (statistics.median(each[case] for each in runs) for runs in (plain, fast))
    print(f"{case:14}{before:10.3f}{after:13.3f}{before / after:8.3f} x")
assert after - before < 500
