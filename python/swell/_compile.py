"""Compiling, once or in a session."""

import os
import threading
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TypedDict, Unpack

from swell._calls import building, interruptibly
from swell._library import take
from swell._native import ffi, lib

Source = str | bytes | os.PathLike[str]
"""IR as text, as bitcode, or in a file."""


class Options(TypedDict, total=False):
    """The flags of `swell build`; `opt` is `-O` and `threads` is `-j`."""

    mcpu: str
    mattr: str
    opt: Literal[0, 1, 2, 3, "s", "z"]
    emit: Literal["hsaco", "obj", "asm", "llvm"]
    threads: int


class Session:
    """Remembers its last build, and compiles again only what an edit has touched."""

    def __init__(self, **options: Unpack[Options]) -> None:
        self._session = ffi.gc(lib.swell_session_new(), lib.swell_session_free)
        self._turn = threading.Lock()
        for name, value in options.items():
            flag = {"opt": "O", "threads": "j"}.get(name, name)
            if not lib.swell_session_set_option(self._session, flag.encode(), str(value).encode()):
                message = f"swell has no option {name}={value!r}"
                raise ValueError(message)

    def compile(self, *sources: Source, link: Iterable[Source] = ()) -> bytes:
        """Link the sources, and what they use of the libraries in `link`, and compile them."""
        with building(), self._turn:
            lib.swell_session_clear_sources(self._session)
            for index, source in enumerate([*sources, *link]):
                name, data = _read(source, index)
                lib.swell_session_add_source(self._session, name, data, len(data), index >= len(sources))
            output, diagnostics = interruptibly(
                lambda: take(lib.swell_session_compile(self._session)), stop=self.cancel
            )
        for diagnostic in diagnostics:
            warnings.warn(diagnostic.text, stacklevel=2)
        return output

    def cancel(self) -> None:
        """Make the build that another thread is running, if any, raise `CancelledError` soon."""
        lib.swell_session_cancel(self._session)


def compile(*sources: Source, link: Iterable[Source] = (), **options: Unpack[Options]) -> bytes:  # noqa: A001
    """Compile IR to a code object, or to what `emit` asks for."""
    return Session(**options).compile(*sources, link=link)


def _read(source: Source, index: int) -> tuple[bytes, bytes]:
    if isinstance(source, os.PathLike):
        return os.fsencode(source), Path(source).read_bytes()
    return f"<source {index}>".encode(), source.encode() if isinstance(source, str) else source
