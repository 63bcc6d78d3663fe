"""Four Triton kernels: compiles them for an AMD GPU, runs them on the emulator and compares with numpy.

python kernels.py                                                  # with swell.triton.enable()
TRITON_AMD_CODEGEN_PATH=libswell_capi.so python kernels.py --stock  # only the code generator is swell's
"""

import argparse

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel

import swell.triton

SIZE, TILE = 64, 32


@triton.jit
def add(x: tl.tensor, y: tl.tensor, out: tl.tensor, count: tl.tensor, block: tl.constexpr) -> None:
    """Add two vectors."""
    at = tl.program_id(0) * block + tl.arange(0, block)
    inside = at < count
    tl.store(out + at, tl.load(x + at, mask=inside) + tl.load(y + at, mask=inside), mask=inside)


@triton.jit
def softmax(x: tl.tensor, out: tl.tensor, width: tl.tensor, block: tl.constexpr) -> None:
    """Take the softmax of each row."""
    column = tl.arange(0, block)
    at = tl.program_id(0) * width + column
    row = tl.load(x + at, mask=column < width, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, weights / tl.sum(weights, 0), mask=column < width)


@triton.jit
def matmul(a: tl.tensor, b: tl.tensor, out: tl.tensor, size: tl.tensor, block: tl.constexpr) -> None:
    """Multiply two square matrices."""
    step = tl.arange(0, block)
    rows, columns = tl.program_id(0) * block + step[:, None], tl.program_id(1) * block + step[None, :]
    total = tl.zeros((block, block), tl.float32)
    for k in range(0, size, block):
        left = tl.load(a + rows * size + k + step[None, :])
        total = tl.dot(left, tl.load(b + (k + step[:, None]) * size + columns), total)
    tl.store(out + rows * size + columns, total)


@triton.jit
def attention(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, block: tl.constexpr, width: tl.constexpr
) -> None:
    """Attend causally, with a running softmax."""
    step, feature = tl.arange(0, block), tl.arange(0, width)[None, :]
    rows = tl.program_id(0) * block + step
    queries = tl.load(q + rows[:, None] * width + feature)
    top, mass = tl.full((block,), -float("inf"), tl.float32), tl.zeros((block,), tl.float32)
    total = tl.zeros((block, width), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * block, block):
        at = (start + step)[:, None] * width + feature
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * width**-0.5
        scores = tl.where(rows[:, None] >= (start + step)[None, :], scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total = tl.dot(weights.to(tl.float16), tl.load(v + at), total * decay[:, None])
        top, mass = new_top, mass * decay + tl.sum(weights, 1)
    tl.store(out + rows[:, None] * width + feature, total / mass[:, None])


def build(gpu: str) -> list[CompiledKernel]:
    """Compile the kernels. With a GPU, `kernel[grid](...)` would do this."""
    target = GPUTarget("hip", gpu, 64 if gpu.startswith("gfx9") else 32)

    def one(kernel: triton.JITFunction, types: str, **constants: int) -> CompiledKernel:
        kinds = types.split() + ["constexpr"] * len(constants)
        aligned = {(at,): [["tt.divisibility", 16]] for at, kind in enumerate(kinds) if kind.startswith("*")}
        source = ASTSource(kernel, dict(zip(kernel.arg_names, kinds, strict=True)), constants, aligned)
        return triton.compile(source, target)

    return [
        one(add, "*fp32 *fp32 *fp32 i32", block=1024),
        one(softmax, "*fp32 *fp32 i32", block=1024),
        one(matmul, "*fp16 *fp16 *fp32 i32", block=TILE),
        one(attention, "*fp16 *fp16 *fp16 *fp32", block=TILE, width=SIZE),
    ]


def normalized(scores: np.ndarray) -> np.ndarray:
    """Take the softmax of each row, on the CPU."""
    weights = np.exp(scores - scores.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


def check(kernels: list[CompiledKernel]) -> None:
    """Run the kernels, and compare their results with numpy's."""
    random = np.random.default_rng(0)
    x, y = random.standard_normal((2, 3, 900), np.float32)
    halves = random.standard_normal((3, SIZE, SIZE)).astype(np.float16)
    q, k, v = halves.astype(np.float64)
    causal = np.where(np.tri(SIZE), q @ k.T * SIZE**-0.5, -np.inf)
    launches = [
        ([x, y], [x.size], 3, x + y, 0),
        ([x], [900], 3, normalized(x), 1e-7),
        (halves[:2], [SIZE], (SIZE // TILE,) * 2, q @ k, 1e-4),
        (halves, [], SIZE // TILE, normalized(causal) @ v, 2e-3),
    ]
    for kernel, (inputs, sizes, grid, expected, tolerance) in zip(kernels, launches, strict=True):
        out = np.zeros(expected.shape, np.float32)
        swell.triton.run(kernel, *inputs, out, *map(np.int32, sizes), grid=grid)
        np.testing.assert_allclose(out, expected, rtol=0, atol=tolerance)
        print(f"{kernel.name} is right")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mcpu", default="gfx1100")
    parser.add_argument("--stock", action="store_true", help="do not call swell.triton.enable()")
    flags = parser.parse_args()
    if not flags.stock:
        swell.triton.enable()
    check(build(flags.mcpu))
