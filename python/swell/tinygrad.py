"""tinygrad with swell as its compiler for AMD GPUs, and a device, `SWELL`, that runs on the emulator."""

import struct
import sys
import time

from tinygrad.device import Compiled, CompileError, Compiler, Program, TinyELF
from tinygrad.helpers import DEV, Target, amdgpu_disassemble, getenv
from tinygrad.renderer.llvmir import AMDLLVMRenderer
from tinygrad.runtime.ops_python import PythonAllocator
from tinygrad.runtime.support import compiler_llvm

import swell

# tinygrad's own loops end, and may be long.
_MAX_INSTRUCTIONS = 2**64 - 1


def enable() -> None:
    """Compile with swell wherever tinygrad would use LLVM for an AMD GPU. Call it before using a device."""
    vars(compiler_llvm)["AMDLLVMCompiler"] = SwellCompiler
    # Compile workers are fresh processes, which get their renderer by unpickling it.
    AMDLLVMRenderer.__reduce__ = lambda self: (_renderer, (self.target,))  # type: ignore[method-assign]
    sys.modules["tinygrad.runtime.ops_swell"] = sys.modules[__name__]


def _renderer(target: Target) -> AMDLLVMRenderer:
    enable()
    return AMDLLVMRenderer(target)


class SwellCompiler(Compiler):
    """Gives linked code objects, since tinygrad's loader lacks most relocations."""

    def __init__(self, arch: str) -> None:
        """Compile for a GPU such as gfx1100. As with LLVM, `LLVMOPT=0` turns the optimizer off."""
        self.arch, self.optimize = arch, bool(getenv("LLVMOPT", 1))
        super().__init__(f"compile_swell_{swell.__version__}_{arch}{'_opt' * self.optimize}")

    def compile(self, src: str) -> bytes:
        """Compile one kernel."""
        try:
            return swell.compile(
                src, mcpu=self.arch, mattr="+cumode", opt=3 if self.optimize else 0, threads=1
            )
        except swell.Error as error:
            raise CompileError(str(error)) from error

    def disassemble(self, lib: bytes) -> None:
        """Print the code."""
        amdgpu_disassemble(lib)


class SwellProgram(Program["SwellDevice"]):
    """A kernel on the emulator."""

    def __init__(self, dev: "SwellDevice", obj: TinyELF) -> None:
        """Keep the code object."""
        super().__init__(dev, obj)
        self.obj = obj

    def __call__(
        self,
        *bufs: memoryview,
        global_size: tuple[int, int, int] = (1, 1, 1),
        local_size: tuple[int, int, int] = (1, 1, 1),
        vals: tuple[int, ...] = (),
        wait: bool = False,
        **_others: object,
    ) -> float | None:
        """Run it to its end, and give the seconds that the emulator took if they are wanted."""
        code, signature = self.obj.lib, self.obj.signature
        types = [dtype for _, _, dtype, _ in signature[len(signature) - len(vals) :]]
        values = [struct.pack(f"<{dtype.fmt}", value) for dtype, value in zip(types, vals, strict=True)]
        start = time.perf_counter()
        swell.run(
            code,
            self.obj.name,
            *bufs,
            *values,
            grid=global_size,
            block=local_size,
            max_instructions=_MAX_INSTRUCTIONS,
        )
        return time.perf_counter() - start if wait else None


class SwellDevice(Compiled):
    """`DEV=SWELL` emulates gfx1100, and `DEV=SWELL::gfx1201` another GPU."""

    def __init__(self, device: str) -> None:
        """Keep buffers in the host's memory."""
        arch = DEV.target("SWELL", arch="gfx1100").arch
        allocator = PythonAllocator(self)  # type: ignore[arg-type]
        super().__init__(device, allocator, [AMDLLVMRenderer], SwellProgram, arch=arch)
