"""check_receipt.py ORIGINAL CONVERTED: compares a receipt with the files and with cuobjdump."""

import hashlib
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

original, converted = sys.argv[1:]
receipt = json.loads(Path(converted + ".receipt.json").read_text())
sidecar = json.loads(Path(converted + ".launch.json").read_text())


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def mnemonics(path, symbol):
    """The mnemonic at each address."""
    text = subprocess.check_output(["cuobjdump", "-sass", "-fun", symbol, path], text=True)
    lines = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+ )?(\w+)", text)
    return {int(address, 16): mnemonic for address, mnemonic in lines}


def check_counts(counts, listing):
    assert counts == {"total": len(listing), "by_mnemonic": Counter(listing.values())}, counts


def walk(ops):
    for op in ops:
        yield op
        yield from walk(op.get("body", []))


def addresses(ranges):
    for run in ranges.split():
        ends = [int(end, 16) for end in run.split("-")]
        yield from range(ends[0], ends[-1] + 1, 16)


source, output = receipt["input"], receipt["output"]
assert source["image_sha256"] == sidecar["original"]["image_sha256"] == sha256(original)
assert output["cubin_sha256"] == sidecar["cubin_sha256"] == sha256(converted)
assert output["sidecar_sha256"] == sha256(converted + ".launch.json")

# The checksum, as docs/reference/sidecar.md defines it.
checksum = sidecar.pop("checksum")
compact = json.dumps(sidecar, separators=(",", ":"), ensure_ascii=False)
assert checksum == hashlib.sha256(compact.encode()).hexdigest()

listing = mnemonics(original, source["symbol"])
check_counts(source["instructions"], listing)
assert [e["symbol"] for e in output["entries"]] == [e["symbol"] for e in sidecar["entries"]]
for entry in output["entries"]:
    built = mnemonics(converted, entry["symbol"])
    check_counts(entry["instructions"], built)
    assert {"HGMMA", "UTMALDG"} <= set(built.values()), entry["symbol"]
    assert "HMMA" not in built.values(), entry["symbol"]

facts = receipt["facts"]
assert {fact["status"] for fact in facts} == {"derived", "guarded", "assumed"}
guarded = [fact["id"] for fact in facts if fact["status"] == "guarded"]
assert guarded == [guard["name"] for guard in sidecar["guards"]]

behind = {}
for op in walk(receipt["witnesses"]):
    found = {listing[address] for address in addresses(op["instructions"])}
    behind.setdefault(op["op"], set()).update(found)
for op, mnemonic in [("tile.contract", "HMMA"), ("tile.load", "LDGSTS"), ("tile.store", "STG")]:
    assert mnemonic in behind[op], (op, behind[op])

assert "rowmax" in receipt["explanation"]
assert b".debug_line" not in Path(converted).read_bytes()
for entry in output["entries"]:
    built = mnemonics(converted, entry["symbol"])
    origin_of = {}
    for origin in receipt["origins"]:
        witnesses = {listing[address] for address in addresses(origin["witnesses"])}
        for address in addresses(origin["entries"].get(entry["symbol"], "")):
            origin_of[address] = witnesses
    for new, old in [("HGMMA", "HMMA"), ("UTMALDG", "LDGSTS")]:
        for address, mnemonic in built.items():
            assert mnemonic != new or old in origin_of[address], (entry["symbol"], hex(address))
