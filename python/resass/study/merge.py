"""Joins the results of shards."""

from pathlib import Path

from resass.study import derived
from resass.study.errors import StudyError
from resass.study.files import Json, is_vacant, whole_folder
from resass.study.gates import FAILED, NOT_RUN, PASSED
from resass.study.journal import checksum
from resass.study.results import PREPARED_MANIFEST, Results, start_folder


def _require_compatible(parts: dict[Path, Results]) -> None:
    first = next(iter(parts))
    makers: dict[tuple[int, int], Path] = {}
    for folder, part in parts.items():
        if part.study != parts[first].study:
            raise StudyError(f"{folder} and {first} are results of different prepared folders")
        for key, measurement in part.measurements.items():
            other = makers.setdefault(key, folder)
            if parts[other].measurements[key] != measurement:
                shape = part.plan.shapes[key[0]].label()
                raise StudyError(f"{folder} and {other} both measured {shape}, so aren't shards")
    if len(gpus := {gpu for part in parts.values() for gpu in part.gpus}) > 1:
        raise StudyError(f"the shards ran on different GPUs: {', '.join(sorted(gpus))}")


def merge(folders: list[Path], output: Path) -> Json:
    """Returns the summary."""
    parts = {folder: Results.read_intact(folder) for folder in folders}
    _require_compatible(parts)
    if not is_vacant(output):
        raise StudyError(f"{output} isn't empty. Choose another folder.")

    kept = [
        record
        for part in parts.values()
        for record in part.records
        if record["kind"] != "gate" or record is part.gate_runs[record["gate"], record["kernel"]]
    ]
    # The last record of a gate counts, so a failure must come after a pass.
    rank = {NOT_RUN: 1, PASSED: 2, FAILED: 3}
    unique = {checksum(record): record for record in kept}.values()
    records = sorted(unique, key=lambda record: rank.get(record.get("status", ""), 0))
    with whole_folder(output, replace=False) as folder:
        start_folder(folder, folders[0], folders[0] / PREPARED_MANIFEST, records)
        return derived.write(folder)
