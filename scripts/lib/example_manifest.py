"""example_manifest.py DIR: lists the files of the site's example with their hashes."""

import hashlib
import json
import sys
from pathlib import Path


def main() -> None:
    folder = Path(sys.argv[1])
    files = [
        {"name": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
        for path in sorted(folder.iterdir())
        if path.is_file()
    ]
    manifest = {"format": "resass-example", "version": 1, "files": files}
    partial = folder / "manifest.partial"
    partial.write_text(json.dumps(manifest, indent=2) + "\n")
    partial.rename(folder / "manifest.json")


if __name__ == "__main__":
    main()
