import asyncio

import dns.asyncresolver
import pytest

from receivers.prometheus.discovery.refresh import refresh_loop
from tests.receivers.prometheus.discovery.name_server import NameServer
from tests.support.peers import eventually, free_port, labels
from tests.support.rig import FastClock, logged

FAILED = "Failed to discover targets by DNS"


@pytest.fixture
async def server(tmp_path, monkeypatch):
    """It is the only one that the collector asks. A resolv.conf cannot name a port, so that is set by hand."""
    port, real = free_port(), dns.asyncresolver.Resolver
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.1\nsearch one.test two.test\noptions ndots:2\n")

    def resolver():
        made = real(str(tmp_path / "resolv.conf"))
        made.port = port
        return made

    monkeypatch.setattr(dns.asyncresolver, "Resolver", resolver)
    async with NameServer().serving(port) as made:
        yield made


def by_dns(site, *names, rules=(), **keys):
    """The address that was found becomes the label n, and the site's own is scraped."""
    rules = [
        *rules,
        {"action": "labelmap", "regex": "__meta_dns_(.+)"},
        {"source_labels": ["__address__"], "target_label": "n"},
        {"target_label": "__address__", "replacement": f"127.0.0.1:{site.port}"},
    ]
    return {"dns_sd_configs": [{"names": names, "refresh_interval": "5s", **keys}], "relabel_configs": rules}


@pytest.mark.parametrize(
    ("keys", "address", "more"),
    [
        ({}, "gpu.test:9400", {"srv_record_target": "gpu.test.", "srv_record_port": "9400"}),
        ({"type": "A", "port": 80}, "127.0.0.7:80", {}),
        ({"type": "aaaa", "port": 80}, "[::1]:80", {}),
        ({"type": "MX", "port": 80}, "mail.test:80", {"mx_record_target": "mail.test."}),
        ({"type": "NS", "port": 80}, "ns.test:80", {"ns_record_target": "ns.test."}),
    ],
)
async def test_each_type_of_record_gives_its_address_and_labels(site, server, keys, address, more):
    records = ["SRV 1 1 9400 gpu.test.", "A 127.0.0.7", "AAAA ::1", "MX 1 mail.test.", "NS ns.test."]
    server.zone = {"alias.test.": ["CNAME real.test."], "real.test.": records}

    async with site.collecting(**by_dns(site, "alias.test.", **keys)):
        await site.scrapes_of(address, count=1)

    assert labels(site.sink.points("up")[0]) == {"n": address, "name": "alias.test.", **more}


async def test_the_search_path_is_followed_past_a_domain_that_fails(site, server):
    server.zone = {"a.b.one.test.": "SERVFAIL", "a.b.two.test.": ["A 127.0.0.2"], "a.b.": ["A 127.0.0.3"]}
    server.zone |= {"a.b.c.": ["A 127.0.0.4"], "a.b.c.one.test.": ["A 127.0.0.5"]}

    async with site.collecting(**by_dns(site, "a.b", "a.b.c", type="A", port=1)):
        await site.scrapes_of("127.0.0.2:1", "127.0.0.4:1", count=2)

    assert set(site.names()) == {"127.0.0.2:1", "127.0.0.4:1"}


async def test_a_failure_keeps_a_names_targets_through_a_reload_and_a_denial_ends_them(site, server, caplog):
    server.zone = {f"{name}.test.": [f"SRV 1 1 1 {name}."] for name in ("fails", "denied", "emptied")}
    job = by_dns(site, *server.zone)

    async with site.collecting(**job):
        await site.scrapes_of("fails:1", "denied:1", "emptied:1", count=1)
        server.zone = {"fails.test.": "SERVFAIL", "emptied.test.": []}
        await site.end_of("denied:1", "emptied:1")
        await site.reload(**job, sample_limit=100)
        await site.scrapes_of("fails:1")
        await site.end_of("denied:1", "emptied:1")

    assert {(line["name"], "SERVFAIL" in line["error"]) for line in logged(caplog, FAILED)} == {("fails.test.", True)}


async def test_a_stop_that_comes_along_with_an_answer_is_not_lost():
    polls = []

    async def poll():
        polls.append(answer := asyncio.get_running_loop().create_future())
        await asyncio.wait_for(answer, 30)  # As dnspython waits.

    polling = asyncio.create_task(refresh_loop(poll, 1, FastClock(), None, ""))
    await eventually(lambda: polls)
    polls[0].set_result(None)
    polling.cancel()
    await eventually(lambda: polling.done() or polls[1:])

    assert polling.cancelled()


async def test_an_answer_too_long_for_a_datagram_comes_whole(site, server, caplog):
    server.zone = {"many.test.": [f"SRV 1 1 9400 gpu-{number}.test." for number in range(200)]}

    async with site.collecting(**by_dns(site, "many.test.", rules=[{"action": "drop"}])):
        [line] = await eventually(lambda: logged(caplog, "relabel_configs dropped every target"))

    assert (line["discovered"], server.asked_by_tcp) == (200, True)
