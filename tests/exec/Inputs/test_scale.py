"""Recording costs time in proportion to the kernels. As a program, it prints the times."""

import json
import os
import resource
import struct
import subprocess
import sys

from harness import Case, needs_mock


def many_kernels(count):
    """A cubin for sm_90 with only code and symbols. Its kernels are k0, k1 and so on."""
    names, symbols, sections = b"\0", bytes(24), []
    for i in range(count):
        symbols += struct.pack("<IBBHQQ", len(names), 2, 0x10, 3 + i, 0, 16)
        sections.append((1, 4, 0, struct.pack("<QQ", i, 0)))
        names += f"k{i}\0".encode()
    body, table = bytearray(), bytearray(64)
    for kind, flags, link, data in [(3, 0, 0, names), (2, 0, 1, symbols), *sections]:
        table += struct.pack("<4xIQ8xQQI20x", kind, flags, 64 + len(body), len(data), link)
        body += data
    header = b"\x7fELF\2\1\1\0\x08" + struct.pack("<9xH20xQI", 190, 64 + len(body), 90 << 8)
    return header + struct.pack("<6xHHH", 64, 3 + count, 1) + body + table


class Scale(Case):
    def record_many(self, count):
        """Processor seconds of a run that launches each kernel once."""
        image, folder = self.scratch / "many.cubin", self.scratch / str(count)
        image.write_bytes(many_kernels(count))
        steps = [step for i in range(count) for step in (f"function=k{i}", "launch=1")]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        client = ["exec-client", "proc", "context=0", f"file={image}", *steps]
        subprocess.run(
            ["resass-exec", "--record", folder, "--", *client],
            env={**os.environ, "LD_LIBRARY_PATH": os.environ["MOCK_DRIVER"]},
            capture_output=True,
            check=True,
        )
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        kernels = json.loads((folder / "record.json").read_text())["kernels"]
        self.assertEqual(len({kernel["code_sha256"] for kernel in kernels}), count)
        self.assertEqual(len(kernels), count)
        return seconds

    @needs_mock
    def test_ten_times_the_kernels_in_a_new_folder_and_again(self):
        for _ in range(2):
            self.assertLess(self.record_many(5000), 25 * self.record_many(500))


if __name__ == "__main__":
    case = Scale()
    case.setUp()
    for count in map(int, sys.argv[1:]):
        first, again = case.record_many(count), case.record_many(count)
        print(f"{count} kernels: {first:.2f} s, and {again:.2f} s into the same folder")
    case.doCleanups()
