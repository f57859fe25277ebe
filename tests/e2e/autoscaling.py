"""Watches a ScaledObject from outside: its Deployment's replicas, and what KEDA tells the HPA."""

import asyncio
import collections
import contextlib
import time

from tests.e2e.api import named
from tests.support.kubernetes import ApiError

ERROR = "error"


def without_scale_down_window(scaled_object):
    """The HPA then acts on the first low answer, where its window would hide one for 300 s."""
    behavior = {"scaleDown": {"stabilizationWindowSeconds": 0}}
    advanced = {"horizontalPodAutoscalerConfig": {"behavior": behavior}}
    return scaled_object | {"spec": scaled_object["spec"] | {"advanced": advanced}}


def with_fallback(scaled_object, name, **fallback):
    """The same trigger for another Deployment."""
    spec = scaled_object["spec"] | {"scaleTargetRef": {"name": name}, "fallback": {"failureThreshold": 3, **fallback}}
    return named(scaled_object["apiVersion"], scaled_object["kind"], "inference", name, spec=spec)


class Autoscaled:
    def __init__(self, site, scaled_object):
        self.replicas = []  # Each count that the Deployment has had.
        self.last_error = ""
        self._site, self._object = site, scaled_object
        self._name, self._target = scaled_object["metadata"]["name"], scaled_object["spec"]["scaleTargetRef"]["name"]
        site.tasks.create_task(self._follow())

    async def _follow(self):
        async for _, item in self._site.api.watch("/apis/apps/v1/namespaces/inference/deployments"):
            if item["metadata"]["name"] == self._target and self.replicas[-1:] != [item["spec"]["replicas"]]:
                self.replicas.append(item["spec"]["replicas"])

    async def comes_to(self, replicas, timeout):
        what = f"{self._target} has {replicas} replicas"
        await self._site.until(lambda: self.replicas[-1:] == [replicas], what, timeout)

    async def reading(self):
        """Asks as the HPA does, through the API server, KEDA's adapter and its operator. A number or ERROR."""
        names = (await self._site.api.get(self._object)).get("status", {}).get("externalMetricNames")
        if not names:
            return ERROR
        path = f"/apis/external.metrics.k8s.io/v1beta1/namespaces/inference/{names[0]}"
        try:
            answer = await self._site.api.request("GET", f"{path}?labelSelector=scaledobject.keda.sh/name={self._name}")
        except ApiError as error:
            self.last_error = str(error)
            return ERROR
        [text] = [item["value"] for item in answer["items"]]
        return int(text[:-1]) / 1000 if text.endswith("m") else float(text)

    async def reads(self, value, timeout):
        async def has_come():
            await asyncio.sleep(1)
            return await self.reading() == value

        await self._site.until(has_come, f"KEDA reads {value}", timeout)

    @contextlib.asynccontextmanager
    async def readings(self, what, interval=2):
        """Counts the readings that are taken while the block runs."""
        counts, began = collections.Counter(), time.monotonic()

        async def poll():
            while True:
                counts[await self.reading()] += 1
                await asyncio.sleep(interval)

        polling = self._site.tasks.create_task(poll())
        try:
            yield counts
        finally:
            polling.cancel()
            self._site.say(f"{what}: readings in {time.monotonic() - began:.0f} s: {dict(counts)}")

    async def events(self):
        path = f"/api/v1/namespaces/inference/events?fieldSelector=involvedObject.name={self._name}"
        return [event["message"] for event in (await self._site.api.request("GET", path))["items"]]
