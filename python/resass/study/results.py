"""The raw half of a folder of results, from which every figure is derived."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from resass.study.errors import CheckFailed, StudyError
from resass.study.files import MANIFEST, Json, Manifest, require_intact, sha256_of, versioned
from resass.study.journal import RECORDS, lines_of, read_records
from resass.study.plan import PLAN, STUDY, Plan

PREPARED_MANIFEST = "prepared.json"
RAW_FILES = (STUDY, PLAN, PREPARED_MANIFEST, RECORDS)


def header(study: str) -> Json:
    return versioned("resass-study-records", {"kind": "header", "study": study})


def start_folder(folder: Path, source: Path, manifest: Path, records: list[Json]) -> None:
    """`manifest` is the prepared folder's, and `source` has the study and its plan."""
    for name in (STUDY, PLAN):
        (folder / name).write_bytes((source / name).read_bytes())
    (folder / PREPARED_MANIFEST).write_bytes(manifest.read_bytes())
    (folder / RECORDS).write_bytes(lines_of([header(sha256_of(manifest)), *records]))


@dataclass(frozen=True)
class Results:
    study: str
    """The SHA-256 of the prepared folder's manifest, which pins all that was run."""
    plan: Plan
    records: list[Json]

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Holds the raw files to each other. The folder may be of a run that was interrupted."""
        if not (folder / RECORDS).is_file():
            raise StudyError(f"{folder} holds no results: it has no {RECORDS}")
        study, records = sha256_of(folder / PREPARED_MANIFEST), read_records(folder)
        if records[:1] != [header(study)]:
            raise CheckFailed(f"{folder / PREPARED_MANIFEST}: {RECORDS} is of another study")
        pins = Manifest.read(folder / PREPARED_MANIFEST).pins
        for name in (STUDY, PLAN):
            if name not in pins or pins[name].complaint(folder / name):
                raise CheckFailed(f"{folder / name}: it isn't the one that was prepared")
        return cls(study, Plan.read(folder), records[1:])

    @classmethod
    def read_intact(cls, folder: Path) -> Self:
        """For commands that write a new manifest, which must not hide a change."""
        if (folder / MANIFEST).exists() and (folder / RECORDS).exists():
            complaints = Manifest.read(folder / MANIFEST).complaints(folder)
            require_intact(folder, {n: text for n, text in complaints.items() if n in RAW_FILES})
        return cls.read(folder)

    def of_kind(self, kind: str) -> list[Json]:
        return [record for record in self.records if record["kind"] == kind]

    @functools.cached_property
    def measurements(self) -> dict[tuple[int, int], Json]:
        """By shape and process."""
        found = {(each["shape"], each["process"]): each for each in self.of_kind("measurement")}
        return dict(sorted(found.items()))

    @functools.cached_property
    def gate_runs(self) -> dict[tuple[str, str], Json]:
        """The last attempt, by gate and kernel."""
        return {(each["gate"], each["kernel"]): each for each in self.of_kind("gate")}

    @property
    def gpus(self) -> set[str]:
        return {each["host"]["gpu"] for each in self.of_kind("process")}
