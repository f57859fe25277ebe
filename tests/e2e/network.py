"""A network with only loopback in it, and stand-ins for the cluster's DNS and kube-proxy."""

import asyncio
import contextlib
import functools
import random

from tests.support.kubernetes import OWN_NETWORK

SERVICE_NETWORK = "10.96.0.0/16"
_HOSTS = "127.0.0.1 localhost\n"


def in_new_network(folder, *command):
    """A command that runs this one where pods' and Services' addresses are local, and nothing else can be reached."""
    (folder / "hosts").write_text(_HOSTS)
    (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    steps = ['export PATH="$PATH:/usr/sbin:/sbin"', "ip link set lo up"]
    steps += [f"ip address add {network.replace('.0/', '.1/')} dev lo" for network in (OWN_NETWORK, SERVICE_NETWORK)]
    steps += [f'mount --bind "$0/{name}" /etc/{name}' for name in ("hosts", "resolv.conf")]
    script = " && ".join([*steps, 'exec "$@"'])
    return "setpriv", "--pdeathsig=KILL", "unshare", "-rnm", "sh", "-c", script, str(folder), *command


class Services:
    """Sends each new connection to a ready endpoint, at random. As with kube-proxy, an open one stays where it is."""

    def __init__(self, api, folder, tasks):
        self._api, self._hosts = api, folder / "hosts"
        self._slices, self._served = {}, set()
        tasks.create_task(self._follow_services())
        tasks.create_task(self._follow_slices())

    def ready(self, namespace, name, port_name):
        """The addresses and ports behind a port of a Service."""
        return [
            (endpoint["addresses"][0], port["port"])
            for item in self._slices.values()
            if (item["metadata"]["namespace"], item["metadata"]["labels"]["kubernetes.io/service-name"])
            == (namespace, name)
            for port in item.get("ports") or ()
            if port["name"] == port_name
            for endpoint in item.get("endpoints") or ()
            if endpoint["conditions"]["ready"]
        ]

    async def _follow_slices(self):
        async for change, item in self._api.watch("/apis/discovery.k8s.io/v1/endpointslices"):
            self._slices[item["metadata"]["uid"]] = item
            if change == "DELETED":
                del self._slices[item["metadata"]["uid"]]

    async def _follow_services(self):
        async with contextlib.AsyncExitStack() as listeners:
            async for _, service in self._api.watch("/api/v1/services"):
                name, namespace = service["metadata"]["name"], service["metadata"]["namespace"]
                if "selector" not in service["spec"] or (namespace, name) in self._served:
                    continue
                self._served.add((namespace, name))
                address = service["spec"]["clusterIP"]
                for port in service["spec"]["ports"]:
                    accept = functools.partial(self._forward, namespace, name, port.get("name", ""))
                    listeners.callback((await asyncio.start_server(accept, address, port["port"])).close)
                with self._hosts.open("a") as hosts:
                    hosts.write(f"{address} {name}.{namespace}.svc {name}\n")

    async def _forward(self, namespace, name, port_name, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            if endpoints := self.ready(namespace, name, port_name):
                their_reader, their_writer = await asyncio.open_connection(*random.choice(endpoints))
                await asyncio.gather(_copy(reader, their_writer), _copy(their_reader, writer))


async def _copy(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
