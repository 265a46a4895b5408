"""What a caller relies on beyond ordinary accuracy: hard data, and bits that depend on one row."""

import hard_data
import torch
from judge import bits, launcher


class Findings:
    def __init__(self, kernel, original):
        self.kernel, self.original = kernel, original
        self.faults, self.runs, self.ratio, self.rows = [], 0, 0.0, 0

    def run(self, case, entry=None):
        self.runs += 1
        return case.run(launcher(self.kernel, entry))

    def run_entries(self, case, name):
        """The first entry's run, after checking that the others leave the same bits."""
        first, *others = (self.run(case, entry) for entry in range(len(self.kernel.entries)))
        for entry, other in zip(self.kernel.entries[1:], others, strict=True):
            pairs = ((first.output, other.output), (first.logsum, other.logsum))
            if not all(same_bits(a, b).all() for a, b in pairs):
                self.faults.append(f"{name} {case}: {entry} gives other bits than the first entry")
        return first

    def check_pattern(self, case, pattern, chooser):
        hard_data.harden(case, pattern, chooser)
        theirs = case.run(self.original.launch)
        fault, ratio = hard_data.compare(case.exact(), theirs, self.run_entries(case, pattern))
        if fault:
            self.faults.append(f"{pattern} {case}: {fault}")
        self.ratio = max(self.ratio, ratio)

    def check_rows(self, change, theirs, ours):
        """Each is a pair of outputs. A row that the original repeats, the conversion must too."""
        repeated = same_bits(*theirs).all(-1) & theirs[0].isfinite().all(-1)
        self.rows += repeated.sum().item()
        if count := (repeated & ~same_bits(*ours).all(-1)).sum().item():
            self.faults.append(f"{change} changes {count} rows that the original keeps")

    def check_other_rows(self, case):
        """Two rows in three get queries whose maxima keep growing, or that aren't numbers."""
        before = case.run(self.original.launch), self.run_entries(case, "ordinary")
        for q, _, _ in case.sequences():
            q[1::3] *= 30
            q[2::3] = torch.nan
        after = case.run(self.original.launch), self.run_entries(case, "other rows")
        pairs = [(a.output, b.output) for a, b in zip(before, after, strict=True)]
        # A row that changed can still round to the same bits, by chance.
        kept = case.rows_of(lambda rows: rows % 3 == 0)
        self.check_rows(
            f"{case}: changing other rows", *([x[kept] for x in pair] for pair in pairs)
        )

    def check_alone(self, name, whole, part, rows):
        """`part` is a launch of only those `rows` of `whole`. Each takes the entry of the rule."""
        theirs = whole.run(self.original.launch).output[rows], part.run(self.original.launch).output
        self.check_rows(
            f"{whole}: {name}", theirs, (self.run(whole).output[rows], self.run(part).output)
        )


def same_bits(a, b):
    return (bits(a) == bits(b)) | (a.isnan() & b.isnan())


def check(kernel, original, draw, chooser, parts=()):
    """`draw` makes a case. `parts` are arguments for `check_alone`."""
    findings = Findings(kernel, original)
    for pattern in hard_data.PATTERNS:
        findings.check_pattern(draw(pattern), pattern, chooser)
    findings.check_other_rows(draw(""))
    for part in parts:
        findings.check_alone(*part)
    return findings
