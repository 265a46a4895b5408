"""The half of a folder of results that follows from the raw records."""

from dataclasses import dataclass
from pathlib import Path

from resass.study import report
from resass.study.errors import CheckFailed
from resass.study.files import MANIFEST, RESULTS, Json, Manifest, Pin, json_text, write_whole
from resass.study.journal import RECORDS
from resass.study.results import RAW_FILES, Results
from resass.study.summary import Cell, cells_of, summarize
from resass.study.timings import csv_text, rows_of

TIMINGS, SUMMARY, REPORT, PLOT = "timings.csv", "summary.json", "report.html", "speedup.svg"
FILES = (TIMINGS, SUMMARY, REPORT, PLOT)


@dataclass(frozen=True)
class Derived:
    cells: list[Cell]
    summary: Json
    texts: dict[str, str]


def derive(results: Results) -> Derived:
    try:
        plan, rows = results.plan, list(rows_of(results))
        cells = cells_of(plan, rows)
        summary = summarize(results, rows, cells)
        texts = {
            TIMINGS: csv_text(plan, rows),
            SUMMARY: json_text(summary),
            REPORT: report.html_text(results, cells, summary),
            PLOT: report.main_plot(plan, cells, summary),
        }
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise CheckFailed(f"{RECORDS}: a record doesn't fit the plan: {error!r}") from None
    return Derived(cells, summary, texts)


def write(folder: Path) -> Json:
    """The manifest comes last, and marks the folder as finished. Returns the summary."""
    derived = derive(Results.read(folder))
    for name, text in derived.texts.items():
        write_whole(folder / name, text)
    pins = {name: Pin.of(folder / name) for name in sorted((*RAW_FILES, *FILES))}
    Manifest(RESULTS, pins).write(folder)
    return derived.summary


def remove(folder: Path) -> None:
    for name in (MANIFEST, *FILES):
        (folder / name).unlink(missing_ok=True)
