"""The manifest's limits, as far as this machine lets us set them.

CPU is held by a cgroup of our own. Memory is only told: the collector finds the limit where a container would, in a
mount namespace of its own, and the budget for peak RSS stands in for the kernel. An overrun is then a figure.
"""

import contextlib
import os
import subprocess
from pathlib import Path

_CORES, _MEBIBYTES = 0.5, 300
_PERIOD = 100_000  # Microseconds, as the kubelet sets it.
_TELL = (
    "mount -t tmpfs limits /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory && "
    f"echo {_MEBIBYTES << 20} | tee /sys/fs/cgroup/memory.max > /sys/fs/cgroup/memory/memory.limit_in_bytes && "
    'exec "$@"'
)


@contextlib.contextmanager
def pod_limits():
    """Yields the words to put before a command, and a sentence on what they do."""
    with _cpu_group() as group:
        join = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / "cgroup.procs")] if group else []
        tell = ["unshare", *(["--map-root-user"] if os.getuid() else []), "--mount", "sh", "-c", _TELL, "sh"]
        tell = tell if _works([*tell, "true"]) else []
        cpu = f"a cgroup holds it to {_CORES} core" if join else "no CPU limit could be set"
        memory = f"{_MEBIBYTES} MiB is in its cgroup files, not enforced" if tell else "no memory limit could be given"
        yield [*join, *tell], f"{cpu}; {memory}"


def _works(command):
    try:
        return subprocess.run(command, capture_output=True, check=False).returncode == 0
    except OSError:
        return False


@contextlib.contextmanager
def _cpu_group():
    """Beneath the group that we are in, so that its limits still hold."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    paths = {controller: path for _, controllers, path in lines for controller in controllers.split(",")}
    quota = int(_CORES * _PERIOD)
    if "cpu" in paths:
        parent, file, setting = f"/sys/fs/cgroup/cpu{paths['cpu']}", "cpu.cfs_quota_us", str(quota)
    else:
        parent, file, setting = f"/sys/fs/cgroup{paths.get('', '')}", "cpu.max", f"{quota} {_PERIOD}"
    group = Path(parent, f"benchmark-{os.getpid()}")
    with contextlib.ExitStack() as stack:
        try:
            group.mkdir()
            stack.callback(group.rmdir)
            with (group / file).open("r+") as limit:
                limit.write(setting)
        except OSError:
            group = None
        yield group
