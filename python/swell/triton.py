"""Triton with swell in place of LLVM's optimizer and code generator, for AMD GPUs."""

import math
from collections.abc import Sequence

from triton import knobs
from triton._C.libtriton import llvm
from triton.backends.amd import compiler as backend
from triton.compiler import CompiledKernel

import swell

_KEY = f"swell-{swell.__version__}"


class _WithoutOptimizer:
    """Triton's LLVM, as its AMD back end is to see it. Other back ends keep the real one."""

    def __getattr__(self, name: str) -> object:
        return getattr(llvm, name)

    def optimize_module(self, *_args: object, **_options: object) -> None:
        """Leave the module as it is, for swell to optimize."""


def enable() -> None:
    """Compile every later kernel for an AMD GPU with swell."""
    if isinstance(backend.llvm, _WithoutOptimizer):
        return
    if not hasattr(backend, "get_amd_codegen_path"):
        message = "swell needs Triton 3.9, whose code generator can be replaced"
        raise ImportError(message)
    earlier = knobs.runtime.add_stages_inspection_hook

    def hook(*args: object) -> object:
        # Without arguments, Triton asks what to add to its cache keys.
        if args:
            return earlier and earlier(*args)
        key, digest = earlier() if earlier else ("", "")
        return key + _KEY, f"{digest}{_KEY}"

    knobs.runtime.add_stages_inspection_hook = hook
    knobs.amd.codegen_path = str(swell.library_path())
    backend.llvm = _WithoutOptimizer()


def run(kernel: CompiledKernel, *args: object, grid: int | Sequence[int]) -> None:
    """Run what `triton.compile` gave on the emulator. `args` are as for `swell.run`, without constants."""
    facts = kernel.metadata
    programs = math.prod(grid) if isinstance(grid, Sequence) else grid
    # Triton adds these two pointers to every kernel.
    sizes = facts.global_scratch_size, facts.profile_scratch_size
    scratch = [bytearray(size * programs) if size else None for size in sizes]
    block = facts.num_warps * facts.warp_size
    swell.run(
        kernel.asm["hsaco"], facts.name, *args, *scratch, grid=grid, block=block, dynamic_lds=facts.shared
    )
