"""`auth` and `tls`."""

import aiohttp
import pytest

from pipeline import ConfigError
from pipeline.cli.main import main
from pipeline.service.config import load
from tests.exporters.keda_scaler.prometheus_api.rig import scaler_with_api
from tests.exporters.keda_scaler.rig import scaler
from tests.support.certificates import Authority
from tests.support.rig import location, logged, receiving

PATHS = ["/api/v1/query?query=1", "/keda/api/v1/query?query=1", "/api/v1/labels", "/memstore/names", "/memstore/data"]
TOKEN = {"extensions": {"bearertokenauth": {"token": "open-sesame"}}, "service": {"extensions": ["bearertokenauth"]}}
PASSWORD = {
    "extensions": {"basicauth": {"htpasswd": {"inline": "keda:open-sesame"}}},
    "service": {"extensions": ["basicauth"]},
}


@pytest.mark.parametrize(
    ("config", "credentials"), [(TOKEN, "Bearer open-sesame"), (PASSWORD, "Basic a2VkYTpvcGVuLXNlc2FtZQ==")]
)
async def test_auth_guards_every_http_route_but_the_probe(config, credentials):
    async with scaler_with_api(config, auth={"authenticator": config["service"]["extensions"][0]}) as (s, api):
        await s.pods(llama1=10)
        for path in PATHS:
            given = ({}, {"Authorization": credentials[:-4]}, {"Authorization": credentials})
            assert [(await api.request("GET", path, headers=one)).status for one in given] == [401, 401, 200]
        assert (await api.request("POST", "/memstore/query")).status == 401
        assert (await api.request("GET", "/ready")).status == 200
        assert await s.ask("load") == 10


async def test_a_reload_changes_the_token_and_keeps_the_samples():
    async with scaler_with_api(TOKEN, auth={"authenticator": "bearertokenauth"}) as (s, api):
        await s.pods(llama1=10)
        endpoints = {"endpoint": f"127.0.0.1:{s.port}", "http_endpoint": api.url.removeprefix("http://")}
        config = {
            "extensions": {"bearertokenauth": {"token": "another"}},
            "receivers": receiving(s.otlp_port),
            "exporters": {"keda_scaler": {**endpoints, "warm_up": "0s", "auth": {"authenticator": "bearertokenauth"}}},
            "service": {"pipelines": {"metrics": {"receivers": ["otlp"], "exporters": ["keda_scaler"]}}},
        }
        await s.service.reload(load([location(TOKEN), location(config)]))
        old, new = [
            await api.request("GET", "/api/v1/query?query=load", headers={"Authorization": f"Bearer {token}"})
            for token in ("open-sesame", "another")
        ]
    assert (old.status, new.result[0]["value"][1]) == (401, "10")


@pytest.mark.parametrize(("host", "warns"), [("0.0.0.0", True), ("localhost", False)])
def test_validate_warns_if_auth_leaves_the_grpc_port_open(host, warns, caplog):
    auth = {"authenticator": "bearertokenauth"}
    config = {
        "receivers": receiving(4317),
        "exporters": {"keda_scaler": {"endpoint": f"{host}:4318", "http_endpoint": "localhost:9090", "auth": auth}},
        "service": {"pipelines": {"metrics": {"receivers": ["otlp"], "exporters": ["keda_scaler"]}}},
    }
    assert main(["validate", f"--config={location(config)}", f"--config={location(TOKEN)}"]) == 0
    assert bool(logged(caplog, "auth guards only http_endpoint")) == warns


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"auth": {"authenticator": "bearertokenauth"}}, "auth: guards only http_endpoint"),
        ({"auth": {"authenticator": "other"}, "http_endpoint": "localhost:9"}, "auth::authenticator: .*other"),
        ({"query_timeout": "0s"}, "query_timeout: must be greater than 0"),
        ({"query_max_samples": 0}, "query_max_samples: must be greater than 0"),
    ],
)
async def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ConfigError, match=f"keda_scaler::{message}"):
        async with scaler(TOKEN, **settings):
            pass


async def test_with_a_client_ca_only_a_client_with_a_certificate_is_answered(tmp_path):
    authority = Authority(tmp_path)
    pems = {name: pem.decode() for name, pem in authority.pems(authority.server).items()}
    tls = {"cert_pem": pems["cert"], "key_pem": pems["key"], "client_ca_file": authority.files["ca_file"]}
    async with scaler_with_api(tls=tls) as (_, api):
        api.url = api.url.replace("http:", "https:")
        reply = await api.request("GET", PATHS[0], ssl=authority.client_context(), server_hostname="peer.test")
        assert reply.result[1] == "1"
        with pytest.raises(aiohttp.ClientError):
            await api.request("GET", PATHS[0], ssl=False)
