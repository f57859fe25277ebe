"""Debian's real Slurm: clusters with one slurmdbd, and no slurmd, GPU or systemd.

All daemons run in namespaces of their own. The network's, because slurmdbd binds every address; the
user's, so that root is not needed; and the processes', so that all end with the first.
"""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from tests.support.programs import program

_PROGRAMS = ("unshare", "nsenter", "ip", "munged", "mariadbd", "slurmdbd", "slurmctld", "slurmrestd", "sinfo")
_DAEMONS_TOO = f"{os.environ['PATH']}:/usr/sbin:/sbin"
_UNSHARE = ("unshare", "--map-user=slurm", "--map-group=slurm", "--keep-caps", "--net", "--pid", "--kill-child")
# Without a second address, Slurm resolves none at all. The first process ends when its input does, so
# nothing outlives even a test run that is killed.
_FIRST_PROCESS = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo && read _"
# A controller calls each node once. While that call stays open, the node does not count as unresponsive.
_SILENT_NODES = "import signal, socket; held = socket.create_server(('127.0.0.1', 6818)); signal.pause()"

_SLURMDBD = """\
AuthInfo=socket={folder}/munge.socket
DbdHost=localhost
DbdAddr=127.0.0.1
SlurmUser=slurm
PidFile={folder}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""
_SLURM = """\
ClusterName={name}
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
SlurmUser=slurm
SlurmctldPidFile={folder}/{name}.pid
StateSaveLocation={folder}/{name}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
AuthAltTypes=auth/jwt
AuthAltParameters=jwt_key={folder}/jwt.key
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass={folder}/munge.socket
# Backfill would start a waiting job after half a minute, in the midst of the tests.
SchedulerType=sched/builtin
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
GresTypes=gpu,mps
SlurmdTimeout=0
MessageTimeout={timeout}
MailProg=/bin/true
"""


class Site:
    def __init__(self, folder, first_process):
        self.folder = folder
        self._enter = ["nsenter", f"--target={first_process}", "--user", "--preserve-credentials", "--net"]
        self._key = os.urandom(32)
        self.daemons = {}
        self.clusters = []

    def run(self, cluster, *command):
        done = self._try(cluster, *command)
        assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
        return done.stdout

    def wait_for(self, cluster, *command, showing=""):
        for _ in range(150):
            done = self._try(cluster, *command)
            if done.returncode == 0 and showing in done.stdout:
                return
            time.sleep(0.1)
        logs = "".join(f"\n{log.name}:\n{log.read_text()[-1500:]}" for log in self.folder.glob("*.log"))
        raise AssertionError(f"gave up waiting for {command}: {done.stdout}{done.stderr}{logs}")

    def start_accounting(self):
        folder = self.folder
        self._write("munge.key", os.urandom(128))
        self._write("jwt.key", self._key)
        self._write("slurmdbd.conf", _SLURMDBD.format(folder=folder).encode())
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self._start("munged", "", "munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        (folder / "database").mkdir()
        self._start(
            *("mariadbd", "", "mariadbd", "--no-defaults", f"--datadir={folder}/database", f"--tmpdir={folder}"),
            *(f"--socket={folder}/database.socket", "--bind-address=127.0.0.1", "--skip-grant-tables"),
            *("--innodb-log-file-size=8M", "--innodb-flush-method=nosync", "--debug-no-sync"),
        )
        self.wait_for("", "mariadb-admin", "--no-defaults", f"--socket={folder}/database.socket", "ping")
        self._start("slurmdbd", "", "slurmdbd", "-D")
        self._start("nodes", "", sys.executable, "-c", _SILENT_NODES)

    def add_cluster(self, name, nodes_and_partitions, *rest_variables):
        self.clusters.append(name)
        for file, timeout in ((name, 3), (f"{name}-controller", 3600)):
            common = _SLURM.format(name=name, folder=self.folder, port=7000 + len(self.clusters), timeout=timeout)
            self._write(f"{file}.conf", (common + nodes_and_partitions).encode())
        (self.folder / name).mkdir()
        self.wait_for(name, "sacctmgr", "show", "cluster")
        self.start_controller(name)
        self._start(
            *(
                f"{name}-slurmrestd",
                name,
                "unshare",
                "--map-user=nobody",
                "--map-group=nogroup",
                "env",
                "SLURM_JWT=daemon",
            ),
            *rest_variables,
            *("slurmrestd", "-a", "rest_auth/jwt", f"unix:{self.rest_socket(name)}"),
        )
        self.wait_for(name, "test", "-S", self.rest_socket(name))

    def start_controller(self, cluster):
        self._start(cluster, f"{cluster}-controller", "slurmctld", "-D", "-i")
        self.wait_for(cluster, "sinfo", f"--clusters={cluster}")

    def signal_controller(self, cluster, how):
        [controller] = psutil.Process(self.daemons[cluster].pid).children()
        controller.send_signal(how)

    @contextlib.contextmanager
    def without_controller(self, cluster):
        self.signal_controller(cluster, signal.SIGKILL)
        self.daemons[cluster].wait(30)
        try:
            yield
        finally:
            self.start_controller(cluster)

    @contextlib.contextmanager
    def with_frozen_controller(self, cluster):
        self.signal_controller(cluster, signal.SIGSTOP)
        waiter = psutil.Process(self.daemons[cluster].pid)  # nsenter stops with its child, and wakes it when woken.
        while waiter.status() != psutil.STATUS_STOPPED:
            time.sleep(0.01)
        try:
            yield
        finally:
            waiter.resume()

    def rest_socket(self, cluster):
        return self.folder / f"{cluster}.socket"

    def token(self, cluster, lifespan=3600):
        """As scontrol prints it: SLURM_JWT=..."""
        return self.run(cluster, "scontrol", "token", f"lifespan={lifespan}")

    def client_path(self):
        """A PATH whose sinfo, squeue and scontrol are the real ones, run where the daemons are."""
        folder = self.folder / "bin"
        folder.mkdir(exist_ok=True)
        for name in ("sinfo", "squeue", "scontrol"):
            command = ["env", f"SLURM_CONF={self.folder}/{self.clusters[0]}.conf", *self._enter, program(name)]
            (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            (folder / name).chmod(0o755)
        return f"{folder}:{os.environ['PATH']}"

    def _write(self, name, content):
        (self.folder / name).touch(0o600)
        (self.folder / name).write_bytes(content)

    def _options(self, cluster):
        environment = {"PATH": _DAEMONS_TOO, "SLURM_CONF": f"{self.folder}/{cluster or 'slurm'}.conf"}
        return {"env": environment, "cwd": self.folder, "stdin": subprocess.DEVNULL}

    def _try(self, cluster, *command):
        return subprocess.run(
            [*self._enter, *command], capture_output=True, text=True, timeout=20, **self._options(cluster)
        )

    def _start(self, name, cluster, *command):
        with (self.folder / f"{name}.log").open("a") as log:
            self.daemons[name] = subprocess.Popen(
                [*self._enter, "--pid", *command], stdout=log, stderr=log, **self._options(cluster)
            )


@contextlib.contextmanager
def slurm_site():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", _DAEMONS_TOO)
        for name in _PROGRAMS:
            program(name)
    if refusal := subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True).stderr:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Slurm needs namespaces of its own: {refusal}")
    with (
        tempfile.TemporaryDirectory(prefix="slurm") as folder,  # pytest's own are too long for a socket's path.
        subprocess.Popen(
            [*_UNSHARE, "sh", "-c", _FIRST_PROCESS],
            env={"PATH": _DAEMONS_TOO},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as first,
    ):
        first.stdout.readline()
        site = Site(Path(folder), psutil.Process(first.pid).children()[0].pid)
        try:
            site.start_accounting()
            yield site
        finally:
            first.stdin.close()
            for daemon in site.daemons.values():
                daemon.wait(30)
