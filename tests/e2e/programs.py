"""The real control plane and KEDA. Their definitions are read from Go's module cache, where `make e2e` put them."""

import base64
import contextlib
import subprocess
import time
from pathlib import Path

import trustme
import yaml

from tests.support.kubernetes import ApiError, Cluster
from tests.support.process import ROOT

ALLOCATOR = ROOT / "build/allocator/otel-allocator"
_KEDA = ROOT / "build/keda"
_KEDA_MODULE = "keda", "github.com/kedacore/keda/v2"
_CRDS = {
    _KEDA_MODULE: "config/crd/bases/*.yaml",
    ("allocator", "github.com/open-telemetry/opentelemetry-operator"): "config/crd/bases/*collectors.yaml",
    (
        "allocator",
        "github.com/prometheus-operator/prometheus-operator",
    ): "example/prometheus-operator-crd/*monitors.yaml",
}
_CONTROLLERS = "deployment,replicaset,statefulset,daemonset,endpoint,endpointslice,horizontalpodautoscaling,disruption"
_ADAPTER_PORT, _WEBHOOK_PORT = 6443, 9443


@contextlib.contextmanager
def control_plane(folder):
    """An API server with the custom resources defined, a controller manager and a scheduler."""
    cluster, proxy = Cluster(folder), trustme.CA()
    proxy.cert_pem.write_to_path(folder / "proxy-ca.crt")
    proxy.issue_cert("proxy", common_name="proxy").private_key_and_cert_chain_pem.write_to_path(folder / "proxy.pem")
    try:
        cluster.start(
            *(f"--proxy-client-cert-file={folder}/proxy.pem", f"--proxy-client-key-file={folder}/proxy.pem"),
            *(f"--requestheader-client-ca-file={folder}/proxy-ca.crt", "--requestheader-allowed-names=proxy"),
            *("--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group"),
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
        )
        for module, pattern in _CRDS.items():
            for definition in _read(module, pattern):
                spec = cluster.create(definition | {"status": None})["spec"]
                _wait_for(cluster, f"/apis/{spec['group']}/{spec['versions'][-1]['name']}/{spec['names']['plural']}")
        alone = f"--kubeconfig={cluster.kubeconfig(folder)}", "--leader-elect=false", "--secure-port=0"
        cluster.spawn("kube-controller-manager", *alone, f"--controllers={_CONTROLLERS}")
        cluster.spawn("kube-scheduler", *alone)
        yield cluster
    finally:
        cluster.stop()


def start_keda(cluster):
    """The operator, the adapter and the webhooks, with the administrator's rights."""
    certificates, kubeconfig = cluster.folder / "keda", cluster.kubeconfig(cluster.folder)
    certificates.mkdir()
    certificate = cluster.authority.issue_cert("localhost", "127.0.0.1", "keda-metrics-apiserver.keda.svc")
    certificate.cert_chain_pems[0].write_to_path(certificates / "tls.crt")
    certificate.private_key_pem.write_to_path(certificates / "tls.key")
    cluster.authority.cert_pem.write_to_path(certificates / "ca.crt")
    # Nothing of this machine's environment: KEDA knows many clouds' variables.
    env = {"HOME": str(certificates), "WATCH_NAMESPACE": "", "KEDA_CLUSTER_OBJECT_NAMESPACE": "keda"}

    def spawn(name, *flags):
        cluster.spawn(str(_KEDA / name), f"--kubeconfig={kubeconfig}", f"--cert-dir={certificates}", *flags, env=env)

    no_pages = "--metrics-bind-address=0", "--health-probe-bind-address=0"
    spawn("operator", *no_pages, "--metrics-service-bind-address=127.0.0.1:9666")
    spawn("webhooks", *no_pages, f"--port={_WEBHOOK_PORT}")
    spawn(
        *("adapter", "--bind-address=127.0.0.1", f"--secure-port={_ADAPTER_PORT}", "--port=8079"),
        *(f"--tls-cert-file={certificates}/tls.crt", f"--tls-private-key-file={certificates}/tls.key"),
        "--metrics-service-address=localhost:9666",
        *(f"--{use}-kubeconfig={kubeconfig}" for use in ("authentication", "authorization", "lister")),
    )
    _register(cluster)


def _register(cluster):
    authority = base64.b64encode(cluster.authority.cert_pem.bytes()).decode()
    [webhooks] = _read(_KEDA_MODULE, "config/webhooks/validation_webhooks.yaml")
    for webhook in webhooks["webhooks"]:
        url = f"https://localhost:{_WEBHOOK_PORT}{webhook['clientConfig']['service']['path']}"
        # KEDA's own policy would let a ScaledObject in that the webhook never saw.
        webhook.update(clientConfig={"url": url, "caBundle": authority}, failurePolicy="Fail")
    cluster.create(webhooks)

    [api_service] = _read(_KEDA_MODULE, "config/metrics-server/api_service.yaml")
    external = {"type": "ExternalName", "externalName": "localhost"}
    cluster.create(
        {"apiVersion": "v1", "kind": "Service", "metadata": api_service["spec"]["service"], "spec": external}
    )
    api_service["spec"]["service"]["port"], api_service["spec"]["caBundle"] = _ADAPTER_PORT, authority
    cluster.create(api_service)
    _wait_for(cluster, "/apis/external.metrics.k8s.io/v1beta1")


def _wait_for(cluster, path):
    deadline = time.monotonic() + 180
    while time.monotonic() < deadline:
        with contextlib.suppress(ApiError):
            cluster.request("GET", path)
            return
        time.sleep(0.2)
    raise AssertionError(f"{path} is not served; see the logs in {cluster.folder}")


def _read(module, pattern):
    peer, name = module
    command = "go", "list", "-m", "-f", "{{.Dir}}", name
    folder = subprocess.check_output(command, cwd=Path(__file__).with_name("peers") / peer, text=True).strip()
    paths = sorted(Path(folder).glob(pattern))
    assert folder and paths, f"Go's module cache lacks {name}; run `go mod download` in tests/e2e/peers/{peer}"
    return [yaml.load(path.read_text(), yaml.CSafeLoader) for path in paths]
