"""Prints the roles of the views that a conversion's receipt describes."""

import sys

from resass.arguments import read_arguments

print(*sorted(view.role for view in read_arguments(sys.argv[1]).views))
