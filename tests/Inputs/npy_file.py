"""Writes arrays as NumPy does, for the cases of `resass verify`."""

import struct


def write_array(path, kind, body):
    count = len(body) // int(kind[1:])
    header = f"{{'descr': '<{kind}', 'fortran_order': False, 'shape': ({count},)}}\n".encode()
    path.write_bytes(b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + body)


def write_integers(path, numbers):
    write_array(path, "i4", struct.pack(f"<{len(numbers)}i", *numbers))
