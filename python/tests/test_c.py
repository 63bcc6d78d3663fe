"""The C library, through its header."""

import re
import shutil

import pytest
from support import EXAMPLES, LIBRARY, ROOT, sh

HEADER = ROOT / "include/swell.h"


def test_two_threads_compile_without_a_leak_or_an_error() -> None:
    sh("cc -Wall -Wextra -Werror -pthread", EXAMPLES / "c/threads.c", "-I", HEADER.parent, LIBRARY)
    # Tables that live as long as the process are held by pointers to their middles: "possibly lost".
    leaks = "--leak-check=full --errors-for-leak-kinds=definite,indirect"
    assert sh("valgrind --error-exitcode=9", leaks, "./a.out") == "12 120\n"


@pytest.mark.skipif(not shutil.which("cbindgen"), reason="`cargo install cbindgen` provides it")
def test_the_header_is_current() -> None:
    generated = sh(
        "cbindgen --quiet --cpp-compat",
        ROOT / "crates/swell-capi/src/lib.rs",
        "--config",
        ROOT / "crates/swell-capi/cbindgen.toml",
    )
    assert generated == HEADER.read_text()


def test_the_library_exports_only_its_own_symbols() -> None:
    declared = set(re.findall(r"\b(swell_\w+)\(", HEADER.read_text()))
    tritons = {f"triton_amdgpu_{name}" for name in ("compile", "assemble", "free", "revision")}
    assert set(sh("nm --dynamic --defined-only --just-symbols", LIBRARY).split()) == declared | tritons
