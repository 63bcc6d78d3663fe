"""A driver for Triton whose GPU is the emulator. Kernels work on the host's memory, in place."""

import functools
import math
import re
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import triton
from triton.backends.amd.compiler import HIPBackend
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction, KernelInterface

from swell._run import Mapped, run

# The kernel's own loops may be long, and Ctrl-C ends them.
_MAX_INSTRUCTIONS = 2**64 - 1
_FLOAT_FORMATS = {"fp16": "<e", "fp32": "<f", "f32": "<f", "fp64": "<d"}


class Tensor:
    """A numpy array, with what Triton asks of a tensor. Arguments of kernels become these by themselves."""

    def __init__(self, array: np.ndarray) -> None:
        """Share the array's memory, unless that is read-only."""
        self.array = array if array.flags.writeable else _writable_copy(array)

    def __getattr__(self, name: str) -> object:
        """Give the array's attributes, to heuristics and to functions that compute a grid."""
        return getattr(self.array, name)

    def data_ptr(self) -> int:
        """Give the address of the first element."""
        return int(self.array.ctypes.data)

    def ptr_range(self) -> int:
        """Give how far a kernel may reach from there. Triton's small offsets are never negative."""
        extent = _extent(self.array)
        return extent.size if extent.address == self.data_ptr() else 2**63

    def clone(self) -> "Tensor":
        """Save the elements, for an autotuner."""
        return Tensor(self.array.copy())

    def copy_(self, source: "Tensor") -> None:
        """Restore them."""
        self.array[...] = source.array

    def zero_(self) -> None:
        """Clear them."""
        self.array[...] = 0


def _extent(array: np.ndarray) -> Mapped:
    reaches = [(size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)]
    start = array.ctypes.data + sum(reach for reach in reaches if reach < 0)
    return Mapped(start, sum(map(abs, reaches)) + array.itemsize if array.size else 0)


def _writable_copy(array: np.ndarray) -> np.ndarray:
    """Keep the strides, which the kernel is told apart."""
    extent = _extent(array)
    offset = array.ctypes.data - extent.address
    copy = np.ndarray(array.shape, array.dtype, np.zeros(extent.size, np.uint8), offset, array.strides)
    copy[...] = array
    return copy


