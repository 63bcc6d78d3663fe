"""Launches Triton's kernels on numpy's arrays, with the emulator as the driver for a given GPU."""

import sys

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import swell


@triton.autotune([triton.Config({"block": size}) for size in (64, 128)], ["count"], restore_value=["out"])
@triton.jit
def accumulate(  # noqa: PLR0913, PLR0917
    out: tl.tensor, source: tl.tensor, stride: int, factor: float, count: int, block: tl.constexpr
) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    term = factor * tl.load(source + at * stride, at < count)
    tl.store(out + at, tl.load(out + at, at < count) + term, at < count)


@triton.jit
def square(out: tl.tensor, descriptor: tl.tensor) -> None:
    tile, at = descriptor.load([0, 0]), tl.arange(0, 16)
    tl.store(out + at[:, None] * 16 + at, tl.dot(tile, tile))


@triton.jit
def show(source: tl.tensor, offset: int) -> None:
    tl.device_print("value:", tl.load(source + offset))


swell.triton.emulate(sys.argv[1])

sums, terms = np.ones(100, np.float32), np.arange(200, dtype=np.float32)
for view in terms[::2], terms[::-2]:
    expected = sums + 0.5 * view
    kernel = accumulate[lambda it: (triton.cdiv(100, it["block"]),)](
        sums, view, view.strides[0] // 4, 0.5, 100
    )
    np.testing.assert_array_equal(sums, expected)
    assert "s_endpgm" in kernel.asm["amdgcn"]
    assert ".num_vgpr" not in kernel.asm["amdgcn"]
    assert kernel.n_regs > 0

matrix, product = np.tri(16, dtype=np.float16), np.zeros((16, 16), np.float32)
square[(1,)](product, TensorDescriptor(swell.triton.Tensor(matrix), [16, 16], [16, 1], [16, 16]))
np.testing.assert_array_equal(product, matrix @ matrix)

show[(1,)](np.arange(8), 7, num_warps=1)
with pytest.raises(swell.Error, match=r"(?s)out of bounds.*driven.py:"):
    show[(1,)](np.arange(8), 9, num_warps=1)
