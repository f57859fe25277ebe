"""Measures this process's memory use and its limit.

The resident size does not show recovery: one surviving object keeps a whole arena resident, though the rest of it is
free for new data. So `in_use` asks the allocators what they have handed out.
"""

import ctypes
import gc
import os
import re
from contextlib import suppress
from mmap import PAGESIZE
from pathlib import Path

_IN_SMALL_BLOCKS = re.compile(rb"# bytes in allocated blocks *= *([0-9,]+)")
_REPORT_SIZE = 16384  # CPython's report has a line for each of 32 size classes, and a few totals.
_MALLINFO = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


class _MallocInfo(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in _MALLINFO.split())


def resident_and_shared() -> tuple[int, int]:
    """Return the resident bytes, and how many of them are files or shared memory."""
    try:
        _, pages, shared, *_ = map(int, Path("/proc/self/statm").read_bytes().split())
    except OSError:
        import psutil  # It takes most of a MiB, so Linux does without.

        return int(psutil.Process().memory_info().rss), 0
    return pages * PAGESIZE, shared * PAGESIZE


def resident() -> int:
    """Return the anonymous resident bytes. This is cheap, and never less than `in_use`."""
    total, shared = resident_and_shared()
    return total - shared


def in_use() -> int:
    """Return the allocated bytes, or the resident size if the allocators cannot report them."""
    try:
        libc = ctypes.CDLL(None)
        return min(resident(), _from_malloc(libc) + _in_small_objects(libc))
    except (AttributeError, OSError, TypeError):  # Not glibc 2.33 or later, or not CPython.
        return resident()


def release() -> None:
    """Free cycles, and give free pages back to the system."""
    gc.collect()
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(ctypes.c_size_t(0))


def limit(root: Path = Path("/")) -> int:
    """Return the tightest limit of our cgroup and its ancestors, or else the machine's memory."""
    limits = [_machine_total()]
    for file in _limit_files(root):
        with suppress(OSError, ValueError):  # No such level here, or "max".
            limits.append(int(file.read_text(encoding="ascii")))
    return min(limits)


def _machine_total() -> int:
    with suppress(AttributeError, ValueError, OSError):  # Not every system can tell.
        return os.sysconf("SC_PHYS_PAGES") * PAGESIZE
    import psutil

    return int(psutil.virtual_memory().total)


def _limit_files(root: Path) -> list[Path]:
    try:
        lines = (root / "proc/self/cgroup").read_text(encoding="utf-8", errors="replace").splitlines()
    except OSError:
        return []
    files = []
    for line in lines:
        controllers, _, path = line.partition(":")[2].partition(":")
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        # A container may see only its own group, at the top of the mount.
        group = Path(path.lstrip("/"))
        files += [root / "sys/fs/cgroup" / mount / level / name for level in (group, *group.parents)]
    return files


def _from_malloc(libc: ctypes.CDLL) -> int:
    libc.mallinfo2.restype = _MallocInfo
    info = libc.mallinfo2()
    return int(info.uordblks + info.hblkhd)


def _in_small_objects(libc: ctypes.CDLL) -> int:
    """Read pymalloc's usage from the report of `sys._debugmallocstats`, captured in a buffer."""
    write_report, report = ctypes.pythonapi["_PyObject_DebugMallocStats"], ctypes.create_string_buffer(_REPORT_SIZE)
    libc.fmemopen.restype = ctypes.c_void_p
    stream = ctypes.c_void_p(libc.fmemopen(report, ctypes.c_size_t(_REPORT_SIZE), b"w"))
    if not stream:
        raise OSError("no stream for the allocator's report")
    try:
        has_own_allocator = write_report(stream)
    finally:
        libc.fclose(stream)
    if not has_own_allocator:  # PYTHONMALLOC=malloc
        return 0
    if not (found := _IN_SMALL_BLOCKS.search(report.value)):
        raise OSError("the allocator's report has an unknown form")
    return int(found[1].replace(b",", b""))
