"""sidecar.py CUBIN: writes a sidecar that launches scale.ptx for at most eight elements."""

import hashlib
import json
import sys
from pathlib import Path

cubin = Path(sys.argv[1])
ranges = [(0, 8), (8, 8), (16, 4)]
entry = {
    "symbol": "scale",
    "when": "true",
    "grid": ["1", "1", "1"],
    "block": [32, 1, 1],
    "dynamic_shared_bytes": 0,
    "programmatic": False,
    "parameters": [{"kind": "original_bytes", "offset": at, "size": size} for at, size in ranges],
}
unknown = "0" * 64
sidecar = {
    "format": "resass-launch",
    "version": 1,
    "original": dict(image_sha256=unknown, symbol="scale", code_sha256=unknown, param_bytes=20),
    "cubin_sha256": hashlib.sha256(cubin.read_bytes()).hexdigest(),
    "values": [],
    "guards": [{"name": "short", "text": "count <= 8", "condition": "sle(param.i32(16), 8)"}],
    "entries": [entry],
}
compact = json.dumps(sidecar, separators=(",", ":"))
sidecar["checksum"] = hashlib.sha256(compact.encode()).hexdigest()
Path(f"{cubin}.launch.json").write_text(json.dumps(sidecar))
