"""plant.py FAULT IN OUT: copies a conversion and its sidecar, with a fault in the largest entry.

The instructions are found by what they do, so that this outlives changes to the code generator.
"""

import re
import subprocess
import sys
from pathlib import Path

from sidecars import read_sidecar, sha256, write_sidecar

fault, source, target = sys.argv[1:]
sidecar = read_sidecar(source)
entry = max(sidecar["entries"], key=lambda each: each["block"][0])["symbol"]
listing = subprocess.check_output(["resass", "disasm", source, "--kernel", entry], text=True)
code = re.findall(r"/\*(\w+)\*/ (.*) ;", listing)


def find(pattern, start=0, step=1):
    """The first instruction from `start` on that matches, and the match."""
    while not (match := re.search(pattern, code[start][1])):
        start += step
    return start, match


def edit(index, change):
    return [f"0x{code[index][0]}:{change}"]


def wait_before_product():
    """The test of the last barrier that the first product waits for."""
    return find(r"SYNCS.PHASECHK\S* (P\d)", find("HGMMA")[0], -1)


def drop_wait():
    test, match = wait_before_product()
    return edit(find(f"@!{match[1]} BRA", test)[0], "NOP")


def fix_phase():
    """The parity is always 0, in the test and in the loop that repeats it."""
    test, match = wait_before_product()
    retry = find(rf"@!{match[1]} BRA 0x(\w+)", test)[1][1]
    return edit(test, "b=R255") + [f"0x{retry}:b=R255"]


def shift_mask():
    select, match = find(r"FSEL .*-INF\s*, !?(P\d)", find("HGMMA")[0])
    compare, match = find(rf"ISETP.(GE|GT|LE|LT)\S* {match[1]},", select, -1)
    other = {"GE": "GT", "GT": "GE", "LE": "LT", "LT": "LE"}[match[1]]
    return edit(compare, f"{match[1]}>{other}")


edits = {
    "wait": drop_wait,
    "phase": fix_phase,
    # The descriptors say 64 bytes where the copies swizzle 128.
    "swizzle": lambda: ["all:0x40000040>0x80000040"],
    "mask": shift_mask,
    "product-wait": lambda: edit(find("WARPGROUP.DEPBAR")[0], "NOP"),
    "grid-wait": lambda: edit(find("ACQBULK")[0], "NOP"),
    "registers": lambda: edit(find("USETMAXREG.DEALLOC")[0], "b+0x40"),
    "store": lambda: [f"0x{address}:NOP" for address, text in code if "STG.E.128" in text],
    "harmless": lambda: edit(find("UTMACCTL.PF")[0], "NOP"),
}[fault]()
subprocess.run(["resass-patch", source, target, entry, *edits], check=True)

write_sidecar(target, sidecar | {"cubin_sha256": sha256(Path(target).read_bytes())})
