"""Triton and tinygrad. Each run is a process of its own, since both keep global state."""

import sys
from pathlib import Path

import numpy as np
import pytest
from support import EXAMPLES, KERNELS, LIBRARY, assert_not_llvms, daemon, save, sh

import swell

PYTHON = Path(sys.executable)
TRITON = EXAMPLES / "triton/kernels.py"
TRAIN = EXAMPLES / "tinygrad/train.py"
ALL_RIGHT = "add is right\nsoftmax is right\nmatmul is right\nattention is right\n"


def cached(pattern: str) -> list[bytes]:
    return [path.read_bytes() for path in Path("cache").rglob(pattern)]


def test_triton_takes_the_library_and_then_the_hook() -> None:
    with daemon() as socket:
        assert (
            sh(PYTHON, TRITON, "--stock", TRITON_AMD_CODEGEN_PATH=LIBRARY, SWELL_DAEMON=socket) == ALL_RIGHT
        )
        assert "builds: 4" in sh("swell daemon --status --socket", socket)
    assert sh(PYTHON, TRITON) == ALL_RIGHT
    # Neither run used the other's cache. LLVM's optimizer marks calls `tail`, and ran only in the first.
    assert sorted(b"tail call" in ir for ir in cached("*.llir")) == [False] * 4 + [True] * 4
    assert not any(b".num_vgpr" in assembly for assembly in cached("*.amdgcn"))
    # The first run gave swell the bitcode of Triton's LLVM. This is its text.
    for ir in cached("*.llir"):
        assert swell.compile(ir).startswith(b"\x7fELF")


@pytest.mark.parametrize("gpu", ["gfx1201", "gfx942"])
def test_triton_compiles_for_other_gpus(gpu: str) -> None:
    assert sh(PYTHON, TRITON, "--mcpu", gpu) == ALL_RIGHT


@pytest.mark.parametrize("gpu", ["gfx1100", "gfx942"])
def test_triton_runs_on_the_emulator(gpu: str) -> None:
    assert "value: 7" in sh(PYTHON, KERNELS / "driven.py", gpu)


@pytest.mark.parametrize("route", ["enable", "library"])
def test_triton_gets_back_a_gpu_that_swell_lacks(route: str) -> None:
    save(
        "lacking.py",
        f"""
import os, runpy, swell, triton
from triton.backends.compiler import GPUTarget
os.dup2(1, 2) if os.environ["SWELL_FALLBACK"] == "1" else None
swell.triton.enable() if {route == "enable"} else None
add = runpy.run_path("{TRITON}")["add"]
signature = dict(zip(add.arg_names, ["*fp32", "*fp32", "*fp32", "i32", "constexpr"]))
source = triton.compiler.ASTSource(add, signature, {{"block": 64}})
kernel = triton.compile(source, GPUTarget("hip", "gfx1250", 32))
assert ".num_vgpr" in kernel.asm["amdgcn"] and kernel.asm["hsaco"].startswith(b"\\x7fELF")
""",
    )
    variables = {"TRITON_AMD_CODEGEN_PATH": LIBRARY} if route == "library" else {}
    assert sh(PYTHON, "lacking.py", SWELL_FALLBACK="1", **variables).count("Triton's own compiler: ") == 1
    assert "gfx1250" in sh(PYTHON, "lacking.py", status=1, **variables)


def test_tinygrad_trains_as_it_does_on_the_cpu() -> None:
    ours, theirs = (
        np.array(sh(PYTHON, TRAIN, DEV=device, CC="clang-22").split(), float) for device in ("SWELL", "CPU")
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)
    assert ours[3] < ours[0]


def test_tinygrads_workers_compile_with_swell_and_its_loader_accepts_the_code() -> None:
    save(
        "null.py",
        """
import swell
from tinygrad import Tensor
from tinygrad.helpers import db_connection
from tinygrad.runtime.support.elf import elf_loader
import pickle, pathlib
swell.tinygrad.enable()
x = Tensor.empty(64, 64, dtype="half")
Tensor.realize(x @ x, x.float().softmax().sin())
query = "select name from sqlite_master where name like 'compile%'"
tables = [name for name, in db_connection().execute(query)]
assert len(tables) == 1 and swell.__version__ in tables[0], tables
for index, (blob,) in enumerate(db_connection().execute(f"select val from '{tables[0]}'")):
    code = pickle.loads(blob)
    image, sections, relocations = elf_loader(code)
    assert not relocations
    descriptor = next(section.header.sh_addr for section in sections if section.name == ".rodata")
    entry = descriptor + int.from_bytes(image[descriptor + 16 : descriptor + 24], "little", signed=True)
    assert entry == next(section.header.sh_addr for section in sections if section.name == ".text")
    assert not image[descriptor + 51] & 0x20, "WGP mode"
    pathlib.Path(f"cache/{index}.hsaco").write_bytes(code)
""",
    )
    sh(PYTHON, "null.py", DEV="NULL:AMDLLVM:gfx1100", PARALLEL="1")
    assert len(cached("*.hsaco")) > 1
    for code in cached("*.hsaco"):
        assert_not_llvms(code)
