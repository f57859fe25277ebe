"""A secret is hidden in the same way wherever the collector shows its config or its work."""

import json

import aiohttp
import pytest
import yaml
from aiohttp import web

from pipeline.cli.main import main
from tests.pipeline.net.support import collector
from tests.support.peers import eventually, free_port, http_server
from tests.support.rig import location, logged, running, scraping

SECRET = "hunter2-abc"
SETS_A_LABEL = 'set(datapoint.attributes["tenant"], "${env:TOKEN}")'


def config_with(job=None, processors=None):
    config = collector(scraping(free_port(), **job or {}))
    config["processors"] = processors or {}
    config["service"]["pipelines"]["metrics"]["processors"] = list(config["processors"])
    return config


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    monkeypatch.setenv("VALUE", SECRET)

    def run(config, *arguments):
        assert main(["print-config", "--config", location(config), *arguments]) == 0
        return capsys.readouterr().out

    return run


def test_print_config_keeps_the_names_of_parameters_and_headers_and_hides_their_values(printed):
    job = {
        "params": {"key": ["${env:VALUE}"], "module": ["http_2xx"], "target": ["me:${env:VALUE}@a:1"]},
        "http_headers": {"X-Key": {"values": ["${env:VALUE}"]}},
        "oauth2": {"client_id": "i", "token_url": "http://t", "endpoint_params": {"assertion": "${env:VALUE}"}},
    }

    [shown] = yaml.safe_load(printed(config_with(job)))["receivers"]["prometheus"]["config"]["scrape_configs"]

    assert shown["params"] == {"key": ["[REDACTED]"], "module": ["http_2xx"], "target": ["xxxxx@a:1"]}
    assert shown["http_headers"]["X-Key"]["values"] == ["[REDACTED]"]
    assert shown["oauth2"]["endpoint_params"] == {"assertion": "[REDACTED]"}


@pytest.mark.parametrize(
    ("job", "processors"),
    [
        ({"static_configs": [{"targets": ["a:1"], "labels": {"__param_key": SECRET}}]}, {}),
        ({"static_configs": [{"targets": ["a:1"], "labels": {"api_key": SECRET}}]}, {}),
        ({"relabel_configs": [{"target_label": "__param_key", "replacement": SECRET}]}, {}),
        ({"relabel_configs": [{"target_label": "__address__", "replacement": f"me:{SECRET}@a:1"}]}, {}),
        ({"relabel_configs": [{"action": "keep", "source_labels": ["password"], "regex": SECRET}]}, {}),
        ({"metrics_path": "/${env:TOKEN}/metrics"}, {}),
        ({"basic_auth": {"username": "${TOKEN}"}}, {}),
        ({}, {"resource": {"attributes": [{"action": "insert", "key": "auth.token", "value": SECRET}]}}),
        ({}, {"resource": {"attributes": [{"action": "insert", "key": "db", "value": f"pg://me:{SECRET}@db"}]}}),
        ({}, {"transform": {"metric_statements": [f'set(datapoint.attributes["password"], "{SECRET}")']}}),
        ({}, {"transform": {"metric_statements": [SETS_A_LABEL]}}),
    ],
)
def test_print_config_hides_a_secret_in_an_ordinary_setting(job, processors, printed):
    config = config_with(job, processors)

    assert SECRET in printed(config, "--mode=unredacted")
    assert SECRET not in printed(config)


