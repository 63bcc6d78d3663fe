"""clang's routes: swell as its linker, as its launcher, and as its caller."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest
from support import (
    DEVICE_LIBS,
    EXAMPLES,
    OPENCL,
    assert_not_llvms,
    check_squares,
    daemon,
    needs_device_libs,
    read,
    running,
    save,
    sh,
    unbundle,
)

import swell

SQUARES = EXAMPLES / "opencl/squares.cl"
SAXPY = EXAMPLES / "hip/saxpy.hip"
# Debian's HIP headers want a macro that clang no longer defines.
HIP = "-D__AMDGCN_WAVEFRONT_SIZE=32", f"--rocm-device-lib-path={DEVICE_LIBS}"
BARE_HIP = "-nogpuinc -nogpulib -O3 --offload-arch=gfx1100"
CALLER = "int value(void); kernel void k(global int *out) { *out = value(); }"


def check_saxpy(code: bytes) -> None:
    x, y = np.random.default_rng(0).standard_normal((2, 100), np.float32)
    expected = 3 * np.sin(x) + y
    swell.run(code, "saxpy", np.float32(3), x, y, np.int32(100), grid=2, block=64)
    np.testing.assert_allclose(y, expected, atol=1e-6)
    assert_not_llvms(code)


def stored(code: bytes) -> int:
    out = np.zeros(1, np.int32)
    swell.run(code, "k", out)
    return out[0]


def test_the_opencl_example_builds_in_three_ways() -> None:
    shutil.copytree(EXAMPLES, "examples")
    assert sh("make -C examples/opencl CLANG=clang-22").count("1 buffer is as expected") == 3
    for way in "linker", "launcher", "direct":
        assert_not_llvms(read(f"examples/opencl/{way}.hsaco"))


def test_llvms_own_code_can_be_told_from_ours() -> None:
    sh("clang-22", OPENCL, SQUARES, "-o k.hsaco")
    with pytest.raises(AssertionError):
        assert_not_llvms(read("k.hsaco"))


@pytest.mark.parametrize("library", ["-flto", "-fno-lto"])
@pytest.mark.parametrize("inputs", ["value.o", "-L. -lvalue", "-Wl,--whole-archive libvalue.a", "-Wl,@flags"])
def test_the_linker_takes_objects_and_archives_of_ir_or_code(library: str, inputs: str) -> None:
    save("k.cl", CALLER)
    save("value.cl", "int value(void) { return 42; } kernel void other(void) {}")
    save("flags", "-mllvm -amdgpu-early-inline-all=true\r\n'libvalue.a'")
    sh("swell shims shims")
    sh("clang-22", OPENCL, library, "-c value.cl")
    sh("llvm-ar-22 rc libvalue.a value.o")
    sh("clang-22", OPENCL, "-flto --ld-path=shims/ld.lld k.cl -o k.hsaco", inputs)
    assert stored(read("k.hsaco")) == 42
    swell.run(read("k.hsaco"), "other")


def test_the_launcher_optimizes_opencl_by_default_as_clang_does() -> None:
    unoptimized = OPENCL.removesuffix("-O3")
    assert "scratch_" not in sh("swell cc clang-22", unoptimized, SQUARES, "-S -o -")
    assert "scratch_" in sh("swell cc clang-22", unoptimized, SQUARES, "-S -o - -cl-opt-disable")


def test_a_host_link_goes_to_the_real_linker() -> None:
    save("main.c", "int main(void) { return 7; }")
    sh("swell shims shims")
    sh("clang-22 -flto --ld-path=shims/ld.lld main.c")
    sh("./a.out", status=7)


def test_what_the_launcher_cannot_do_is_named() -> None:
    assert "`-mllvm -amdgpu-waitcnt-forcezero`" in sh(
        "swell cc clang-22", OPENCL, SQUARES, "-mllvm -amdgpu-waitcnt-forcezero", status=2
    )
    save("bad.cl", "kernel void k(void) { missing = 1; }")
    for command in f"swell cc clang-22 {OPENCL} bad.cl", "swell build bad.cl --mcpu gfx1100 -o k":
        assert "bad.cl:1:23: error: use of undeclared identifier" in sh(command, status=1)
    assert "needs `--mcpu`" in sh("swell build bad.cl -o k", status=2)


@needs_device_libs
@pytest.mark.parametrize(
    "flags", ["-c --offload-arch=gfx1201", "-c --offload-new-driver -g", "-c -save-temps"]
)
def test_hip_runs_from_its_host_object(flags: str) -> None:
    sh("swell cc clang++-22 -O3 --offload-arch=gfx1100", *HIP, flags, SAXPY)
    code_objects = unbundle(read("saxpy.o"))
    assert len(code_objects) == 1 + flags.count("gfx")
    for code in code_objects.values():
        check_saxpy(code)


@needs_device_libs
def test_hip_takes_swell_as_its_linker() -> None:
    sh("swell shims shims")
    sh("clang++-22 -O3 --offload-arch=gfx1100 -foffload-lto -Bshims -c", *HIP, SAXPY)
    check_saxpy(unbundle(read("saxpy.o"))["gfx1100"])


@needs_device_libs
def test_build_takes_hip() -> None:
    sh("swell build --clang clang-22 --mcpu gfx1100 -o k.hsaco", SAXPY, HIP[0], "--device-libs", DEVICE_LIBS)
    check_saxpy(read("k.hsaco"))


@pytest.mark.parametrize("driver", ["--no-offload-new-driver", "--offload-new-driver"])
def test_relocatable_device_code_links_across_files(driver: str) -> None:
    save("value.hip", "__attribute__((device)) int value() { return 42; }")
    save(
        "k.hip",
        """struct dim3 { unsigned x, y, z; };
        extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
        __attribute__((device)) int value();
        extern "C" __attribute__((global)) void k(int *out) { *out = value(); } int main() {}""",
    )
    sh("swell cc clang++-22 -fgpu-rdc -c k.hip value.hip", BARE_HIP, driver)
    sh("swell cc clang++-22 -fgpu-rdc --hip-link k.o value.o -lamdhip64", BARE_HIP, driver)
    code = unbundle(read("a.out"))["gfx1100"]
    assert stored(code) == 42
    assert_not_llvms(code)


@needs_device_libs
def test_cmake_takes_the_launcher() -> None:
    # CMake wants ROCm's layout, which Debian does not have.
    package = Path("rocm/lib/cmake/hip-lang")
    package.mkdir(parents=True)
    save(
        f"{package}/hip-lang-config.cmake",
        """if(NOT TARGET hip-lang::device)
          add_library(hip-lang::device INTERFACE IMPORTED)
          target_link_libraries(hip-lang::device INTERFACE amdhip64)
          set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)
        endif()""",
    )
    settings = (
        "COMPILER=clang++-22",
        "ARCHITECTURES=gfx1100",
        "COMPILER_LAUNCHER=swell;cc",
        f"COMPILER_ROCM_ROOT={Path('rocm').absolute()}",
        "COMPILER_FORCED=1",
        "STANDARD_LIBRARIES=-lamdhip64",
    )
    sh(
        "cmake -B build -DCMAKE_BUILD_TYPE=Release -S",
        SAXPY.parent,
        *(f"-DCMAKE_HIP_{it}" for it in settings),
        HIPFLAGS=" ".join(HIP),
    )
    sh("cmake --build build")
    check_saxpy(unbundle(read("build/saxpy"))["gfx1100"])


@pytest.mark.parametrize("route", ["swell cc clang-22", "clang-22 -flto --ld-path=shims/ld.lld"])
def test_the_output_is_the_same_in_any_folder_and_from_one_session_of_the_daemon(
    route: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("SWELL_CACHE", "off")
    sh("swell shims shims")
    with daemon() as socket:
        for _ in range(2):
            sh(route, OPENCL, SQUARES, "-o warm.hsaco", SWELL_DAEMON=socket)
        assert "builds: 2\nsessions: 1\n" in sh("swell daemon --status --socket", socket)
    shutil.copytree("shims", "elsewhere/shims", symlinks=True)
    monkeypatch.chdir("elsewhere")
    sh(route, OPENCL, Path(shutil.copy(SQUARES, ".")), "-o cold.hsaco")
    assert read("cold.hsaco") == read("../warm.hsaco")
    check_squares(read("cold.hsaco"))


def test_watching_follows_headers() -> None:
    def wait_for(lines: Iterator[str], text: str) -> None:
        assert any(text in line for line in lines)

    Path("headers").mkdir()
    save("headers/value.h", "#define VALUE 1")
    save("k.cl", "#include <value.h>\nkernel void k(global int *out) { *out = VALUE + MORE; }")
    with running(
        "swell watch k.cl -I headers -D MORE=10 --mcpu gfx1100 --clang clang-22 -o k.hsaco"
    ) as lines:
        wait_for(lines, "built in")
        assert stored(read("k.hsaco")) == 11
        save("headers/value.h", "#error broken")
        wait_for(lines, "error: broken")
        save("headers/value.h", "#define VALUE 2")
        wait_for(lines, "built in")
        assert stored(read("k.hsaco")) == 12
