"""The Alertmanager client, against a server that fails on demand. test_alertmanager.py has the real one."""

import asyncio
import contextlib
import logging
from types import SimpleNamespace

import pytest
from aiohttp import web

from pipeline.component import Context
from pipeline.config.decode import Decoder
from pipeline.config.node import Node
from pipeline.connectors.rules.notifier import MAX_QUEUED_ALERTS, Alert, AlertingSettings, Notifier
from pipeline.errors import SettingError
from pipeline.telemetry.log import Log, to_python_logging
from pipeline.telemetry.meters import Meters
from tests.support.certificates import Authority
from tests.support.peers import eventually, http_server
from tests.support.rig import FastClock, logged, own_metrics

START, LATER = 1_700_000_000_123, 1_700_000_240_000


def alert(name="A", starts_at=START, ends_at=LATER, **labels):
    return Alert({"alertname": name, **labels}, {}, starts_at, ends_at)


class Server:
    def __init__(self, status):
        self.status, self.requests, self.batches = status, [], []
        self.may_answer = asyncio.Event()
        self.may_answer.set()

    async def handle(self, request):
        batch, status = await request.json(), self.status
        self.requests.append(request)
        await self.may_answer.wait()
        if status == 200:
            self.batches.append(batch)
        return web.Response(status=status, text=f"you sent {request.headers.get('Authorization')}")

    @property
    def alerts(self):
        return [one for batch in self.batches for one in batch]

    @property
    def names(self):
        return [one["labels"]["alertname"] for one in self.alerts]


@contextlib.asynccontextmanager
async def serving(status=200, **options):
    server = Server(status)
    async with http_server(server.handle, **options) as port:
        server.target = f"127.0.0.1:{port}"
        yield server


def decoded(config):
    return Decoder(warn=pytest.fail).block(AlertingSettings, Node.of(config, "test"), ())


def made(*servers, meters=None, relabel=(), **settings):
    targets = [{"targets": [server.target for server in servers]}]
    config = {"alertmanagers": [{"static_configs": targets, **settings}], "alert_relabel_configs": list(relabel)}
    log = Log(to_python_logging, logging.INFO, None, {})
    context = Context("rules", log, meters or Meters(), FastClock(), None, {}, True, {})
    return Notifier(decoded(config), {"cluster": "eu"}, context)


@contextlib.asynccontextmanager
async def started(notifier):
    await notifier.start()
    try:
        yield notifier
    finally:
        await notifier.stop()


def counts(meters):
    readings = own_metrics(SimpleNamespace(meters=meters)).items()
    return {" ".join([key[0].rpartition("_")[2], *key[3:]]): value for key, value in readings if value}


async def test_an_alert_is_posted_with_the_external_labels_that_it_lacks():
    async with serving() as server, started(made(server, path_prefix="am/")) as notifier:
        notifier.send([Alert({"alertname": "A"}, {"summary": 'é "x"'}, START, LATER, "http://a.test/graph")])
        notifier.send([alert("B", cluster="us")])

    assert server.requests[0].path == "/am/api/v2/alerts"
    assert server.alerts[0] == {
        "labels": {"alertname": "A", "cluster": "eu"},
        "annotations": {"summary": 'é "x"'},
        "startsAt": "2023-11-14T22:13:20.123Z",
        "endsAt": "2023-11-14T22:17:20.000Z",
        "generatorURL": "http://a.test/graph",
    }
    assert server.alerts[1]["labels"] == {"alertname": "B", "cluster": "us"}


async def test_relabelling_sees_the_external_labels_and_each_alertmanagers_rules_come_last():
    first = [
        {"action": "drop", "source_labels": ["alertname"], "regex": "Noise"},
        {"source_labels": ["cluster"], "target_label": "region"},
    ]
    last = [{"action": "labeldrop", "regex": "cluster"}]
    async with serving() as server, started(made(server, relabel=first, alert_relabel_configs=last)) as notifier:
        notifier.send([alert("Noise", gpu=str(gpu)) for gpu in range(300)] + [alert()])

    assert [one["labels"] for one in server.alerts] == [{"alertname": "A", "region": "eu"}]


async def test_after_an_outage_each_episode_arrives_once_in_its_last_state_and_in_order(caplog):
    meters = Meters()
    async with serving(503) as server, started(made(server, meters=meters)) as notifier:
        notifier.send([alert()])
        await eventually(lambda: len(server.requests) >= 3)
        notifier.send([alert(ends_at=START + 1000)])
        notifier.send([alert(starts_at=START + 2000)])
        tried = len(server.requests)
        await eventually(lambda: len(server.requests) > tried + 1)
        assert counts(meters)["queued"] == 2
        server.status = 200
        await eventually(lambda: server.alerts)

    assert [(one["startsAt"][14:19], one["endsAt"][14:19]) for one in server.alerts] == [
        ("13:20", "13:21"),
        ("13:22", "17:20"),
    ]
    assert counts(meters) == {"sent": 2, "failures": len(server.requests) - 1}
    assert len(logged(caplog, "Cannot send alerts")) == 1


