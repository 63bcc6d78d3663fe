"""Replaces the last three stages of Triton's AMD back end, and hands back to them what swell refuses."""

import functools
import os
import re
import tempfile
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import triton
from triton import knobs
from triton._C.libtriton import ir, llvm
from triton.backends.amd import compiler as backend

import swell
from swell._library import take
from swell._native import lib

T = TypeVar("T")
Metadata = dict[str, Any]

_STAGES = "make_llir", "make_amdgcn", "make_hsaco"
_stock: dict[str, Callable[..., Any]] = {}


class _Kernel(threading.local):
    """What one stage leaves for the next."""

    skips_optimizer = False
    llir: str | None = None
    """What the last `make_llir` gave."""
    lower_again: Callable[[], str]
    """Gives that IR with LLVM's optimizer run on it."""
    stock_assembly: str | None = None


_kernel = _Kernel()


class _Llvm:
    """Triton's LLVM, as its AMD back end is to see it. Other back ends keep the real one."""

    def __getattr__(self, name: str) -> object:
        return getattr(llvm, name)

    def optimize_module(self, *args: object, **options: object) -> None:
        if not _kernel.skips_optimizer:
            llvm.optimize_module(*args, **options)


def install() -> None:
    if _stock:
        return
    stages = backend.HIPBackend
    if not (hasattr(backend, "llvm") and all(hasattr(stages, name) for name in _STAGES)):
        message = (
            f"swell does not know the AMD back end of Triton {triton.__version__}; "
            "it is tested with 3.4 to 3.9"
        )
        raise ImportError(message)
    for name, stage in zip(_STAGES, (_make_llir, _make_amdgcn, _make_hsaco), strict=True):
        _stock[name] = getattr(stages, name)
        setattr(stages, name, staticmethod(stage))
    stages.hash = lambda self: f"{self.target}-swell-{swell.__version__}-{_may_fall_back()}"
    backend.llvm = _Llvm()


def _may_fall_back() -> bool:
    return os.environ.get("SWELL_FALLBACK") != "0"


def _fall_back(refusal: swell.Error, metadata: Metadata, stock: Callable[[], T]) -> T:
    """Warn only once Triton has succeeded, so that a mistake in the kernel is reported once."""
    if not _may_fall_back():
        raise refusal
    result = stock()
    cause = str(refusal).splitlines()[0]
    message = f"swell left `{metadata['name']}` to Triton's own compiler: {cause}"
    warnings.warn(message, stacklevel=1)
    return result


def _make_llir(module: Any, metadata: Metadata, options: Any) -> str:  # noqa: ANN401
    # Lowering changes the module in place.
    text = str(module) if _may_fall_back() else ""
    _kernel.lower_again = functools.partial(_lower_with_llvm, text, module.context, metadata, options)
    _kernel.skips_optimizer = True
    try:
        _kernel.llir = llir = str(_stock["make_llir"](module, metadata, options))
    finally:
        _kernel.skips_optimizer = False
    return llir


def _lower_with_llvm(text: str, context: object, metadata: Metadata, options: object) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.ttgir")
        path.write_text(text, encoding="utf-8")
        module = ir.parse_mlir_module(str(path), context)
    module.context = context
    return str(_stock["make_llir"](module, metadata, options))


def _make_amdgcn(llir: str, metadata: Metadata, options: Any) -> str:  # noqa: ANN401
    def stock() -> str:
        # A user may have put other IR in place of ours.
        optimized = _kernel.lower_again() if llir == _kernel.llir else llir
        _kernel.stock_assembly = assembly = str(_stock["make_amdgcn"](optimized, metadata, options))
        return assembly

    (metadata["name"],) = re.findall(r'define amdgpu_kernel void @"?([^"(]+)', llir)
    # Triton gives LLVM this as an option, and swell reads it from each instruction.
    fused = (
        re.sub(r"(?m)^(  %\S+ = f(?:add|sub|mul)) ", r"\1 contract ", llir)
        if options.enable_fp_fusion
        else llir
    )
    optimizes = os.environ.get("DISABLE_LLVM_OPT", "").lower() not in {"1", "on", "true"}
    try:
        assembly = swell.compile(fused, mcpu=options.arch, opt=3 if optimizes else 0, emit="asm").decode()
    except swell.Error as refusal:
        return _fall_back(refusal, metadata, stock)
    if knobs.amd.dump_amdgcn:
        print(assembly)  # noqa: T201
    return assembly


def _make_hsaco(assembly: str, metadata: Metadata, options: Any) -> bytes:  # noqa: ANN401
    def stock() -> bytes:
        return bytes(_stock["make_hsaco"](assembly, metadata, options))

    if assembly == _kernel.stock_assembly:
        return stock()
    try:
        return take(lib.swell_assemble(options.arch.encode(), assembly.encode()))[0]
    except swell.Error as refusal:
        return _fall_back(refusal, metadata, stock)
