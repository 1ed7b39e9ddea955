"""What kernels are compiled for. Both the compiler's set-up and its instructions depend on it."""

import os

LANE_BITS = 5
WIDTH = 1 << LANE_BITS
# For tests: a kernel then raises IndexError where it would read or write outside an array.
CHECKED = bool(os.environ.get("DUCKROUGH_CHECK_KERNELS"))
