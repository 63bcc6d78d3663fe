"""The C library, and its results as Python values."""

from pathlib import Path
from typing import NamedTuple

from swell import _native
from swell._native import ffi, lib


class Diagnostic(NamedTuple):
    """A message as a terminal shows it. Its line and column count from 1, and are 0 if it has no place."""

    text: str
    line: int
    column: int


class Error(Exception):
    """A build failed, or a kernel faulted."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(diagnostic.text for diagnostic in self.diagnostics)


class CancelledError(Error):
    """Another thread cancelled the build."""


def version() -> str:
    return str(ffi.string(lib.swell_version()), "ascii")


def library_path() -> Path:
    """Give the C library, which `TRITON_AMD_CODEGEN_PATH` may name."""
    return next(Path(_native.__file__).parent.glob("lib*"))


def take(result: object) -> tuple[bytes, list[Diagnostic]]:
    """Free a result, and give its output and warnings or raise its errors."""
    with ffi.gc(result, lib.swell_result_free):
        line, column, size = (ffi.new("size_t *") for _ in range(3))
        diagnostics: list[Diagnostic] = []
        while text := lib.swell_result_diagnostic(result, len(diagnostics), line, column):
            diagnostics.append(Diagnostic(ffi.string(text).decode(), line[0], column[0]))
        status = lib.swell_result_status(result)
        if status != lib.SWELL_STATUS_OK:
            raise (CancelledError if status == lib.SWELL_STATUS_CANCELLED else Error)(diagnostics)
        output = lib.swell_result_output(result, size)
        return bytes(ffi.buffer(output, size[0])), diagnostics
