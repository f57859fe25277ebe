"""A real kube-apiserver and etcd on loopback, with RBAC on. No kubelet, scheduler or controller runs.

The fixture `cluster` is one for the whole run, so each test keeps to namespaces of its own.
"""

import asyncio
import base64
import contextlib
import http.client
import importlib
import itertools
import json
import os
import secrets
import shutil
import ssl
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest
import trustme

from tests.support.peers import free_port
from tests.support.process import ROOT
from tests.support.programs import program

OWN_NETWORK = "10.244.0.0/16"  # Inside `in_own_network`, each of these addresses is local.

_PATH = f"{ROOT / 'build' / 'kubernetes' / 'bin'}:{os.environ['PATH']}:/usr/sbin:/sbin"
_RBAC = "rbac.authorization.k8s.io"
_names = itertools.count(1)


class ApiError(Exception):
    def __init__(self, status, text):
        super().__init__(f"{status}: {text}")
        self.status = status


class Cluster:
    """Objects are plain data. Those that name a stored one need only apiVersion, kind and metadata."""

    def __init__(self, folder):
        self.folder, self.port, self.admin_token = folder, free_port(), secrets.token_hex(16)
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca_file = str(folder / "ca.crt")
        self.authority = trustme.CA()  # The server takes client certificates from it too.
        self.authority.cert_pem.write_to_path(self.ca_file)
        self.authority.issue_cert("127.0.0.1", "localhost").private_key_and_cert_chain_pem.write_to_path(
            folder / "server.pem"
        )
        trustme.CA(key_type=trustme.KeyType.RSA).private_key_pem.write_to_path(folder / "accounts.key")
        (folder / "tokens.csv").write_text(f"{self.admin_token},admin,admin,system:masters\n")
        self._tls = ssl.create_default_context(cafile=self.ca_file)
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self._daemons, self._resources = {}, {}

    def request(self, method, path, body=None, *, token=None, content_type="application/json"):
        """As the administrator, unless a token is given. Raises ApiError."""
        headers = {"Authorization": f"Bearer {token or self.admin_token}", "Content-Type": content_type}
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls, timeout=60)
        with contextlib.closing(connection):
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            text = response.read().decode()
        if response.status >= 300:
            raise ApiError(response.status, text)
        return json.loads(text) if text.startswith("{") else text

    def collection(self, thing):
        """The path under which such objects are kept."""
        version = thing["apiVersion"]
        root = "/api/v1" if version == "v1" else f"/apis/{version}"
        if (version, thing["kind"]) not in self._resources:
            listed = self.request("GET", root)["resources"]
            self._resources |= {(version, one["kind"]): one for one in listed if "/" not in one["name"]}
        resource = self._resources[version, thing["kind"]]
        scope = f"/namespaces/{thing['metadata'].get('namespace', 'default')}" if resource["namespaced"] else ""
        return f"{root}{scope}/{resource['name']}"

    def path(self, thing):
        return f"{self.collection(thing)}/{thing['metadata']['name']}"

    def create(self, thing):
        """Returns it as stored. Unknown fields are refused. A `status` is set too."""
        stored = self.request("POST", f"{self.collection(thing)}?fieldValidation=Strict", thing)
        return self.set_status(stored, thing["status"]) if thing.get("status") else stored

    def get(self, thing):
        return self.request("GET", self.path(thing))

    def patch(self, thing, changes, subresource=""):
        path = f"{self.path(thing)}/{subresource}".removesuffix("/")
        return self.request("PATCH", path, changes, content_type="application/merge-patch+json")

    def set_status(self, thing, status):
        return self.patch(thing, {"status": status}, "status")

    def delete(self, thing):
        self.request("DELETE", self.path(thing), {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})

    def namespace(self, name=None, **metadata):
        """Makes one, and returns its name."""
        name = name or f"test-{next(_names)}"
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, **metadata}})
        return name

    def pod(self, namespace, name, ip=None, *, ports=(), spec=None, **metadata):
        """Makes one. With an IP it is running and ready."""
        container = {"name": "main", "image": "main:1", "ports": [{"containerPort": port} for port in ports]}
        metadata = {"namespace": namespace, "name": name, **metadata}
        spec = {"containers": [container], **(spec or {})}
        pod = self.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        return self.run_pod(pod, ip) if ip else pod

    def run_pod(self, pod, ip, **status):
        """Says what a kubelet would."""
        ready = [{"type": "Ready", "status": "True"}]
        return self.set_status(
            pod, {"phase": "Running", "podIP": ip, "podIPs": [{"ip": ip}], "conditions": ready, **status}
        )

    def service_account(self, namespace, name="collector"):
        """Makes one without rights, and returns a token."""
        self.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": namespace, "name": name}})
        return self.token(namespace, name)

    def token(self, namespace, name="collector", **spec):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        return self.request("POST", path, {"spec": spec})["status"]["token"]

    def grant(self, namespace, resources, *, name="collector", verbs=("list", "watch"), group="", everywhere=False):
        """Gives a ServiceAccount rights in its own namespace, or in the whole cluster."""
        kind, role = "ClusterRole" if everywhere else "Role", f"grant-{next(_names)}"
        head = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": role, "namespace": namespace}}
        self.create(head | {"kind": kind, "rules": [{"apiGroups": [group], "resources": resources, "verbs": verbs}]})
        subjects = [{"kind": "ServiceAccount", "namespace": namespace, "name": name}]
        self.create(head | {"kind": f"{kind}Binding", "subjects": subjects, "roleRef": {"kind": kind, "name": role}})

    def kubeconfig(self, folder, token=None):
        """Writes one, the administrator's unless a token is given, and returns its path."""
        ca = base64.b64encode(self.authority.cert_pem.bytes()).decode()
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": self.url, "certificate-authority-data": ca}}],
            "users": [{"name": "test", "user": {"token": token or self.admin_token}}],
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        return str(folder / "kubeconfig")

    @contextlib.contextmanager
    def in_cluster(self, folder, token=None, namespace="default"):
        """Makes this process look like a pod to our collector. Yields the folder with `token` in it."""
        account = self._account_folder(folder, token, namespace)
        with mock.patch("pipeline.kubernetes.access.SERVICE_ACCOUNT", account):
            with mock.patch.dict(os.environ, self._pod_environment()):
                yield account

    def as_pod(self, folder, token=None, namespace="default"):
        """What to put before a command, ours or the reference, so that it finds itself in a pod."""
        account, place = self._account_folder(folder, token, namespace), "/var/run/secrets/kubernetes.io"
        mount = f'mount -t tmpfs none /var/run && mkdir -p {place} && ln -s "$0" {place}/serviceaccount && exec "$@"'
        variables = [f"{name}={value}" for name, value in self._pod_environment().items()]
        return "env", *variables, _program("unshare"), "-rm", "sh", "-c", mount, str(account)

    def start(self, *flags):
        """The flags are the API server's."""
        peer = f"http://127.0.0.1:{free_port()}"
        self.spawn(
            *("etcd", f"--data-dir={self.folder}/etcd", f"--initial-cluster=default={peer}"),
            *(f"--listen-client-urls={self._etcd_url}", f"--advertise-client-urls={self._etcd_url}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
            *("--heartbeat-interval=20", "--election-timeout=100", "--unsafe-no-fsync"),
        )
        self.start_api_server(*flags)

    def start_api_server(self, *flags):
        folder = self.folder
        self.spawn(
            *("kube-apiserver", f"--etcd-servers={self._etcd_url}", f"--cert-dir={folder}"),
            *("--bind-address=127.0.0.1", f"--secure-port={self.port}"),
            *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *(f"--tls-cert-file={folder}/server.pem", f"--tls-private-key-file={folder}/server.pem"),
            *(f"--client-ca-file={self.ca_file}", f"--token-auth-file={folder}/tokens.csv"),
            *("--authorization-mode=RBAC", "--service-account-issuer=https://kubernetes.default.svc"),
            f"--service-account-key-file={folder}/accounts.key",
            f"--service-account-signing-key-file={folder}/accounts.key",
            *("--service-cluster-ip-range=10.96.0.0/16,fd00:96::/112", "--allow-privileged"),
            "--disable-admission-plugins=ServiceAccount",  # It waits for accounts that a controller would make.
            *flags,
        )
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and all(daemon.poll() is None for daemon in self._daemons.values()):
            with contextlib.suppress(OSError, ApiError):
                self.request("GET", "/readyz")
                self.request("GET", "/api/v1/namespaces/default")
                return
            time.sleep(0.1)
        logs = "".join(f"\n{log.name}:\n{log.read_text()[-1500:]}" for log in folder.glob("*.log"))
        raise AssertionError(f"the API server did not come up:{logs}")

    def stop_api_server(self):
        self._kill("kube-apiserver")

    @contextlib.contextmanager
    def without_api_server(self):
        self.stop_api_server()
        try:
            yield
        finally:
            self.start_api_server()

    def stop(self):
        for name in list(self._daemons):
            self._kill(name)

    def spawn(self, name, *arguments, env=None):
        """Runs a program, given by name or path, until the cluster stops."""
        command = _program("setpriv"), "--pdeathsig=KILL", _program(name), *arguments  # Not even a killed run leaks it.
        with (self.folder / f"{Path(name).name}.log").open("ab") as log:
            self._daemons[name] = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env)

    def _kill(self, name):
        daemon = self._daemons.pop(name)
        daemon.kill()
        daemon.wait()

    def _account_folder(self, folder, token, namespace):
        account = folder / "serviceaccount"
        account.mkdir(exist_ok=True)
        shutil.copy(self.ca_file, account / "ca.crt")
        (account / "token").write_text(token or self.admin_token)
        (account / "namespace").write_text(namespace)
        return account

    def _pod_environment(self):
        return {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(self.port)}