@pytest.mark.parametrize(
    ("reference", "shown"),
    [("file:{}/api-key", "/xxxxx"), ("file:{}/name", f"/{SECRET}"), ("env:TOKEN_FILE", f"/{SECRET}")],
)
def test_a_reference_is_a_secret_by_its_name(reference, shown, printed, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN_FILE", SECRET)
    for name in ("api-key", "name"):
        (tmp_path / name).write_text(SECRET)

    assert f"metrics_path: {shown}\n" in printed(config_with({"metrics_path": f"/${{{reference.format(tmp_path)}}}"}))


@pytest.mark.parametrize("token", ["98765432101", "12345e67", "0x1F2E3D"])
def test_print_config_hides_a_secret_that_reads_as_a_number(token, printed, monkeypatch):
    monkeypatch.setenv("TOKEN", token)
    actions = [{"action": "insert", "key": "tenant", "value": value} for value in ("${env:TOKEN}", 1234567)]

    shown = yaml.safe_load(printed(config_with({}, {"resource": {"attributes": actions}})))

    assert [one["value"] for one in shown["processors"]["resource"]["attributes"]] == ["xxxxx", 1234567]


@pytest.mark.parametrize("token", ["[9876543a]", "{9876543a}", "a: 9876543a", "9876543e67"])
def test_a_secret_that_reads_as_yaml_is_hidden_in_every_form(token, printed, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("TOKEN", token)
    (tmp_path / "page").write_text("load 1\n")
    config = config_with({}, {"resource": {"attributes": [{"action": "insert", "key": "a", "value": "${env:TOKEN}"}]}})

    assert "876543" not in printed(config)
    assert main(["explain", "--config", location(config), f"--input={tmp_path}/page"]) == 0
    assert ("xxxxx" in (said := capsys.readouterr().out), "876543" in said) == (True, False)


def test_a_syntax_error_hides_the_rest_of_a_secret_that_holds_a_quote(capsys, monkeypatch):
    monkeypatch.setenv("TOKEN", 'ab"hunter2')
    config = config_with({}, {"transform": {"metric_statements": [SETS_A_LABEL]}})

    assert main(["validate", "--config", location(config)]) == 1
    assert "hunter2" not in capsys.readouterr().err


def test_an_error_hides_a_referenced_secret(capsys, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    config = config_with({}, {"transform": {"metric_statements": [SETS_A_LABEL + " where"]}})

    assert main(["validate", "--config", location(config)]) == 1
    assert '["tenant"], "xxxxxxxxxxx") where' in capsys.readouterr().err


@pytest.mark.parametrize("form", ["text", "json"])
def test_explain_hides_a_referenced_secret(form, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    (tmp_path / "page").write_text("load 1\n")
    config = config_with({}, {"transform": {"metric_statements": [SETS_A_LABEL]}})

    assert main(["explain", "--config", location(config), f"--input={tmp_path}/page", f"--format={form}"]) == 0
    assert ("xxxxx" in (said := capsys.readouterr().out), SECRET in said) == (True, False)


@pytest.mark.parametrize("token", [SECRET, f"ä|{SECRET}+ =", f"{{{SECRET}}}x%"], ids=["plain", "encoded", "percent"])
async def test_the_log_and_the_status_page_hide_a_referenced_secret(token, caplog):
    port = free_port()
    config = config_with({"metrics_path": "/${env:TOKEN}"}, {"transform": {"metric_statements": [SETS_A_LABEL]}})
    config["extensions"] = {"status": {"endpoint": f"127.0.0.1:{port}"}}
    config["service"]["extensions"] = ["status"]

    async with running(config, env={"TOKEN": token}), aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
        await eventually(lambda: '/xxxxx"' in caplog.text, "the failed scrape")
        pages = {name: await (await session.get(f"/api/{name}")).text() for name in ("status", "targets", "rules")}

    assert ("/xxxxx" in pages["targets"], "xxxxx" in pages["rules"]) == (True, True)
    assert SECRET not in caplog.text + json.dumps(pages)


async def test_a_token_server_that_repeats_the_form_does_not_get_it_into_the_log(caplog):
    async def refuse(request):
        return web.Response(status=401, reason=await request.text())

    async with http_server(refuse) as port:
        oauth2 = {"client_id": "i", "client_secret": SECRET, "token_url": f"http://127.0.0.1:{port}"}
        async with running(config_with({"oauth2": oauth2 | {"endpoint_params": {"a": "opensesame"}}})):
            [told, *_] = await eventually(lambda: logged(caplog, "Failed to scrape"))

    assert "a=xxxxxxxxxx&client_id=i&client_secret=xxxxxxxxxxx" in json.dumps(told)
