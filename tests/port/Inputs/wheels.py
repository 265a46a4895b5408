"""`make` writes old.whl and some bad ones. `check` holds new.whl against old.whl."""

import base64
import bz2
import csv
import hashlib
import io
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

RECORD = "old-1.dist-info/RECORD"
PORTED = ["old/lib.so", 'old/\u00e4, "b".fatbin']


def record_of(members):
    text = io.StringIO()
    for name, data in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        csv.writer(text).writerow([name, f"sha256={digest}", len(data)])
    return f"{text.getvalue()}{RECORD},,\r\n".encode()


def write(path, members, stated=None):
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in {RECORD: record_of(members), **members}.items():
            info = zipfile.ZipInfo(name, (2020, 1, 2, 3, 4, 6))
            info.external_attr = (0o100755 if name.endswith(".so") else 0o100644) << 16
            info.compress_type = zipfile.ZIP_DEFLATED
            with wheel.open(info, "w", force_zip64=True) as file:
                file.write(data)
        info.file_size = stated or info.file_size
    if stated:
        size = len(data).to_bytes(8, "little")
        Path(path).write_bytes(Path(path).read_bytes().replace(size, stated.to_bytes(8, "little")))


def make():
    library, fatbin = Path("old.so").read_bytes(), Path("second.fatbin").read_bytes()
    members = dict(zip(PORTED, [library, fatbin], strict=True))
    members |= {
        "old/__init__.py": b"",
        "../outside": b"x",
        "old/host.o": Path("main.o").read_bytes(),
    }
    write("old.whl", members | {"old/k.cubin": Path("second.cubin").read_bytes()})
    write("pure.whl", {"old/__init__.py": b"pass"})
    write("cut.whl", {"old/lib.so": library[:5000]})
    write("huge.whl", {"old/data": bytes(12345)}, stated=5 << 30)
    whole = Path("old.whl").read_bytes()
    Path("flipped.whl").write_bytes(whole[:2000] + bytes([whole[2000] ^ 1]) + whole[2001:])


def check():
    old, new = zipfile.ZipFile("old.whl"), zipfile.ZipFile("new.whl")
    assert new.namelist() == old.namelist()
    members = {name: new.read(name) for name in new.namelist() if name != RECORD}
    assert new.read(RECORD) == record_of(members)
    assert [name for name in members if members[name] != old.read(name)] == PORTED
    assert members[PORTED[0]] == Path("new-old.so").read_bytes()
    for before, after in zip(old.infolist(), new.infolist(), strict=True):
        assert (before.external_attr, before.date_time) == (after.external_attr, after.date_time)


def pack() -> None:
    """Packs the folder `tree`. A conda package is a zip file with tar files in it."""
    with tarfile.open("tree.tar.bz2", "w:bz2") as tar:
        tar.add("tree")
    plain = bz2.decompress(Path("tree.tar.bz2").read_bytes())
    packed = subprocess.run(["zstd"], input=plain, stdout=subprocess.PIPE, check=True).stdout
    write("tree.conda", {"pkg-tree.tar.zst": packed})
    write("nested.conda", {"inner.zip": Path("tree.conda").read_bytes()})
    huge = tarfile.TarInfo("huge")
    huge.size = 5 << 30
    Path("huge.tar").write_bytes(huge.tobuf() + bytes(2048))


{"make": make, "pack": pack, "check": check}[sys.argv[1]]()
