"""The manifest's limits, as far as this machine lets us set them.

Cgroups of our own hold CPU and memory. Where there is none for memory, the collector finds the limit where a container
would, in a mount namespace of its own, and the benchmark kills it once its RSS has been over the limit.
"""

import contextlib
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_CORES, _MEBIBYTES = 0.5, 300
_PERIOD = 100_000  # Microseconds, as the kubelet sets it.
_QUOTA, _BYTES = int(_CORES * _PERIOD), _MEBIBYTES << 20
# A controller's file and its content, in version 1 and in version 2.
_SETTINGS = {
    "cpu": (("cpu.cfs_quota_us", str(_QUOTA)), ("cpu.max", f"{_QUOTA} {_PERIOD}")),
    "memory": (("memory.limit_in_bytes", str(_BYTES)), ("memory.max", str(_BYTES))),
}
_TELL = (
    "mount -t tmpfs limits /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory && "
    f"echo {_BYTES} | tee /sys/fs/cgroup/memory.max > /sys/fs/cgroup/memory/memory.limit_in_bytes && "
    'exec "$@"'
)


class Limits(NamedTuple):
    prefix: Sequence[str] = ()  # The words to put before a command.
    note: str = ""
    kill_over: float | None = None  # MiB of RSS, where the kernel will not see to it.


@contextlib.contextmanager
def pod_limits():
    with contextlib.ExitStack() as stack:
        cpu, memory = (_limited_group(controller, stack) for controller in _SETTINGS)
        prefix = []
        for group in {cpu, memory} - {None}:
            prefix += ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / "cgroup.procs")]
        note = f"a cgroup holds it to {_CORES} core" if cpu else "no CPU limit could be set"
        if memory:
            yield Limits(prefix, f"{note}; a cgroup holds it to {_MEBIBYTES} MiB")
            return
        tell = ["unshare", *(["--map-root-user"] if os.getuid() else []), "--mount", "sh", "-c", _TELL, "sh"]
        tell = tell if _works([*tell, "true"]) else []
        note += f"; the benchmark kills it over {_MEBIBYTES} MiB, of which it is {'told' if tell else 'not told'}"
        yield Limits([*prefix, *tell], note, _MEBIBYTES)


def _works(command):
    try:
        return subprocess.run(command, capture_output=True, check=False).returncode == 0
    except OSError:
        return False


def _limited_group(controller, stack):
    """Beneath the group that we are in, so that its limits still hold."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    paths = {name: path for _, names, path in lines for name in names.split(",")}
    mount, (file, setting) = (
        (controller, _SETTINGS[controller][0]) if controller in paths else ("", _SETTINGS[controller][1])
    )
    if controller == "memory" and paths.get(mount) != "/":
        return None  # Whoever put us in that group manages it, and may watch it for processes that run out of memory.
    group = Path(f"/sys/fs/cgroup/{mount}{paths.get(mount, '')}", f"benchmark-{os.getpid()}")
    try:
        if not group.exists():  # In version 2, the controllers share it.
            group.mkdir()
            stack.callback(group.rmdir)
        with (group / file).open("r+") as limit:
            limit.write(setting)
    except OSError:
        return None
    return group
