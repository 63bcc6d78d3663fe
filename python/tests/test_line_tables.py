"""DWARF line tables, as LLVM's tools read them."""

import json
import re

import pytest
from support import KERNELS, OPENCL, daemon, read, save, sh

SOURCE = """static void put(global int *out, int value) {
  *out = value;
}
kernel void k(global int *out, int n) {
  put(out, n * n);
}
"""
BUILD = "swell build k.cl --clang clang-22 --mcpu gfx1100 --cflag -g -o k.hsaco"


def frames_of_the_store() -> list[str]:
    """Give the function and the line of the only store, and of each call that it was inlined through."""
    assert "No errors." in sh("llvm-dwarfdump-22 --verify k.hsaco")
    (address,) = re.findall(r"global_store.*// (\w+):", sh("llvm-objdump-22 --disassemble-symbols=k k.hsaco"))
    frames = json.loads(sh("llvm-symbolizer-22 --output-style=JSON --basenames -e k.hsaco", f"0x{address}"))
    return ["{FunctionName} {FileName}:{Line}".format(**frame) for frame in frames[0]["Symbol"]]


def test_a_store_maps_to_its_line_and_moving_lines_compiles_nothing() -> None:
    with daemon() as socket:
        save("k.cl", SOURCE)
        sh(BUILD, SWELL_DAEMON=socket)
        assert frames_of_the_store()[:2] == ["put k.cl:2", "__clang_ocl_kern_imp_k k.cl:5"]
        save("k.cl", "\n" * 10 + SOURCE)
        stats = json.loads(sh(BUILD, "--stats -", SWELL_DAEMON=socket))
    assert (stats["optimized"], stats["generated"]) == (0, 0)
    assert frames_of_the_store()[:2] == ["put k.cl:12", "__clang_ocl_kern_imp_k k.cl:15"]


def test_the_tables_survive_a_link() -> None:
    save("k.cl", SOURCE)
    sh(BUILD, "--emit obj -o k.o")
    for linker in "ld.lld-22", "swell ld.lld":
        sh(linker, "-shared k.o -o k.hsaco")
        assert frames_of_the_store()[0] == "put k.cl:2"


@pytest.mark.parametrize("clang", ["clang-15", "clang-22"])
@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_the_tables_are_valid_and_change_no_code(clang: str, level: str) -> None:
    for debug in "-g0", "-g":
        sh(clang, OPENCL, debug, "-Xclang -disable-llvm-passes -c -emit-llvm -o k.bc", KERNELS / "mixed.cl")
        sh("swell build k.bc -o k.hsaco", level)
        sh("llvm-objcopy-22 --dump-section", f".text=text{debug}", "k.hsaco")
    assert read("text-g") == read("text-g0")
    assert "No errors." in sh("llvm-dwarfdump-22 --verify k.hsaco")
    assert "mixed.cl" in sh("llvm-dwarfdump-22 --debug-line k.hsaco")
