"""Compiles LLVM IR to AMD GPU code objects, and runs them on an emulator.

Every call into the compiler or the emulator releases the GIL.
"""

import importlib
from types import ModuleType

from swell._compile import Session, compile  # noqa: A004
from swell._library import CancelledError, Diagnostic, Error, library_path, version
from swell._run import Local, run

__all__ = ["CancelledError", "Diagnostic", "Error", "Local", "Session", "compile", "library_path", "run"]
__version__ = version()


def __getattr__(name: str) -> ModuleType:
    """Import `swell.triton` and `swell.tinygrad` on first use, since each needs its framework."""
    if name in {"triton", "tinygrad"}:
        return importlib.import_module(f"swell.{name}")
    message = f"module 'swell' has no attribute {name!r}"
    raise AttributeError(message)
