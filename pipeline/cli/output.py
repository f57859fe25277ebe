"""Writes to standard output in any encoding, and tolerates a closed pipe."""

import os
import sys


def write(text: str) -> None:
    try:
        sys.stdout.buffer.write(text.encode(sys.stdout.encoding, errors="backslashreplace"))
        sys.stdout.flush()
    except BrokenPipeError:  # As with `| head`. Python flushes again at exit, so redirect the output.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
