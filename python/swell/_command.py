"""The `swell` command."""

import os
import signal
import sys

from swell._native import ffi, lib


def main() -> int:
    # Python's handler would wait for the library to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    argv = [ffi.new("char[]", os.fsencode(argument)) for argument in sys.argv]
    return int(lib.swell_main(os.fsencode(os.path.realpath(sys.argv[0])), len(argv), argv))
