"""Finds targets in DNS records."""

import asyncio
from collections.abc import Hashable
from functools import partial
from typing import Any

import dns.asyncresolver
import dns.exception
import dns.name
import dns.resolver

from pipeline.component import Context
from pipeline.errors import PipelineError, SettingError
from pipeline.net.address import join_host_port
from receivers.prometheus.config.discovery_settings import DnsSdSettings
from receivers.prometheus.discovery.refresh import refresh_loop
from receivers.prometheus.target_groups import Publish, TargetGroup

_MAX_UDP_PAYLOAD = 1232  # Small enough never to be fragmented. A longer response comes over TCP.


class DnsError(PipelineError):
    """No DNS server gave a usable response."""


class DnsDiscoverer:
    def __init__(self, settings: DnsSdSettings, context: Context) -> None:
        self._settings, self._context = settings, context
        self._names: dict[str, dns.name.Name] = {}
        for index, name in enumerate(settings.names):
            try:
                self._names[name] = dns.name.from_text(name, origin=None)
            except dns.exception.DNSException as error:
                raise SettingError(f"this is not a DNS name: {error}", "names", index) from None
        self._known: dict[Hashable, list[TargetGroup]] = {}

    async def run(self, publish: Publish) -> None:
        """Refresh each name separately, so that one that hangs or fails delays no other."""
        publish(dict.fromkeys(self._names))
        async with asyncio.TaskGroup() as tasks:
            for name in self._names:
                poll, log = partial(self._poll, name, publish), self._context.log.bind({"name": name})
                interval, clock = self._settings.refresh_interval, self._context.clock
                tasks.create_task(refresh_loop(poll, interval, clock, log, "Failed to discover targets by DNS"))

    async def _poll(self, name: str, publish: Publish) -> None:
        # Sort the records, because servers rotate them.
        records = sorted(await _look_up(self._names[name], self._settings.type), key=str)
        groups = [self._group(name, record) for record in records]
        if groups != self._known.get(name):
            self._known[name] = groups
            publish({name: groups})

    def _group(self, name: str, record: Any) -> TargetGroup:
        kind, port, labels = self._settings.type, self._settings.port, {"__meta_dns_name": name}
        if kind in ("a", "aaaa"):
            host = record.address
        else:
            host = labels[f"__meta_dns_{kind}_record_target"] = str(record.exchange if kind == "mx" else record.target)
        if kind == "srv":
            port = record.port
            labels["__meta_dns_srv_record_port"] = str(port)
        return TargetGroup(targets=(join_host_port(host.rstrip("."), port),), labels=labels)


async def _look_up(name: dns.name.Name, kind: str) -> list[Any]:
    """Return the records of the first candidate name that exists, or none if all are NXDOMAIN."""
    try:
        resolver = dns.asyncresolver.Resolver()  # Reads /etc/resolv.conf, which may have changed.
    except (dns.exception.DNSException, ValueError) as error:
        raise DnsError(f"/etc/resolv.conf: {error}") from None
    resolver.use_edns(0, payload=_MAX_UDP_PAYLOAD)
    failure = None
    for candidate in _candidate_names(name, resolver):
        try:
            return list(await resolver.resolve(candidate, kind, raise_on_no_answer=False))
        except dns.resolver.NXDOMAIN:
            continue
        except dns.exception.DNSException as error:
            failure = error
    if failure:
        raise DnsError(str(failure))
    return []


def _candidate_names(name: dns.name.Name, resolver: dns.resolver.BaseResolver) -> list[dns.name.Name]:
    """Apply the search domains. dnspython's own search stops at the first failure, but Prometheus continues."""
    if name.is_absolute():
        return [name]
    whole, searched = name + dns.name.root, [name + domain for domain in resolver.search]
    return [whole, *searched] if len(name) > (1 if resolver.ndots is None else resolver.ndots) else [*searched, whole]
