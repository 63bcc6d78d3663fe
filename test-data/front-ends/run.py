"""Builds IREE's and Zig's kernels with swell, runs them on the emulator and compares with NumPy.

Usage: run.py SWELL SCRATCH_FOLDER
"""

import json
import re
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
SWELL, SCRATCH = sys.argv[1], Path(sys.argv[2])
RANDOM = np.random.default_rng(1)


def command(*words):
    return subprocess.run([str(word) for word in words], check=True, stdout=subprocess.PIPE, text=True).stdout


def launch(code, kernel, grid, block, inputs, expected, tolerance=0.0):
    """The last input is also the output."""
    args = []
    for index, array in enumerate(inputs):
        np.save(SCRATCH / f"{index}.npy", array)
        args.append({"buffer": f"{index}.npy"})
    np.save(SCRATCH / "expected.npy", expected.astype(inputs[-1].dtype))
    args[-1].update(expect="expected.npy", rtol=tolerance, atol=tolerance / 100)
    path = SCRATCH / "launch.json"
    path.write_text(json.dumps({"kernel": kernel, "grid": grid, "block": block, "args": args}))
    command(SWELL, "run", code, "--launch", path)
    print(f"ok {code.stem} {kernel}")


def iree_cases():
    def small(dtype, *shape):
        return RANDOM.integers(-8, 8, shape).astype(dtype)

    for name, dtype, (m, k, n) in (
        ("matmul", np.float16, (64, 128, 64)),
        ("ragged", np.float32, (37, 51, 29)),
    ):
        a, b = small(dtype, m, k), small(dtype, k, n)
        yield name, [a, b], a.astype(np.float32) @ b.astype(np.float32), 0.0
    rows = RANDOM.standard_normal((8, 1000), np.float32)
    yield "softmax", [rows], np.exp(rows) / np.exp(rows).sum(axis=1, keepdims=True), 1e-5
    x = RANDOM.standard_normal(1003, np.float32)
    yield "gate", [x], np.tanh(x) * x, 1e-5
    image, filters = small(np.int8, 10, 10, 16), small(np.int8, 3, 3, 16, 16)
    taps = [image[y : y + 8, x : x + 8].astype(np.int32) @ filters[y, x] for y in range(3) for x in range(3)]
    yield "conv", [image, filters], sum(taps), 0.0


def iree(gpu):
    folder = SCRATCH / gpu
    command(
        Path(sys.executable).with_name("iree-compile"),
        HERE / "linalg.mlir",
        "--iree-hal-target-device=hip",
        f"--iree-rocm-target={gpu}",
        f"--iree-hal-dump-executable-intermediates-to={folder}",
        f"--dump-compilation-phases-to={folder}",
        f"-o={folder}.vmfb",
    )
    executables = next(folder.glob("*executable-targets.mlir")).read_text()
    export = (
        r"export public @(\w+).*?hal.return %c(\d+)\w*, %c(\d+)\w*, %c(\d+)"
        r".*?workgroup_size = \[(\d+) : index, (\d+)"
    )
    exports = re.findall(export, executables, re.DOTALL)
    for stage in ("linked", "optimized"):
        code = SCRATCH / f"iree-{gpu}-{stage}.hsaco"
        command(SWELL, "build", next(folder.glob(f"*.{stage}.ll")), "--mcpu", gpu, "--verify", "-o", code)
        for name, inputs, expected, tolerance in iree_cases():
            [(kernel, *sizes)] = [it for it in exports if it[0].startswith(name)]
            grid, block = list(map(int, sizes[:3])), [*map(int, sizes[3:]), 1]
            launch(code, kernel, grid, block, [*inputs, np.ones_like(expected)], expected, tolerance)


def zig(gpu, mode):
    bitcode, code = SCRATCH / "zig.bc", SCRATCH / f"zig-{gpu}-{mode}.hsaco"
    target = ["-target", "amdgcn-amdhsa", "-mcpu", gpu, "-O", mode]
    output = ["-fno-emit-bin", f"-femit-llvm-bc={bitcode}"]
    command(sys.executable, "-m", "ziglang", "build-obj", HERE / "kernels.zig", *target, *output)
    command(SWELL, "build", bitcode, "--verify", "-O0" if mode == "Debug" else "-O3", "-o", code)
    rows = RANDOM.integers(0, 1 << 32, (32, 16), np.uint32)
    expected = np.sort(rows)
    for row in expected:
        wide, turn = int(row[15]) << 160 | int(row[14]), int(row[0]) % 200
        row[:2] = zlib.crc32(row.tobytes()), (wide << turn | wide >> 200 - turn) % (1 << 200) % 1000003
    launch(code, "sort_rows", [1, 1, 1], [32, 1, 1], [rows], expected)
    words = RANDOM.integers(0, 1000, 33, np.uint32)
    launch(code, "reverse", [1, 1, 1], [32, 1, 1], [words], np.append(words[31::-1], words.sum()))


for name in ("gfx942", "gfx1100", "gfx1201"):
    iree(name)
for name, mode in (("gfx1100", "Debug"), ("gfx942", "ReleaseSafe"), ("gfx1100", "ReleaseFast")):
    zig(name, mode)
