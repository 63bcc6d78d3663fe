"""The Python package itself."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pytest
from support import EXAMPLES, OPENCL, check_squares, daemon, read, sh

import swell

SQUARES = EXAMPLES / "squares/squares.ll"
ADD = """define amdgpu_kernel void @add(ptr %out, ptr %in, i32 %n) {
  %x = load i32, ptr %in
  %y = add i32 %x, %n
  store i32 %y, ptr %out
  ret void
}"""


def test_the_example_prints_its_sums() -> None:
    assert sh(Path(sys.executable), EXAMPLES / "python/squares.py") == "85344 605536 1650016 3218784\n"


def test_options_give_what_the_command_gives() -> None:
    sh("swell build", SQUARES, "-o k.s --mcpu gfx1201 --mattr +cumode -O1 --emit asm")
    assert swell.compile(SQUARES, mcpu="gfx1201", mattr="+cumode", opt=1, emit="asm") == read("k.s")
    with pytest.raises(ValueError, match="opt=4"):
        swell.compile(SQUARES, opt=4)


def test_a_library_supplies_what_is_missing() -> None:
    user = """declare i32 @f()
        define amdgpu_kernel void @k(ptr %p) { %x = call i32 @f() store i32 %x, ptr %p ret void }"""
    out = np.zeros(1, np.int32)
    swell.run(swell.compile(user, link=["define i32 @f() { ret i32 7 }"], mcpu="gfx1100"), "k", out)
    assert out[0] == 7


def test_an_error_has_its_place_and_crosses_processes() -> None:
    with pytest.raises(swell.Error, match="`%z` is not defined") as caught:
        swell.compile(ADD.replace("%x, %n", "%z, %n"), mcpu="gfx1100")
    assert pickle.loads(pickle.dumps(caught.value)).diagnostics[0][1:] == (3, 16)  # noqa: S301


def test_an_array_may_be_both_input_and_output() -> None:
    both = np.array([5], np.int32)
    swell.run(swell.compile(ADD, mcpu="gfx1100"), "add", both, both, np.int32(2))
    assert both[0] == 7


@pytest.mark.parametrize(
    ("source", "number", "error", "message"),
    [
        (np.zeros(1), 2, TypeError, "argument 2 is a int"),
        (np.zeros(1), np.int64(2), swell.Error, "has 4 bytes, but the launch gives 8"),
        (np.zeros(4)[::2], np.int32(2), ValueError, "argument 1 is not contiguous"),
        (None, np.int32(2), swell.Error, "faults"),
    ],
)
def test_bad_arguments_are_named(
    source: object, number: object, error: type[Exception], message: str
) -> None:
    with pytest.raises(error, match=message):
        swell.run(swell.compile(ADD, mcpu="gfx1100"), "add", np.zeros(1), source, number)


def test_another_thread_runs_during_a_build_and_cancels_it() -> None:
    session = swell.Session(mcpu="gfx1100")
    large = "\n".join(ADD.replace("@add", f"@add{index}") for index in range(20_000))
    with ThreadPoolExecutor() as pool:
        build = pool.submit(session.compile, large)
        while wait([build], timeout=0.001).not_done:
            session.cancel()
    assert isinstance(build.exception(), swell.CancelledError)
    check_squares(session.compile(SQUARES))


def test_a_forked_child_compiles_with_its_parents_session() -> None:
    session = swell.Session(mcpu="gfx1100")
    session.compile(SQUARES)
    large = "\n".join(ADD.replace("@add", f"@add{index}") for index in range(200))
    with ThreadPoolExecutor() as pool:
        pool.submit(session.compile, large)
        child = multiprocessing.get_context("fork").Process(
            target=lambda: check_squares(session.compile(SQUARES)), daemon=True
        )
        child.start()
    child.join(120)
    assert child.exitcode == 0


def test_ctrl_c_stops_a_kernel() -> None:
    spin = """define amdgpu_kernel void @k(ptr %p) {
        br label %loop
        loop: store volatile i32 0, ptr %p
        br label %loop }"""
    code = swell.compile(spin, mcpu="gfx1100")
    # A job in the background starts with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        swell.run(code, "k", np.zeros(1), max_instructions=2**63)


def test_a_launch_gives_its_offset_and_dimensions() -> None:
    ir = """define amdgpu_kernel void @k(ptr %p) {
        %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
        %at = getelementptr i8, ptr addrspace(4) %hidden, i64 40
        %facts = load <13 x i16>, ptr addrspace(4) %at, align 8
        store <13 x i16> %facts, ptr %p, align 2
        ret void }"""
    out = np.zeros(13, np.uint16)
    swell.run(swell.compile(ir, mcpu="gfx1100"), "k", out, global_offset=(7, 8), dimensions=3)
    assert list(out[::4]) == [7, 8, 0, 3]


def test_the_daemon_is_used_if_it_is_there(monkeypatch: pytest.MonkeyPatch) -> None:
    with daemon() as socket:
        monkeypatch.setenv("SWELL_DAEMON", str(socket))
        code = swell.compile(SQUARES, mcpu="gfx1100")
        assert "builds: 1" in sh("swell daemon --status --socket", socket)
    assert swell.compile(SQUARES, mcpu="gfx1100") == code


def test_the_packages_command_stands_in_for_the_linker() -> None:
    sh(Path(sys.executable).with_name("swell"), "shims shims")
    sh("clang-22", OPENCL, "-flto --ld-path=shims/ld.lld -o k.hsaco", EXAMPLES / "opencl/squares.cl")
    check_squares(read("k.hsaco"))