@contextlib.contextmanager
def started_cluster(folder):
    """Start and restart it on the main thread: its daemons die with the thread that started them."""
    cluster = Cluster(folder)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with started_cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


def in_own_network(scenario, folder, timeout=180):
    """Runs `await scenario(cluster, folder)` in a child with a cluster and a network of its own.

    The API refuses loopback addresses in endpoints; there, servers can bind to any address of OWN_NETWORK.
    scenario stands at the top level of its module. What it returns comes back through JSON.
    """
    for name in ("etcd", "kube-apiserver"):
        _program(name)
    ip = _program("ip")
    prepare = f'{ip} link set lo up && {ip} address add {OWN_NETWORK.replace(".0/", ".1/")} dev lo && exec "$@"'
    child = sys.executable, "-m", __name__, scenario.__module__, scenario.__name__, str(folder)
    command = _program("unshare"), "-rn", "sh", "-c", prepare, "sh", *child
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=timeout, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads((folder / "result.json").read_text())


def _program(name):
    return shutil.which(name, path=_PATH) or program(name)


def _play(module, name, folder):
    (folder / "cluster").mkdir()
    with started_cluster(folder / "cluster") as started:
        result = asyncio.run(getattr(importlib.import_module(module), name)(started, folder))
    (folder / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    _play(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
