"""The raw records of a run: lines of JSON, each with a checksum, appended as work finishes."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from resass.study.errors import CheckFailed, StudyError
from resass.study.files import Json

RECORDS = "records.jsonl"


def checksum(record: Json) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()[:16]


def lines_of(records: Iterable[Json]) -> bytes:
    sealed = (record | {"checksum": checksum(record)} for record in records)
    return "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in sealed).encode()


def _whole_lines(contents: bytes) -> bytes:
    """A kill during a write leaves a last line without its end."""
    return contents[: contents.rfind(b"\n") + 1]


def read_records(folder: Path) -> list[Json]:
    path, records = folder / RECORDS, []
    for number, line in enumerate(_whole_lines(path.read_bytes()).splitlines(), 1):
        try:
            record = json.loads(line)
            intact = record.pop("checksum") == checksum(record)
        except (AttributeError, KeyError, TypeError, ValueError):
            intact = False
        if not intact:
            raise CheckFailed(f"{path}:{number}: the record doesn't match its checksum")
        records.append(record)
    return records


def lock(folder: Path) -> BinaryIO:
    """Opens the records for the one process that may change the folder."""
    file = (folder / RECORDS).open("r+b")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise StudyError(f"another run is writing {folder}. Each shard needs its own.") from None
    except OSError:
        pass  # Some cluster file systems have no locks.
    return file


class Journal:
    def __init__(self, locked: BinaryIO) -> None:
        self._file = locked
        locked.seek(locked.truncate(len(_whole_lines(locked.read()))))

    def append(self, record: Json) -> None:
        self._file.write(lines_of([record]))
        self._file.flush()
        os.fsync(self._file.fileno())
