"""Prints the CPU milliseconds that a framework takes to compile an example, from empty caches."""

import os
import runpy
import sys
import time
from pathlib import Path

import swell

framework, route, gpu, cache = sys.argv[1:]
examples = Path(__file__).resolve().parents[3] / "examples"
os.environ.pop("SWELL_DAEMON", None)
os.environ |= {"TRITON_CACHE_DIR": cache, "XDG_CACHE_HOME": cache}
# tinygrad compiles in this process, and runs nothing.
os.environ |= {"DEV": f"NULL:AMDLLVM:{gpu}", "PARALLEL": "0", "LLVM_PATH": "/usr/lib/llvm-22/lib/libLLVM.so"}
if route == "library":
    os.environ["TRITON_AMD_CODEGEN_PATH"] = str(swell.library_path())
example = runpy.run_path(str(next((examples / framework).glob("*.py"))))
if route == "enable":
    getattr(swell, framework).enable()
if framework == "triton":
    # Triton hashes its own files once in each process.
    sys.modules["triton.runtime.cache"].triton_key()

start = time.process_time()
list(example["build"](gpu) if framework == "triton" else example["train"](1))
print((time.process_time() - start) * 1000)
