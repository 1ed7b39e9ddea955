import sys

from duckrough.cli import main

sys.exit(main())
