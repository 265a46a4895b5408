"""describe.py CUBIN...: prints what the package makes of each conversion's parameters."""

import sys

from resass.arguments import read_arguments
from resass.binding import SPREADS
from resass.probes import open_parameters, own_mask, own_spreads

for cubin in sys.argv[1:]:
    arguments = read_arguments(cubin)
    scales = {p.offset: p.per_scale for p in arguments.parameters.values() if p.per_scale}
    spreads = [SPREADS.index(spread) for spread in own_spreads(arguments)]
    print(f"{cubin}: causal {own_mask(arguments, {})}, scales {scales}, spreads {spreads}")
    print(f"open {open_parameters(arguments)}")
