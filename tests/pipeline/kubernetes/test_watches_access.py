"""The ways to say where the API server is and who we are."""

import base64
import json

import pytest
import yaml

from pipeline.errors import StartError
from pipeline.kubernetes.access import in_cluster
from pipeline.kubernetes.kubeconfig import from_kubeconfig
from tests.pipeline.kubernetes.watching import discovering
from tests.support.certificates import Authority
from tests.support.peers import eventually
from tests.support.rig import logged


@pytest.fixture(scope="module")
def namespace(cluster):
    name = cluster.namespace()
    cluster.pod(name, "a", "127.0.0.2")
    return name


def kubeconfig(place, user):
    return {
        "current-context": "work",
        "contexts": [
            {"name": "home", "context": {"cluster": "elsewhere", "user": "other"}},
            {"name": "work", "context": {"cluster": "main", "user": "me"}},
        ],
        "clusters": [
            {"name": "elsewhere", "cluster": {"server": "https://127.0.0.1:2"}},
            {"name": "main", "cluster": place},
        ],
        "users": [{"name": "other", "user": {"token": "other"}}, {"name": "me", "user": user}],
    }


def written(folder, content, name="config"):
    (folder / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))
    return str(folder / name)


@pytest.mark.parametrize("way", ["data", "files", "token file", "unverified", "server name"])
async def test_a_kubeconfig_gives_access(cluster, namespace, tmp_path, way):
    client = cluster.authority.issue_cert("me.test", common_name="me", organization_name="system:masters")
    pems = {
        "certificate-authority": cluster.authority.cert_pem.bytes(),
        "client-certificate": client.cert_chain_pems[0].bytes(),
        "client-key": client.private_key_pem.bytes(),
    }
    for name, content in (pems | {"token": f"{cluster.admin_token}\n".encode()}).items():
        (tmp_path / name).write_bytes(content)
    ca_data, *client_data = ((f"{name}-data", base64.b64encode(pem).decode()) for name, pem in pems.items())
    ca, token = {"certificate-authority": "certificate-authority"}, {"token": cluster.admin_token}
    place, user = {
        "data": (dict([ca_data]), dict(client_data)),
        "files": (ca, {"client-certificate": "client-certificate", "client-key": str(tmp_path / "client-key")}),
        "token file": (ca, {"tokenFile": "token"}),
        "unverified": ({"insecure-skip-tls-verify": True}, token),
        "server name": (ca | {"tls-server-name": "localhost"}, token),
    }[way]
    path = written(tmp_path, kubeconfig({"server": cluster.url + "/", **place}, user))
    async with discovering({"kubeconfig_file": path, "namespaces": {"names": [namespace]}}) as seen:
        await seen.reach("a")


@pytest.mark.parametrize("fault", ["authority", "name"])
async def test_a_server_that_is_not_trusted_is_refused(cluster, tmp_path, caplog, fault):
    place = {"certificate-authority": cluster.ca_file, "tls-server-name": "other.test"}
    if fault == "authority":
        place = {"certificate-authority": Authority(tmp_path).files["ca_file"]}
    path = written(tmp_path, kubeconfig({"server": cluster.url, **place}, {"token": cluster.admin_token}))
    async with discovering({"kubeconfig_file": path}):
        [entry] = await eventually(lambda: logged(caplog, "Cannot watch Kubernetes"), "the warning")
    assert "certificate verify failed" in entry["error"]


SERVER = {"server": "https://127.0.0.1:1"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "current-context is not set"),
        ("- a", "expected a mapping"),
        ("users:\n- token: sesame: x", "not valid YAML at line 2"),
        ("current-context: a\ncontexts: 3", "contexts: expected a list"),
        (kubeconfig(SERVER, {}) | {"current-context": "wrk"}, 'no context is named "wrk"; did you mean "work"?'),
        (kubeconfig({}, {}), 'cluster "main": server: expected an http or https URL'),
        (kubeconfig(SERVER, {"token": ["sesame"]}), 'user "me": token: expected a string'),
        (kubeconfig(SERVER, {"client-key-data": "sesame!"}), 'user "me": client-key-data: expected PEM data in base64'),
        (kubeconfig(SERVER, {"client-key": "key"}), 'user "me": needs both a client certificate and its key'),
        (kubeconfig(SERVER, {"as": "root"}), 'user "me": as: impersonation is not supported'),
        (
            kubeconfig(SERVER, {"exec": {"command": "aws"}}),
            'user "me": exec: credential plug-ins are not run; '
            "give the user a token, a tokenFile or a client certificate",
        ),
    ],
)
def test_a_mistake_in_a_kubeconfig_is_named(tmp_path, content, message):
    path = written(tmp_path, content)
    with pytest.raises(StartError) as raised:
        from_kubeconfig(path)
    assert str(raised.value) == f"kubeconfig {path}: {message}"


def test_the_files_in_the_environment_are_merged_and_the_first_wins(tmp_path, monkeypatch):
    first = written(tmp_path, json.dumps({"clusters": [{"name": "main", "cluster": SERVER}]}), "first")
    second = written(tmp_path, kubeconfig({"server": "https://127.0.0.1:3"}, {"token": "mine"}), "second")
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/absent:{first}:{second}")
    chosen = from_kubeconfig(), from_kubeconfig(context="home")
    assert [(one.server, one.credentials.text) for one in chosen] == [
        ("https://127.0.0.1:1", "mine"),
        ("https://127.0.0.1:2", "other"),
    ]


def test_in_cluster_access_says_what_the_pod_lacks(tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.kubernetes.access.SERVICE_ACCOUNT", tmp_path)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    with pytest.raises(StartError, match="not in a Kubernetes pod"):
        in_cluster()
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    with pytest.raises(
        StartError, match="token: No such file or directory; the pod needs automountServiceAccountToken"
    ):
        in_cluster()
    (tmp_path / "token").write_text("token")
    assert in_cluster().server == "https://[::1]:1"
