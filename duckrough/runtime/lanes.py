"""A vector of 32 numbers for use in kernels.

It is an LLVM vector type, so LLVM maps it to whatever registers the CPU has. Arithmetic works
lane by lane, and a scalar on the right is repeated in every lane. A comparison gives lanes of
booleans, which `bits` packs into an integer and `tally` adds to a counter.
"""

from typing import Any, TypeAlias

from duckrough.runtime.compiling import primitive
from duckrough.runtime.target import LANE_BITS as LANE_BITS
from duckrough.runtime.target import WIDTH as WIDTH

Lanes: TypeAlias = Any

# (array, index): the 32 elements at a flat offset, or at a tuple if the last axis is 32 long.
load = primitive("load")
# (array, index): one element, without numba's check for a negative index.
item = primitive("item")
store = primitive("store")
# (array, index, lanes, mask): store the masked lanes side by side. It may write all 32 places.
pack = primitive("pack")
repeat = primitive("repeat")
lane_numbers = primitive("lane_numbers")
# Where either operand is NaN, these two give the second.
larger = primitive("larger")
smaller = primitive("smaller")
magnitude = primitive("magnitude")
square_root = primitive("square_root")
# (lanes, factor, term) and (total, term), fused where the CPU can.
multiply_add = primitive("multiply_add")
add_square = primitive("add_square")
# floor(log2(x)) as int8, for finite float32 lanes from 0 up. Zero gives -127.
exponents = primitive("exponents")
# Round floats, which must fit, towards zero.
to_int16 = primitive("to_int16")
# Widen integer lanes.
to_int32 = primitive("to_int32")
# (counters, condition): add one where the condition holds.
tally = primitive("tally")
# The sum of integer lanes, which must fit their type.
lane_sum = primitive("lane_sum")
# The largest of float lanes, none of which is NaN.
lane_max = primitive("lane_max")
# An integer whose bit i tells whether the condition holds in lane i.
bits = primitive("bits")
count_bits = primitive("count_bits")
# The position of the lowest set bit. `mask &= mask - 1` then clears it.
lowest_bit = primitive("lowest_bit")
# The set bits of all integer lanes together.
count_ones = primitive("count_ones")
# The first 16 bits of each float32 lane, as int16, in the order that suits the CPU. They have
# its sign and its rough size, and fill half as many registers.
upper_halves = primitive("upper_halves")
# Put lanes that are in the order of `upper_halves` back in their own.
in_lane_order = primitive("in_lane_order")
