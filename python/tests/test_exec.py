"""HIP programs under `swell exec`, built by clang alone and with swell, on the headers of HIP 5 and HIP 7."""

import importlib.util
import shutil
from pathlib import Path

import pytest
from support import DEVICE_LIBS, EXAMPLES, KERNELS, needs_device_libs, sh

pytestmark = needs_device_libs

RUNTIME = KERNELS / "runtime.hip"
# Debian's HIP headers want a macro that clang no longer defines.
CLANG = f"clang++-22 -O2 -gline-tables-only -w --rocm-device-lib-path={DEVICE_LIBS} -D__AMDGCN_WAVEFRONT_SIZE"
PRINTED = "".join(f"{it}: {'-' * 70} {1.5 * it:5.2f} 10000000000 x%\n" for it in range(2))


def hip_7() -> str:
    """Give the flags for the headers in Triton's wheel, which lie over Debian's, and for swell's library."""
    triton = importlib.util.find_spec("triton")
    assert triton
    shutil.copytree("/usr/include/hip", "rocm/include/hip")
    headers = Path(triton.origin or "").parent / "backends/amd/include/hip"
    shutil.copytree(headers, "rocm/include/hip", dirs_exist_ok=True)
    sh("swell exec --write-library rocm/libamdhip64.so")
    return "--rocm-path=rocm --hip-version=7.1.0 -isystem rocm/include -Lrocm"


def test_the_example_runs_from_a_compressed_bundle_for_two_gpus() -> None:
    gpus = "--offload-arch=gfx1100,gfx1030 --offload-compress"
    sh(f"{CLANG}=32", gpus, EXAMPLES / "hip/streams.hip", "-lamdhip64")
    for flags in "", "--mcpu gfx1100":
        assert sh("swell exec", flags, "./a.out") == "the device says 2098176\nthe host says 2098176\n"
    assert "the code is for gfx1030, gfx1100" in sh("swell exec --mcpu gfx942 ./a.out", status=1)


@pytest.mark.parametrize(
    ("launcher", "flags", "device"),
    [
        ("", "=32 --offload-arch=gfx1100", "gfx1100 11.0 32"),
        ("swell cc", "=64 --offload-arch=gfx942 {hip_7}", "gfx942:sramecc+:xnack- 9.4 64"),
        ("swell cc", "=64 --offload-arch=gfx90a -mprintf-kind=buffered", "gfx90a:sramecc+:xnack- 9.0 64"),
    ],
)
def test_each_part_of_the_runtime(launcher: str, flags: str, device: str) -> None:
    sh(launcher, CLANG + flags.format(hip_7=hip_7()), RUNTIME, "-pthread -lamdhip64")
    for part in "memory", "graph", "processes", "malloc":
        sh("swell exec ./a.out", part)
    if "gfx90a" not in flags:
        sh("swell exec ./a.out cooperate")
    assert sh("swell exec ./a.out properties") == f"{device} 65536 4 16 3 1024 hipErrorInvalidConfiguration\n"
    assert sh("swell exec ./a.out printf") == f"before\n{PRINTED}after\n"
    assert "`value == 1' failed" in sh("swell exec ./a.out assert", status=1)

    fault = sh("swell exec ./a.out fault", status=1)
    line = next(at for at, text in enumerate(RUNTIME.read_text().splitlines(), 1) if "stray store" in text)
    for words in "kernel `store_at` faults", f"runtime.hip:{line}\n", "work-item (2, 0, 0)":
        assert words in fault
