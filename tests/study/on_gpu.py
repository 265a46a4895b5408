"""Runs a small study for real. Without a Hopper GPU and PyTorch it exits with 77."""

import json
import sys

from resass.study.hosts import default_python

from support import SHARED, SOURCE, prepared, study, summary_of

python = default_python()
found = study("-m", "resass.study", "describe-host", program=python, PYTHONPATH=SOURCE / "python")
if reason := json.loads(found.stdout).get("unfit"):
    print(f"skipped: {reason}")
    sys.exit(77)

done = study("run", prepared(), "-o", SHARED / "real", "--python", python)
print(done.stderr, done.stdout)
assert done.returncode == 0
assert summary_of(SHARED / "real")["gates"]["accuracy"]["status"] == "passed"
assert study("check", SHARED / "real").returncode == 0
