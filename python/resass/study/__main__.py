import sys

from resass.study.cli import main

sys.exit(main())
