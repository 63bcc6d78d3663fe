"""Triton with swell in place of LLVM's optimizer and code generator, and with the emulator for its GPU."""

from collections.abc import Sequence

import triton

if tuple(int(part) for part in triton.__version__.split(".")[:2]) < (3, 4):
    _MESSAGE = f"swell needs Triton 3.4 or later, and this is {triton.__version__}"
    raise ImportError(_MESSAGE)

from triton.compiler import CompiledKernel

import swell
from swell import _triton_compiler, _triton_driver
from swell._triton_driver import Tensor

__all__ = ["Tensor", "emulate", "enable", "run"]


def enable() -> None:
    """Compile every later kernel for an AMD GPU with swell."""
    _triton_compiler.install()


def emulate(mcpu: str = "gfx1100", *, stock: bool = False) -> None:
    """Make the emulator Triton's driver, so that `kernel[grid](...)` runs on arrays in the host's memory.

    swell compiles the kernels too, unless `stock` leaves that to Triton.
    """
    if not stock:
        enable()
    _triton_driver.install(mcpu)


def run(kernel: CompiledKernel, *args: object, grid: int | Sequence[int]) -> None:
    """Run what `triton.compile` gave on the emulator. `args` are as for `swell.run`, without constants."""
    facts = kernel.metadata
    scratch = _triton_driver.scratch(facts, grid if isinstance(grid, Sequence) else [grid])
    block = facts.num_warps * facts.warp_size
    swell.run(
        kernel.asm["hsaco"], facts.name, *args, *scratch, grid=grid, block=block, dynamic_lds=facts.shared
    )
