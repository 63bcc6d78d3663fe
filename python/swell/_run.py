"""Running a kernel on the emulator."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from swell._library import take
from swell._native import ffi, lib


class Local(NamedTuple):
    """An OpenCL `__local` pointer to so many bytes."""

    size: int


def run(  # noqa: PLR0913
    code: bytes,
    kernel: str,
    *args: object,
    grid: int | Sequence[int] = 1,
    block: int | Sequence[int] = 1,
    dynamic_lds: int = 0,
    max_instructions: int = 0,
) -> None:
    """Run a kernel of a code object; `grid` counts workgroups, and `block` work-items.

    An argument is a contiguous array, which the kernel changes in place; a numpy scalar; `bytes`, for any
    other value; `None`, for a null pointer; or a `Local`. A fault raises `Error`.
    """
    # These own the memory that the structs point to.
    described = [_describe(index, arg) for index, arg in enumerate(args)]
    name, arguments = ffi.new("char[]", kernel.encode()), ffi.new("SwellArgument[]", described)
    fields = name, _dimensions(grid), _dimensions(block), dynamic_lds, arguments, len(args), max_instructions
    take(lib.swell_run(code, len(code), ffi.new("SwellLaunch *", fields)))


def _dimensions(size: int | Sequence[int]) -> list[int]:
    sizes = list(size) if isinstance(size, Sequence) else [size]
    return sizes + [1] * (3 - len(sizes))


def _describe(index: int, arg: Any) -> tuple[int, object, int]:  # noqa: ANN401
    if isinstance(arg, Local):
        return lib.SWELL_ARGUMENT_KIND_LOCAL, ffi.NULL, arg.size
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
