"""What the checks of a folder of conversions take on their command lines."""

import argparse
import fnmatch
import sys
from pathlib import Path

import torch


def parser_of(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns of names")
    parser.add_argument("--speed", action="store_true", help="time the conversions instead")
    parser.add_argument("--each-entry", action="store_true", help="when timing, time them all")
    return parser


def begin(parser):
    """The options, and the names that they choose. Exits with 77 without a Hopper GPU."""
    options = parser.parse_args()
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
        print("skipped: no Hopper GPU was found")
        sys.exit(77)
    names = sorted(path.name.split(".")[0] for path in options.folder.glob("*.cubin.launch.json"))
    names = [name for name in names if any(fnmatch.fnmatch(name, each) for each in options.only)]
    if not names:
        parser.error("no conversion matches")
    print(torch.cuda.get_device_name())
    torch.zeros(1, device="cuda")  # This makes the context.
    return options, names
