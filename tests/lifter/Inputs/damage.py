"""Makes variants of a cubin that no compiler here writes: damage.py KIND IN OUT."""

import struct
import sys
from pathlib import Path

SYMBOL_TABLE, EXECUTABLE = 2, 4

kind, source, result = sys.argv[1:]
data = bytearray(Path(source).read_bytes())
segments, table = struct.unpack_from("<QQ", data, 32)
(count,) = struct.unpack_from("<H", data, 60)
sections = [struct.unpack_from("<4xIQ8xQQ", data, table + 64 * i) for i in range(count)]

if kind == "no-segments":
    struct.pack_into("<Q", data, 32, 0)
    struct.pack_into("<HH", data, 54, 0, 0)
    del data[segments:]
for section_type, flags, offset, size in sections:
    if kind == "no-names" and section_type == SYMBOL_TABLE:
        for symbol in range(offset, offset + size, 24):
            struct.pack_into("<I", data, symbol, 0)
    if kind == "unknown-instruction" and flags & EXECUTABLE:
        struct.pack_into("<QQ", data, offset + 0x20, 0x0123456789ABCFFF, 0xFEDCBA9876543210)
Path(result).write_bytes(data)
