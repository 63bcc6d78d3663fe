"""Running a kernel on the emulator."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from swell._calls import interruptibly
from swell._library import take
from swell._native import ffi, lib


class Local(NamedTuple):
    """An OpenCL `__local` pointer to so many bytes."""

    size: int


class Mapped(NamedTuple):
    """No argument, but memory of this process that the kernel may reach at its own address."""

    address: int
    size: int


def run(  # noqa: PLR0913
    code: bytes,
    kernel: str,
    *args: object,
    grid: int | Sequence[int] = 1,
    block: int | Sequence[int] = 1,
    dynamic_lds: int = 0,
    max_instructions: int = 0,
    global_offset: int | Sequence[int] = 0,
    dimensions: int = 0,
    cooperative: bool = False,
) -> None:
    """Run a kernel of a code object; `grid` counts workgroups, and `block` work-items.

    An argument is a contiguous array, which the kernel changes in place; a numpy scalar; `bytes`, for any
    other value; `None`, for a null pointer; or a `Local`. A fault raises `Error`.
    """
    # These own the memory that the structs point to.
    described = [_describe(index, arg) for index, arg in enumerate(args)]
    name, arguments = ffi.new("char[]", kernel.encode()), ffi.new("SwellArgument[]", described)
    fields = name, _three(grid, 1), _three(block, 1), dynamic_lds, arguments, len(args), max_instructions
    launch = ffi.new("SwellLaunch *", fields)
    options = ffi.new("SwellRunOptions *", (_three(global_offset, 0), dimensions, cooperative))
    # What the kernel prints goes straight to the file.
    if sys.stdout and not sys.stdout.closed:
        sys.stdout.flush()
    interruptibly(
        lambda: take(lib.swell_run_with(code, len(code), launch, options)),
        stop=lambda: lib.swell_run_stop(options),
    )


def _three(size: int | Sequence[int], default: int) -> list[int]:
    sizes = list(size) if isinstance(size, Sequence) else [size]
    return sizes + [default] * (3 - len(sizes))


def _describe(index: int, arg: Any) -> tuple[int, object, int]:  # noqa: ANN401
    if isinstance(arg, Local):
        return lib.SWELL_ARGUMENT_KIND_LOCAL, ffi.NULL, arg.size
    if isinstance(arg, Mapped):
        return lib.SWELL_ARGUMENT_KIND_MAPPED, ffi.cast("uint8_t *", arg.address), arg.size
    try:
        view = memoryview(bytes(8) if arg is None else arg)
    except TypeError:
        message = (
            f"argument {index} is a {type(arg).__name__}; give an array, or a scalar such as numpy.int32(1)"
        )
        raise TypeError(message) from None
    if not view.c_contiguous:
        message = f"argument {index} is not contiguous in row-major order"
        raise ValueError(message)
    is_value = arg is None or isinstance(arg, bytes) or (view.readonly and view.ndim == 0)
    kind = lib.SWELL_ARGUMENT_KIND_VALUE if is_value else lib.SWELL_ARGUMENT_KIND_BUFFER
    return kind, ffi.from_buffer("uint8_t[]", bytearray(view) if view.readonly else view), view.nbytes