def _wrap(value: Any) -> Any:  # noqa: ANN401
    if isinstance(value, tuple):
        items = [_wrap(item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    return Tensor(value) if isinstance(value, np.ndarray) else value


def _taking_arrays(function: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(function)
    def wrapper(*args: object, **options: object) -> object:
        return function(*map(_wrap, args), **{name: _wrap(value) for name, value in options.items()})

    return wrapper


@functools.cache
def _accept_arrays() -> None:
    with_grid, is_within_2gb = KernelInterface.__getitem__, HIPBackend.is_within_2gb
    KernelInterface.__getitem__ = lambda self, grid: _taking_arrays(with_grid(self, grid))
    JITFunction.run = _taking_arrays(JITFunction.run)
    # Older releases import PyTorch to answer this.
    HIPBackend.is_within_2gb = staticmethod(
        lambda it: it.ptr_range() < 2**31 if hasattr(it, "ptr_range") else is_within_2gb(it)
    )


def install(mcpu: str) -> None:
    _accept_arrays()
    triton.runtime.driver.set_active(Driver(mcpu))


def scratch(metadata: object, grid: Sequence[int]) -> list[np.ndarray | None]:
    """Give the memory for the pointers that Triton adds to every kernel: one, or since 3.5 two."""
    sizes = [getattr(metadata, "global_scratch_size", 0)]
    if hasattr(metadata, "profile_scratch_size"):
        sizes.append(metadata.profile_scratch_size)
    return [np.zeros(size * math.prod(grid), np.uint8) if size else None for size in sizes]


def _memory(tensor: Any) -> Mapped:  # noqa: ANN401
    if isinstance(tensor, Tensor):
        return _extent(tensor.array)
    if not hasattr(tensor, "untyped_storage"):
        # What `triton.reinterpret` gives.
        return _memory(_wrap(tensor.base))
    if tensor.device.type != "cpu":
        message = f"the emulator needs tensors in the host's memory, and one is on {tensor.device}"
        raise ValueError(message)
    return Mapped(tensor.untyped_storage().data_ptr(), tensor.untyped_storage().nbytes())


def _flatten(kind: Any, value: Any) -> Iterator[bytes | Mapped]:  # noqa: ANN401
    """Give the kernel's arguments for one of the function's, and the memory that they point to."""
    if isinstance(kind, tuple):
        for part in zip(kind, value, strict=True):
            yield from _flatten(*part)
    elif kind.startswith("tensordesc"):
        yield from _flatten_descriptor(value)
    elif kind.startswith("*") and hasattr(value, "data_ptr"):
        yield from (struct.pack("<Q", value.data_ptr()), _memory(value))
    elif kind.startswith("*"):
        yield struct.pack("<Q", value or 0)
    elif kind == "bf16":
        yield struct.pack("<f", value)[2:]
    elif kind in _FLOAT_FORMATS:
        with np.errstate(over="ignore"):
            yield np.array(value, _FLOAT_FORMATS[kind]).tobytes()
    elif kind != "constexpr":
        size = (int(kind[1:]) + 7) // 8
        yield (int(value) % 256**size).to_bytes(size, "little")


def _flatten_descriptor(it: Any) -> Iterator[bytes | Mapped]:  # noqa: ANN401
    """Later releases have more flags."""
    flags = [it.padding == "nan"] if hasattr(it, "padding") else []
    flags += [it.round_f32_to_tf32] if hasattr(it, "round_f32_to_tf32") else []
    parts = (
        ("*", [it.base]),
        ("i64", [*it.shape, *it.strides]),
        ("i1", flags),
        ("i32", it.shape),
        ("i64", it.strides),
    )
    for kind, values in parts:
        for value in values:
            yield from _flatten(kind, value)


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:  # noqa: ANN401
        self.kinds, self.metadata = tuple(source.signature.values()), metadata

    def __call__(self, x: int, y: int, z: int, _stream: object, code: bytes, *rest: Any) -> None:  # noqa: ANN401
        _, details, enter_hook, exit_hook, *args = rest
        facts = self.metadata
        if enter_hook is not None:
            enter_hook(details)
        # The tensors own the memory that the arguments point to.
        tensors = _wrap(tuple(args))
        if x * y * z > 0:
            run(
                code,
                facts.name,
                *_flatten(self.kinds, tensors),
                *scratch(facts, (x, y, z)),
                grid=(x, y, z),
                block=facts.num_warps * facts.warp_size,
                dynamic_lds=facts.shared,
                max_instructions=_MAX_INSTRUCTIONS,
                cooperative=facts.launch_cooperative_grid,
            )
        if exit_hook is not None:
            exit_hook(details)


def _figure(code: bytes, key: bytes) -> int:
    """Read a number from the metadata note, which is MessagePack."""
    found = re.search(rb"(?s)[\xa0-\xbf]\." + key + rb"(?:([\0-\x7f])|\xcc(.)|\xcd(..)|\xce(....))", code)
    return int.from_bytes(b"".join(found.groups(b""))) if found else 0


class Driver:
    """What Triton asks of a driver, and of its `utils`."""

    launcher_cls = Launcher

    def __init__(self, mcpu: str) -> None:
        self.target = GPUTarget("hip", mcpu, 64 if mcpu.startswith("gfx9") else 32)
        self.utils = self

    def get_current_target(self) -> GPUTarget:
        return self.target

    def get_current_device(self) -> int:
        """Give each GPU a number of its own, since Triton keeps compiled kernels by device."""
        return int.from_bytes(self.target.arch.encode())

    def get_current_stream(self, _device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> object:
        return __import__("torch").device("cpu")

    def get_benchmarker(self) -> Callable[..., list[float]]:
        """Time one run on the emulator, so that an autotuner runs each of its choices and keeps one."""

        def benchmark(call: Callable[[], object], quantiles: Sequence[float], **_: object) -> list[float]:
            start = time.perf_counter()
            call()
            return [(time.perf_counter() - start) * 1000] * len(quantiles)

        return benchmark

    def get_device_properties(self, _device: object) -> dict[str, object]:
        return {
            "arch": self.target.arch,
            "warpSize": self.target.warp_size,
            "max_shared_mem": (160 if self.target.arch == "gfx950" else 64) << 10,
            "max_num_regs": 65536,
            "max_threads_per_sm": 2048,
            "multiprocessor_count": 4,
            "cooperativeLaunch": 1,
        }

    def load_binary(self, _name: str, code: bytes, *_: object) -> tuple[bytes, bytes, int, int, int]:
        """Give the module, the function, its registers, its spills and its most work-items."""
        spills = _figure(code, b"private_segment_fixed_size") // 4
        return code, code, _figure(code, b"vgpr_count"), spills, _figure(code, b"max_flat_workgroup_size")

    def unload_module(self, _module: object) -> None:
        """Each launch loads the code anew."""

    def set_printf_fifo_size(self, _size: int) -> None:
        """Let a kernel print any amount."""