async def test_a_resolution_that_comes_while_the_firing_is_in_flight_follows_it():
    async with serving() as server, started(made(server)) as notifier:
        server.may_answer.clear()
        notifier.send([alert()])
        await eventually(lambda: server.requests)
        notifier.send([alert(ends_at=START + 1000)])
        server.may_answer.set()

    assert [one["endsAt"][14:19] for one in server.alerts] == ["17:20", "13:21"]


async def test_an_alertmanager_that_hangs_delays_no_other():
    async with serving() as hung, serving() as well, started(made(hung, well, timeout="1h")) as notifier:
        hung.may_answer.clear()
        for name in "AB":
            notifier.send([alert(name)])
            await eventually(lambda name=name: name in well.names)
        assert hung.names == []
        hung.may_answer.set()

    assert hung.names == ["A", "B"]


async def test_a_full_queue_drops_its_oldest_alerts_and_says_so(caplog):
    meters = Meters()
    async with serving() as server, started(made(server, meters=meters)) as notifier:
        notifier.send(alert(str(number)) for number in range(MAX_QUEUED_ALERTS + 5))
        await eventually(lambda: "queued" not in counts(meters))

    assert server.names == [str(number) for number in range(5, MAX_QUEUED_ALERTS + 5)]
    assert max(map(len, server.batches)) == 256
    assert counts(meters) == {"sent": MAX_QUEUED_ALERTS, "dropped queue_full": 5}
    assert logged(caplog, "The queue holds")[0]["count"] == 5


async def test_large_alerts_go_in_requests_that_a_proxy_takes():
    async with serving() as server, started(made(server)) as notifier:  # The server takes 1 MiB.
        notifier.send(alert(str(number))._replace(annotations={"a": "x" * 60_000}) for number in range(40))

    assert len(server.alerts) == 40


async def test_rejected_alerts_do_not_block_the_next_and_the_log_has_no_secret(caplog):
    meters = Meters()
    async with serving(400) as server:
        async with started(made(server, meters=meters, authorization={"credentials": "s3cret-token"})) as notifier:
            notifier.send([alert("A")])
            await eventually(lambda: server.requests)
            server.status = 200
            notifier.send([alert("B")])

    assert server.names == ["B"]
    assert counts(meters) == {"sent": 1, "failures": 1, "dropped rejected": 1}
    assert "HTTP status 400 Bad Request: you sent" in caplog.text
    assert "s3cret" not in caplog.text


async def test_what_cannot_be_sent_at_shutdown_is_counted(caplog):
    meters = Meters()
    async with serving(503) as server, started(made(server, meters=meters)) as notifier:
        notifier.send([alert()])

    assert counts(meters) == {"failures": 1, "dropped shutdown": 1}
    assert logged(caplog, "Alerts that were not sent")[0]["count"] == 1


async def test_a_successor_sends_what_was_queued_with_its_own_credentials():
    meters = Meters()
    async with serving(401) as server:
        successor = made(server, meters=meters, basic_auth={"username": "me", "password": "new"})
        async with started(made(server, meters=meters)) as notifier:
            notifier.send([alert("A")])
            await eventually(lambda: server.requests)
            notifier.transfer_state(successor)
            notifier.send([alert("B")])
        server.status = 200
        async with started(successor):
            await eventually(lambda: "B" in server.names)

    assert server.names[-2:] == ["A", "B"]
    assert server.requests[-1].headers["Authorization"] == "Basic bWU6bmV3"
    assert "dropped shutdown" not in counts(meters)


async def test_tls_with_a_client_certificate(tmp_path):
    authority = Authority(tmp_path)
    tls = {**authority.files, "server_name": "peer.test"}
    async with serving(ssl=authority.server_context()) as server:
        async with started(made(server, scheme="https", tls_config=tls)) as notifier:
            notifier.send([alert()])

    assert server.names == ["A"]


async def test_nothing_is_sent_in_a_simulation():
    async with serving() as server:
        notifier = made(server)
        assert notifier.prepare_simulation() == ["sends nothing to Alertmanager"]
        async with started(notifier):
            notifier.send([alert()])

    assert server.requests == []


@pytest.mark.parametrize(
    ("settings", "key", "message"),
    [
        ({"kubernetes_sd_configs": [{"role": "pod"}]}, "kubernetes_sd_configs", "in static_configs"),
        ({"sigv4": {"region": "eu"}}, "sigv4", "not supported"),
        ({"api_version": "v1"}, "api_version", "v2"),
        ({"timeout": "0s"}, "timeout", "more than 0s"),
        ({"static_configs": [{"targets": ["http://am.test:9093"]}]}, "targets", "a host and a port"),
        ({"static_configs": [{"targets": ["me:s3cret@am.test"]}]}, "targets", "a host and a port"),
        ({"static_configs": [{"targets": ["am.test:port"]}]}, "targets", "a host and a port"),
        ({"static_configs": [{"labels": {"__scheme__": "https"}}]}, "__scheme__", "use scheme"),
    ],
)
def test_a_bad_setting_is_named(settings, key, message):
    with pytest.raises(SettingError, match=message) as caught:
        decoded({"alertmanagers": [settings]})
    assert key in caught.value.at
    assert "s3cret" not in str(caught.value)
