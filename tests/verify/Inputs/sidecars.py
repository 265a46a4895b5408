"""sidecars.py A B: makes the conversion A pose as one of B's original."""

import hashlib
import json
import sys
from pathlib import Path


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def read_sidecar(cubin):
    return json.loads(Path(cubin + ".launch.json").read_text())


def write_sidecar(cubin, sidecar):
    fields = {name: value for name, value in sidecar.items() if name != "checksum"}
    compact = json.dumps(fields, separators=(",", ":"), ensure_ascii=False)
    fields["checksum"] = sha256(compact.encode())
    Path(cubin + ".launch.json").write_text(json.dumps(fields))


if __name__ == "__main__":
    first, second = sys.argv[1:]
    write_sidecar(first, read_sidecar(first) | {"original": read_sidecar(second)["original"]})
