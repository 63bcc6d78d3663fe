"""Installs the package around a library that is built already, where maturin would compile it again."""

import re
import shutil
import sys
import sysconfig
from pathlib import Path

import cffi
from cffi.recompiler import make_py_source

root, library = Path(__file__).resolve().parents[2], Path(sys.argv[1]).resolve()
package = Path(sysconfig.get_path("purelib")) / "swell"
shutil.copytree(root / "python/swell", package, dirs_exist_ok=True, ignore=shutil.ignore_patterns("_native"))

native = package / "_native"
shutil.rmtree(native, ignore_errors=True)
native.mkdir()
(native / library.name).symlink_to(library)
ffi = cffi.FFI()
ffi.cdef(re.sub(r"(?ms)^#ifdef __cplusplus.*?^#endif|^#.*?$", "", (root / "include/swell.h").read_text()))
make_py_source(ffi, "ffi", str(native / "ffi.py"))
(native / "__init__.py").write_text(f"from .ffi import ffi\nlib = ffi.dlopen({str(library)!r})\n")

command = Path(sysconfig.get_path("scripts")) / "swell"
command.write_text(f"#!{sys.executable}\nfrom swell._command import main\nraise SystemExit(main())\n")
command.chmod(0o755)
