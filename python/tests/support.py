"""What the tests of the routes share. They run the `swell` on the path, and real front ends."""

import contextlib
import os
import shutil
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest

import swell

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
KERNELS = Path(__file__).parent / "kernels"
DEVICE_LIBS = Path(os.environ.get("DEVICE_LIBS", ROOT / "../shared/corpus/devicelibs")).resolve()
LIBRARY = Path(shutil.which("swell") or "").with_name("libswell_capi.so")
OPENCL = "--target=amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O3"

needs_device_libs = pytest.mark.skipif(not DEVICE_LIBS.is_dir(), reason=f"{DEVICE_LIBS} is missing")


def sh(*words: str | Path, status: int = 0, **variables: str | Path) -> str:
    """Run a command, and give its output, or its complaint if it is to fail. Strings are split at spaces."""
    command = [part for word in words for part in (word.split() if isinstance(word, str) else [word])]
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=600, check=False)
    assert done.returncode == status, done.stderr + done.stdout
    return done.stderr if status else done.stdout


def save(name: str, text: str) -> None:
    Path(name).write_text(text, encoding="utf-8")


def read(name: str) -> bytes:
    return Path(name).read_bytes()


@contextlib.contextmanager
def running(command: str) -> Iterator[Iterator[str]]:
    """Keep a command running, and give the lines of its standard error. They end if it hangs."""
    with subprocess.Popen(f"timeout 120 {command}".split(), stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            yield process.stderr
        finally:
            process.terminate()


@contextlib.contextmanager
def daemon() -> Iterator[Path]:
    with running("swell daemon --socket daemon.sock") as lines:
        assert next(lines).startswith("listening")
        yield Path("daemon.sock").absolute()


def unbundle(host: bytes) -> dict[str, bytes]:
    """Give the code object for each GPU, from the offload bundle in a host object or program."""
    bundle = host[host.index(b"__CLANG_OFFLOAD_BUNDLE__") :]
    (count,), at, found = struct.unpack_from("<Q", bundle, 24), 32, {}
    for _ in range(count):
        offset, size, length = struct.unpack_from("<3Q", bundle, at)
        at += 24 + length
        if size:
            found[bundle[at - length : at].decode().split("--")[1]] = bundle[offset : offset + size]
    return found


def check_squares(code: bytes) -> None:
    """Run the kernel of `examples/squares` and `examples/opencl`."""
    sums = np.zeros(4, np.uint32)
    swell.run(code, "sum_squares", sums, grid=4, block=64)
    assert list(sums) == list((np.arange(256) ** 2).reshape(4, 64).sum(1))


def assert_not_llvms(code: bytes) -> None:
    """LLVM's back end records each function's use of registers in symbols, and its linker signs its work."""
    assert b".num_vgpr" not in code
    assert b"Linker: " not in code
