"""check_paired.py REPORT: prints the pairs of functions, and checks that their code is paired."""

import json
import sys
from pathlib import Path

for function in json.loads(Path(sys.argv[1]).read_text())["functions"]:
    print(function["a"]["name"], function["b"]["name"], function["paired_by"])
    assert all(None not in pair for pair in function.get("loops", [])), function["loops"]
    unpaired = function["counts"]["removed"] + function["counts"]["added"]
    assert unpaired <= function["a"]["resources"]["instructions"] // 4, function["counts"]
