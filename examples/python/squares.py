"""Compiles IR and runs it on a numpy array."""

from pathlib import Path

import numpy as np

import swell

code = swell.compile(Path(__file__).parent / "../squares/squares.ll", mcpu="gfx1100")
sums = np.zeros(4, np.uint32)
swell.run(code, "sum_squares", sums, grid=4, block=64)
print(*sums)
