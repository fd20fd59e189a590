"""How a matrix product is cut up for the caches. The kernel and its caller both need to know."""

from loomlet.machine import processor

# The most rows at a time, where they must be packed or their sums held; and the words of depth. A packed block of
# the right side then takes 384 or 256 KB, a part of L2, which is larger on processors with AVX-512.
BLOCK_ROWS, BLOCK_WORDS = (1040, 384) if processor().avx512 else (528, 256)
BLOCK_COLUMNS = 256

# A thread's scratch space, in 32-bit words. Rows of PACKED_ROWS, an odd number of cache lines,
# spread over all the sets of L1.
PACKED_ROWS = BLOCK_ROWS + 32
LEFT_AT = (BLOCK_WORDS + 16) * BLOCK_COLUMNS
SUMS_AT = LEFT_AT + (BLOCK_WORDS + 16) * PACKED_ROWS
START_AT = SUMS_AT + BLOCK_ROWS * BLOCK_COLUMNS
SPARE_AT = START_AT + BLOCK_COLUMNS
SCRATCH = SPARE_AT + 256

INTEGER_BYTES = 400_000  # of rounded rows at a time, in int8; they stay in L2 beside two panels of weights

QUERIES = 48  # attended at a time: three vectors across, or eight tiles of six rows down
