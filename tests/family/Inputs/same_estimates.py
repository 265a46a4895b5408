"""same_estimates.py CUBIN TIMES COSTS: the sidecar's rule compares what `fit-costs` printed."""

import json
import sys
from pathlib import Path

from resass.runtime import Expressions
from resass.study.flash import Addresses, Sizes, Traits, build_launch

sidecar, times, costs = (
    json.loads(Path(path).read_text()) for path in (f"{sys.argv[1]}.launch.json", *sys.argv[2:])
)
expressions = Expressions(sidecar["values"])
definitions = dict(each.split(" = ") for each in sidecar["values"])
traits = Traits.from_symbol(sidecar["original"]["symbol"])
estimates = {f"tile_{each['schedule']}": each["estimates_ns"] for each in costs["entries"]}
compared = []
for entry in sidecar["entries"][:-1]:
    if entry["symbol"] not in estimates:
        continue
    # The rule is that this entry's estimate is at most the best later one's.
    operands = definitions.get(entry["when"], entry["when"]).removeprefix("ule(")
    time = expressions.parse(f"select(true, {operands}")
    for (planes, length), wanted in zip(times["shapes"], estimates[entry["symbol"]], strict=True):
        sizes = Sizes(1, planes, planes, length, length)
        grid, block, _, params = build_launch(traits, sizes, Addresses(*range(256, 1536, 256)))
        found = expressions.evaluate(time, grid, block, params, times["blocks"]).number
        assert found == wanted, (entry["symbol"], planes, length, found, wanted)
    compared.append(entry["symbol"])
print(*compared)
