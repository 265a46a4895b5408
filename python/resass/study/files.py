"""Stored files: versioned JSON, whole-or-nothing writes, and the manifest of a folder."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from resass.study.errors import CheckFailed, StudyError

Json = dict[str, Any]

MANIFEST = "manifest.json"
PREPARED = "resass-study-prepared"
RESULTS = "resass-study-results"
VERSION = 1


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def json_text(value: Json) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def versioned(kind: str, fields: Json) -> Json:
    return {"format": kind, "version": VERSION, **fields}


def read_versioned(path: Path, *kinds: str) -> Json:
    try:
        value = json.loads(path.read_bytes())
    except ValueError as error:
        raise CheckFailed(f"{path}: it is damaged: {error}") from None
    if not isinstance(value, dict) or value.get("format") not in kinds:
        raise StudyError(f"{path}: its format isn't {' or '.join(kinds)}")
    if value.get("version") != VERSION:
        raise StudyError(f"{path}: it has version {value.get('version')}; this reads {VERSION}")
    return value


def partial_name(name: str) -> str:
    return f".{name}.partial"


def write_whole(path: Path, contents: str | bytes) -> None:
    partial = path.with_name(partial_name(path.name))
    with partial.open("wb") as file:
        file.write(contents.encode() if isinstance(contents, str) else contents)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


@contextmanager
def whole_folder(path: Path, replace: bool = True) -> Iterator[Path]:
    """Yields an empty folder, which takes the place of `path` if the block ends well."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=partial_name(path.name), dir=path.parent))
    try:
        (scratch / "new").mkdir()
        yield scratch / "new"
        if replace and path.exists():
            path.rename(scratch / "old")
        (scratch / "new").rename(path)
    finally:
        shutil.rmtree(scratch)


def is_vacant(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def files_in(folder: Path) -> list[str]:
    """All but the manifest, in an order that no file system or locale changes."""
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted({path.relative_to(folder).as_posix() for path in paths} - {MANIFEST})


@dataclass(frozen=True)
class Pin:
    sha256: str
    bytes: int

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(sha256_of(path), path.stat().st_size)

    def complaint(self, path: Path) -> str | None:
        if not path.is_file():
            return "missing"
        actual = Pin.of(path)
        if actual.bytes != self.bytes:
            return f"altered: it has {actual.bytes} bytes, not {self.bytes}"
        if actual.sha256 != self.sha256:
            return f"altered: its SHA-256 starts {actual.sha256[:12]}, not {self.sha256[:12]}"
        return None


@dataclass(frozen=True)
class Manifest:
    kind: str
    pins: dict[str, Pin]

    @classmethod
    def of(cls, folder: Path, kind: str) -> Self:
        return cls(kind, {name: Pin.of(folder / name) for name in files_in(folder)})

    @classmethod
    def read(cls, path: Path) -> Self:
        value = read_versioned(path, PREPARED, RESULTS)
        try:
            pins = {n: Pin(str(p["sha256"]), int(p["bytes"])) for n, p in value["files"].items()}
        except (AttributeError, KeyError, TypeError, ValueError):
            raise CheckFailed(f"{path}: its list of files is damaged") from None
        return cls(value["format"], pins)

    def write(self, folder: Path) -> None:
        files = {name: vars(pin) for name, pin in self.pins.items()}
        write_whole(folder / MANIFEST, json_text(versioned(self.kind, {"files": files})))

    def complaints(self, folder: Path) -> dict[str, str]:
        """What is wrong with each file that is altered, missing or unlisted."""
        present = set(files_in(folder))
        found = {}
        for name in sorted(present | set(self.pins)):
            if name not in self.pins:
                found[name] = "not in the manifest"
            elif name not in present:
                found[name] = "missing"
            elif complaint := self.pins[name].complaint(folder / name):
                found[name] = complaint
        return found


def require_intact(folder: Path, complaints: dict[str, str]) -> None:
    if complaints:
        lines = "".join(f"\n  {name}: {text}" for name, text in complaints.items())
        raise CheckFailed(f"{folder} differs from its manifest:{lines}")
