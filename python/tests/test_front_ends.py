"""Kernels as each version of clang emits them, in text and in bitcode."""

import re

import numpy as np
import pytest
from support import DEVICE_LIBS, KERNELS, OPENCL, needs_device_libs, read, save, sh

import swell

each_clang = pytest.mark.parametrize("clang", ["clang-15", "clang-19", "clang-22"])
each_form = pytest.mark.parametrize("form", ["-S", "-c"])


def collatz_steps(n: int) -> int:
    return 0 if n == 1 else 1 + collatz_steps(3 * n + 1 if n % 2 else n // 2)


def integer(item: int) -> int:
    value = collatz_steps(64 - item) * -5 + (10, -20, 30)[item % 3]
    digits = np.base_repr(item * 7919, 5).count(str(item % 5))
    return (value + (2, 3, 5, 7, 11, 13, 17, 19)[item // 8], value - digits, value ^ item.bit_count(), value)[
        item % 4
    ]


def check_mixed(code: bytes) -> None:
    out, total = np.zeros(64, np.int32), np.zeros(1, np.int32)
    settings = np.int32(-5).tobytes() + np.int16([10, -20, 30, 0]).tobytes()
    swell.run(code, "integers", out, total, swell.Local(256), settings, block=64)
    assert list(out) == [integer(item) for item in range(64)]
    assert total[0] == out.sum()

    x = np.random.default_rng(0).standard_normal((64, 4), np.float32)
    vectors, halves, doubles = x.copy(), np.zeros(64, np.float16), np.zeros(64)
    swell.run(code, "floats", vectors, halves, doubles, block=64)
    assert (vectors == x[:, ::-1] * 2 + np.float32([1, 2, 3, 4])).all()
    assert (halves == np.float16(x[:, 0]) * np.float16(x[:, 1])).all()
    assert (doubles == abs(np.float64(x[:, 2])) / 3).all()

    expected = (np.arange(64) + (9 << 3)) ^ out
    swell.run(code, "assembly", out, np.uint32(9), block=64)
    assert (out == expected).all()


@each_clang
@each_form
@pytest.mark.parametrize("flags", ["-O3", "-O0 -g", "-Xclang -disable-llvm-passes -g"])
def test_kernels_run_right(clang: str, form: str, flags: str) -> None:
    sh(clang, OPENCL, form, flags, "-emit-llvm -o k.ir", KERNELS / "mixed.cl")
    check_mixed(swell.compile(read("k.ir")))
    check_mixed(swell.compile(read("k.ir"), opt=0))


@needs_device_libs
@each_clang
@each_form
def test_kernels_link_against_the_device_libraries(clang: str, form: str) -> None:
    sh(clang, OPENCL, form, "-mcode-object-version=5 -emit-llvm -o k.ir", KERNELS / "library.cl")
    sh("swell build k.ir -o k.hsaco --device-libs", DEVICE_LIBS)
    start = np.arange(-64.0, 64.0)
    x, y, total = np.float32(start), start.copy(), np.zeros(1, np.int32)
    swell.run(read("k.hsaco"), "library", x, y, total, grid=2, block=64)
    np.testing.assert_allclose(x, np.sin(start) + 2.5 ** (start / 64), atol=1e-6)
    np.testing.assert_allclose(y, np.arctan2(start, 2) * np.exp(start / 64), rtol=1e-14)
    assert total[0] == sum(32 - at.bit_length() + 64 for at in range(128))


def test_llvm_reads_and_compiles_the_bitcode_that_opt_writes() -> None:
    sh("clang-22", OPENCL, "-Xclang -disable-llvm-passes -g -c -emit-llvm -o k.bc", KERNELS / "mixed.cl")
    sh("swell opt -O3 k.bc -o ours.bc")
    assert read("ours.bc").startswith(b"BC\xc0\xde")
    sh("llc-22 -mcpu=gfx1100 -filetype=obj ours.bc -o k.o")
    sh("ld.lld-22 -shared k.o -o k.hsaco")
    check_mixed(read("k.hsaco"))


@needs_device_libs
@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_printf_and_images_have_llvms_metadata(level: str) -> None:
    def described(path: str) -> list[str]:
        lines = sh("llvm-readelf-22 --notes", path).splitlines()
        return [line for line in lines if re.search("printf|image|sampler|access|%", line)]

    save(
        "k.cl",
        """kernel void k(read_only image2d_t image, sampler_t sampler, float x) {
        printf("%d %s %v4hlf", 3, "text", read_imagef(image, sampler, (float2)x)); }""",
    )
    sh("clang-22", OPENCL, "-Xclang -disable-llvm-passes -c -emit-llvm k.cl")
    sh("swell build k.bc -o k.hsaco --verify --device-libs", DEVICE_LIBS, level)
    sh("clang-22", OPENCL, "-c k.cl")
    assert described("k.hsaco") == described("k.o") != []
