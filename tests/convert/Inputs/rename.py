"""rename.py IN OUT PART: renames all symbols, and prints the new name of the kernel with PART."""

import hashlib
import re
import struct
import sys
from pathlib import Path

SYMBOL_TABLE, STRING_TABLE = 2, 3


def disguise(name: bytes) -> bytes:
    """A meaningless name of the same length, so that nothing in the file moves."""
    return b"k" + hashlib.shake_128(name).hexdigest(len(name)).encode()[: len(name) - 1]


def main() -> None:
    source, target, kernel = sys.argv[1:]
    image = bytearray(Path(source).read_bytes())
    (table,) = struct.unpack_from("<Q", image, 0x28)
    (count,) = struct.unpack_from("<H", image, 0x3C)
    sections = [struct.unpack_from("<4xI16xQQI", image, table + 64 * i) for i in range(count)]

    _, symbols, size, link = next(s for s in sections if s[0] == SYMBOL_TABLE)
    names = set()
    for symbol in range(symbols, symbols + size, 24):
        start = sections[link][1] + struct.unpack_from("<I", image, symbol)[0]
        names.add(bytes(image[start : image.index(0, start)]))
    # A name with a dot is a section's. Its prefix is part of the format, and the rest is renamed
    # with the function that it belongs to.
    chosen = sorted((n for n in names if n and not n.startswith(b".")), key=len, reverse=True)
    pattern = re.compile(b"|".join(map(re.escape, chosen)))
    for kind, offset, size, _ in sections:
        if kind == STRING_TABLE:
            strings = bytes(image[offset : offset + size])
            image[offset : offset + size] = pattern.sub(lambda m: disguise(m[0]), strings)

    Path(target).write_bytes(image)
    print(disguise(min((n for n in chosen if kernel.encode() in n), key=len)).decode())


main()
