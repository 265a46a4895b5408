"""Prints the host's time for a launch, straight to the driver and through the interposer."""

from harness import Case, cubin

case = Case()
case.setUp()
other = f"context=0 module={cubin('other', edited=True)} function=other"
for name, steps in (
    ("no conversion", f"{other} time=4"),
    ("refused by a guard", f"{case.load} time=9"),
    ("replaced", f"{case.load} time=4"),
):
    print(f"{name}: {case.use(steps)[0]}")
case.doCleanups()
