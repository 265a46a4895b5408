"""negate_floats.py IN OUT: the case with its fp32 parameters negated, and nothing expected."""

import json
import sys
from pathlib import Path

case = json.loads(Path(sys.argv[1]).read_text())
for parameter in case["parameters"]:
    if "f32" in parameter:
        parameter["f32"] = -parameter["f32"]
for buffer in case["buffers"]:
    buffer.pop("expected", None)
Path(sys.argv[2]).write_text(json.dumps(case))
