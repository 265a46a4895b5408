"""Judges each entry point of a conversion against its original and float64."""

from dataclasses import dataclass, field

import torch
from judge import ELEMENTS, Verdict, bits, largest, launcher
from resass import runtime


@dataclass
class Report(Verdict):
    """Of one conversion."""

    refusals: list = field(default_factory=list)
    runs: int = 0


class Standard:
    """What a problem's results are held to."""

    def __init__(self, problem, original):
        self.settings, self.exact = problem.settings, problem.exact()
        buffer, output = problem.run(original.launch)
        self.unwritten, self.error = bits(buffer) == -1, self.distance(output)
        self.rounding, self.plausible = 0.0, 0.0
        if output.is_floating_point():
            element, rows = ELEMENTS[output.dtype], self.exact.norm(dim=-1)
            self.rounding = runtime.row_rounding(element, largest(rows), output.shape[-1])
            # Weights are rounded to the operands' type, whatever the output's is.
            coarsest = "bf16" if self.settings["type"] == "bf16" else element
            coarsest = "bf16" if self.settings.get("sums") == "fp16" else coarsest
            self.plausible = rows.norm().item() * runtime.plausible_error(coarsest)

    def distance(self, output):
        """What a kernel leaves unwritten counts as zero."""
        written = output.where(bits(output) != -1, 0) if output.is_floating_point() else output
        return (written.double() - self.exact).norm().item()

    def apply(self, report, case, buffer, output):
        if strays := ((bits(buffer) == -1) != self.unwritten).sum().item():
            report.faults.append(f"{case}: {strays} elements are written by only one kernel")
        if output.is_floating_point():
            report.judge(case, self.error**2, self.distance(output) ** 2, self.rounding)
        elif wrong := (output != self.exact).sum().item():
            report.faults.append(f"{case}: {wrong} integers are wrong")


def check_problem(report, problem, kernel, original):
    standard, first = Standard(problem, original), None
    # Were the reference wrong, both errors would be large and their ratio near one.
    if not standard.error <= standard.plausible:
        report.faults.append(f"{problem}: the original itself is far from float64")
        return
    for entry, name in (*enumerate(kernel.entries), (None, "the rule's choice")):
        case = f"{name}, {problem}"
        try:
            buffer, output = problem.run(launcher(kernel, entry))
        except runtime.Refused as refusal:
            report.refusals.append(f"{case}: by the guard {refusal.guard}")
            continue
        report.runs += 1
        standard.apply(report, case, buffer, output)
        first = first or (name, bits(buffer))
        # Atomic additions come in any order.
        if not problem.adds and not torch.equal(bits(buffer), first[1]):
            report.faults.append(f"{case}: the bits differ from those of {first[0]}")


def check_conversion(kind, about, kernel, original, chooser):
    report = Report()
    for shape in kind.checked(chooser):
        for problem in kind.judged(about, shape):
            check_problem(report, problem, kernel, original)
    return report
